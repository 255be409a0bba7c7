"""SIMD vectors of sixteen floats, for use inside kernels.

Numba does not vectorise these loops by itself. LLVM lowers the generic vectors used here to AVX-512, AVX2,
SSE or NEON. An array of vectors is float32, with a last axis of `LANES`.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
Vector: TypeAlias = Any  # exists only in compiled code

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _compiled(typer: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = intrinsic(typer)
    return made


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    many = isinstance(kinds[1], types.BaseTuple)
    places = cgutils.unpack_tuple(builder, values[1]) if many else [values[1]]
    strides = cgutils.unpack_tuple(builder, array.strides)
    if kinds[0].layout == "C":  # a constant stride folds into the address
        strides[-2] = context.get_constant(types.intp, 4 * LANES)
    offset = context.get_constant(types.intp, 0)
    for place, kind, stride in zip(places, kinds[1] if many else [kinds[1]], strides[:-1], strict=True):
        offset = builder.add(offset, builder.mul(context.cast(builder, place, kind, types.intp), stride))
    start = builder.bitcast(array.data, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(start, [offset]), _FLOATS.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, _INDEX(0))
    return _shuffle(builder, first, [0] * LANES)


@_compiled
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` as a vector. The index is not checked, and may not be negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values), align=4)

    return _VECTOR(array, index), emit


@_compiled
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array[index] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values), align=4)

    return types.none(array, index, vector), emit


@_compiled
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _VECTOR(number), lambda context, builder, _, values: _widen(context, builder, number, values[0])


@_compiled
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in the same order on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            lanes = list(range(2 * half))
            sums = builder.fadd(_shuffle(builder, sums, lanes[:half]), _shuffle(builder, sums, lanes[half:]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(vector), emit


@_compiled
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32"), values
        )

    return _VECTOR(vector), emit


def permutation(lanes: list[int]) -> Callable[[Vector], Vector]:
    """Make a function that gives `vector[lanes]`."""

    def permute(_: Any, vector: Any) -> Any:
        return _VECTOR(vector), lambda _, builder, __, values: _shuffle(builder, values[0], lanes)

    return _compiled(permute)


def _lanewise(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """A binary operation on two vectors, or on a vector and a number."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (_widen(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
            return combine(builder, *operands)

        return _VECTOR(left, right), emit

    return _compiled(operation)


def _define(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def select(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (must match the lambda)
        return (lambda left, right: apply(left, right)) if _VECTOR in (left, right) else None

    for symbol in operators:
        overload(symbol)(select)


larger = _lanewise(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b, flags=["nnan", "nsz"])
)
_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
