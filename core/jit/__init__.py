"""Compile kernels with numba, once, for the types in their annotations. `cache` keeps them on disk."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
import numpy.ma  # numba imports it at its first call, which would be in every forked process
from numba.core import config, event
from numba.extending import register_jitable

from haartrack.annotations import expand_alias, scalar_types
from haartrack.jit.cache import KernelCache
from haartrack.jit.fingerprint import Fingerprint
from haartrack.values import Bools, Bytes, Doubles, Floats, Ints, Shorts

# A kernel's arrays are C-contiguous, and read-only unless marked `Out`.
Bools1: TypeAlias = Annotated[Bools, 1]
Bools2: TypeAlias = Annotated[Bools, 2]
Bytes1: TypeAlias = Annotated[Bytes, 1]
Bytes3: TypeAlias = Annotated[Bytes, 3]
Bytes4: TypeAlias = Annotated[Bytes, 4]
Shorts2: TypeAlias = Annotated[Shorts, 2]
Ints1: TypeAlias = Annotated[Ints, 1]
Ints2: TypeAlias = Annotated[Ints, 2]
Floats1: TypeAlias = Annotated[Floats, 1]
Floats2: TypeAlias = Annotated[Floats, 2]
Floats3: TypeAlias = Annotated[Floats, 3]
Floats4: TypeAlias = Annotated[Floats, 4]
Doubles1: TypeAlias = Annotated[Doubles, 1]
Doubles2: TypeAlias = Annotated[Doubles, 2]
Doubles3: TypeAlias = Annotated[Doubles, 3]
_Array = TypeVar("_Array")
Out: TypeAlias = Annotated[_Array, "writable"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
# No reassociation: a sum keeps its order, so a result never depends on how work is divided.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"contract", "nsz", "arcp"},
}
_INLINE_OPTIONS = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_loaders: list[Callable[[], Any]] = []
_lock = threading.Lock()


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile a function that Python calls. It does not check bounds: its caller checks shapes."""
    compiled: Any = None

    def load() -> Any:
        nonlocal compiled
        with _lock:
            compiled = compiled or _compile(function)
        return compiled

    @wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        result: _Result = (compiled or load())(*args, **kwargs)
        return result

    _loaders.append(load)
    return call


def inline(function: _Function) -> _Function:
    """Compile a function that kernels call."""
    return cast(_Function, numba.njit(function, **_INLINE_OPTIONS))


def load_kernels(on_compile: Callable[[], None] = lambda: None) -> None:
    """Compile or load every kernel imported so far. `on_compile` is called once if any is not cached."""

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                on_compile()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        for load in _loaders:
            load()


def _compile(function: Any) -> Any:
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hints[name]) for name in inspect.signature(function).parameters)
    with _jit_enabled() as was_disabled:
        dispatcher = numba.njit(function, **_OPTIONS)
        fingerprint = Fingerprint(dispatcher, signature)
        if was_disabled:  # then `inline` and `numba.njit` left the helpers as plain functions
            for helper in set(fingerprint.plain_helpers):
                register_jitable(**_INLINE_OPTIONS)(helper)
        # The name becomes a symbol in the machine code, where two different kernels must not share one.
        function.__qualname__ = f"{function.__name__}_{fingerprint.digest}"
        dispatcher._cache = KernelCache(fingerprint.digest)
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@contextmanager
def _jit_enabled() -> Iterator[bool]:
    """Suspend NUMBA_DISABLE_JIT, since Python cannot run the kernels' vectors. Gives whether it was set."""
    config.reload_config()  # or numba would do so while it compiles
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield bool(disabled)
    finally:
        config.DISABLE_JIT = disabled


def _numba_type(hint: Any, marks: tuple[Any, ...] = ()) -> Any:
    hint = expand_alias(hint)
    if get_origin(hint) is Annotated:
        inner, *inner_marks = get_args(hint)
        return _numba_type(inner, (*inner_marks, *marks))
    if hint in _SCALARS:
        return _SCALARS[hint]
    dtype, *others = scalar_types(hint)
    if others or dtype is np.generic or not marks:
        raise TypeError(
            f"a kernel takes int, float, bool and arrays such as haartrack.jit.Floats2, not {hint}"
        )
    dimensions, *writable = marks
    return numba.types.Array(numba.from_dtype(dtype), dimensions, "C", readonly=not writable)
