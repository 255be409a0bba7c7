"""Compile kernels with numba: each once, for the types that its annotations state, cached on disk."""

import inspect
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast, get_args, get_type_hints

import numba
import numpy.ma  # noqa: F401 (numba imports it at its first call, which would be in every forked process)
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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
    return cast(_Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


def load_kernels(on_compile: Callable[[], None] = lambda: None) -> None:
    """Make ready every kernel imported so far. `on_compile` is called once if any is not in the cache."""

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


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own imports its whole compiler before it loads anything, which is a third of a start.

    A kernel that calls NumPy's reductions, such as `array.max()`, still imports much of it, and SciPy.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Any) -> Any:
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hints[name]) for name in inspect.signature(function).parameters)
    # Numba's cache watches only the kernel's own file, so the files of its helpers go into its name.
    digest = zlib.crc32(b"".join(path.read_bytes() for path in sorted(_helper_files(function, set()))))
    function.__qualname__ += f"_{digest:08x}"
    dispatcher = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable: compile on every start
        dispatcher._cache = _Cache(function)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    array, dimensions, *writable = get_args(hint)
    (dtype,) = get_args(get_args(array)[-1])
    return numba.types.Array(numba.from_dtype(dtype), dimensions, "C", readonly=not writable)


def _helper_files(function: Any, found: set[Path]) -> set[Path]:
    """The function's own file, and every file whose compiled helpers it can reach."""
    path = Path(inspect.getfile(function))
    if path not in found:
        found.add(path)
        for value in list(function.__globals__.values()):
            if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
                _helper_files(value.__wrapped__, found)
    return found
