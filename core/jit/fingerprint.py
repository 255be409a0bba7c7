"""A digest of everything that a kernel's machine code depends on, which is its key in the cache.

Numba's own key covers the kernel's file alone. But it compiles helpers and the values of global names into
the kernel, and those may come from any module.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted

# The versions stand for the contents of these packages, which are therefore not searched.
_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_LIBRARIES = {"numba", "llvmlite", "numpy"}
_STANDARD_LIBRARY = str(Path(inspect.__file__).parent)
_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE", "USING_SVML"


class Fingerprint:
    def __init__(self, dispatcher: Any, signature: tuple[Any, ...]) -> None:
        self.plain_helpers: list[FunctionType] = []
        """The functions that the kernel can reach and that numba has not been told how to compile."""
        self._hash = hashlib.sha256()
        self._visited: dict[Any, int] = {}
        processor = dispatcher.targetctx.codegen().magic_tuple()
        settings = [getattr(config, name) for name in _SETTINGS]
        self._add([_VERSIONS, processor, settings, signature, dispatcher])
        self.digest = self._hash.hexdigest()[:32]

    def _add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the code uses, and so the attributes that it may read from a module."""
        if isinstance(value, tuple | list):
            self._write(type(value).__name__, getattr(value, "_fields", ()), len(value))
            for item in value:
                self._add(item, names)
        elif isinstance(value, dict):
            self._add(list(value.items()), names)
        elif isinstance(value, set | frozenset):
            self._add(sorted(value, key=repr), names)
        elif isinstance(value, np.ndarray | np.generic):
            self._write(type(value), value.dtype, value.shape, value.strides)
            self._hash.update(value.tobytes())
        elif isinstance(value, CodeType):
            self._add([value.co_code, value.co_names, value.co_consts])
        elif isinstance(value, ModuleType):
            self._add_module(value, names)
        elif isinstance(value, EnumType):
            self._add({name: member.value for name, member in value.__members__.items()})  # type: ignore[var-annotated]
        elif isinstance(value, type):  # a named tuple has fields
            self._add([repr(value), getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())])
        elif is_jitted(value):
            self._add([value.targetoptions, value.locals])
            self._add_function(value.py_func)
        elif isinstance(value, FunctionType):
            overloads = [] if _is_library(value.__module__) else _overloads(value)
            if not (overloads or _is_library(value.__module__)):
                self.plain_helpers.append(value)
            for function in value, *(each for each in overloads if not _is_library(each.__module__)):
                self._add_function(function)
        elif isinstance(getattr(value, "__wrapped__", None), FunctionType):  # such as an intrinsic
            self._add_function(value.__wrapped__)
        elif inspect.isroutine(value):  # the repr of a method, such as `random.random`, holds an address
            self._write(getattr(value, "__module__", None), value.__name__)
        else:
            self._write(value)

    def _add_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        self._write(module.__name__)
        if not _is_library(module.__name__) and self._is_first_visit((module, names)):
            self._add({name: getattr(module, name) for name in names if hasattr(module, name)}, names)

    def _add_function(self, function: FunctionType) -> None:
        self._write(function.__module__, function.__name__)
        if _is_library(function.__module__) or not self._is_first_visit(function):
            return
        code, names = function.__code__, tuple(_names(function.__code__))
        used_globals = {name: function.__globals__[name] for name in names if name in function.__globals__}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        # The file also covers what it registers with numba, such as the operators of a new type.
        self._write(code.co_filename, _file_digest(code.co_filename))
        self._add([code, function.__defaults__, function.__kwdefaults__, used_globals, enclosed], names)

    def _is_first_visit(self, key: Any) -> bool:
        count = len(self._visited)
        number = self._visited.setdefault(key, count)
        self._write(number)
        return number == count

    def _write(self, *values: Any) -> None:
        self._hash.update(repr(values).encode())


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names:  # unless a user's file has taken the name
        return getattr(sys.modules.get(package), "__file__", _STANDARD_LIBRARY).startswith(_STANDARD_LIBRARY)
    return package in _LIBRARIES


def _names(code: CodeType) -> Iterator[str]:
    """The global names and attributes that the code uses, with those of the functions inside it."""
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _overloads(function: FunctionType) -> list[FunctionType]:
    """What `numba.extending.overload` has registered for the function."""
    kinds = [kind for value, kind in builtin_registry.globals if value is function]
    return [
        each._overload_func for kind in kinds for each in kind.templates if hasattr(each, "_overload_func")
    ]


@cache
def _file_digest(name: str) -> bytes:
    with suppress(OSError):  # code typed at a prompt has no file
        return hashlib.sha256(Path(name).read_bytes()).digest()
    return b""
