"""Read dataclass fields and type annotations, across versions of Python and NumPy."""

from dataclasses import fields
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import numpy as np


def field_values(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass instance by name, without copying them. None has no fields."""
    return {} if instance is None else {it.name: getattr(instance, it.name) for it in fields(instance)}


def expand_alias(hint: Any) -> Any:
    """Replace an alias made by a `type` statement with what it names. From NumPy 2.5, `NDArray` is one."""
    alias = get_origin(hint) or hint
    if type(alias).__name__ != "TypeAliasType":  # Python 3.11 has no such class to import
        return hint
    value = alias.__value__
    given = dict(zip(alias.__type_params__, get_args(hint), strict=False))
    if given and (parameters := getattr(value, "__parameters__", ())):
        value = value[tuple(given.get(parameter, Any) for parameter in parameters)]
    return expand_alias(value)


@cache
def scalar_types(hint: Any) -> tuple[type[np.generic], ...]:
    """The types that an array's elements may have: `(np.float32,)` for `NDArray[np.float32]`.

    An array of no stated dtype gives `(np.generic,)`.
    """
    hint = expand_alias(hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return tuple(scalar for member in arguments for scalar in scalar_types(member))
    if isinstance(origin, type) and issubclass(origin, np.generic):
        return (origin,)
    if not arguments:
        return (np.generic,)
    return scalar_types(arguments[0] if origin is Annotated else arguments[-1])
