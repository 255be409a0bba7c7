"""Turn a stage's parameter table into its typed dataclass."""

import os
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import numpy as np

from haartrack.errors import GraphError, suggest


def build_params(cls: type | None, stage: str, table: Mapping[str, Any], folders: Mapping[str, Path]) -> Any:
    """Check each value against its annotation. A relative `Path` is relative to the file that set it.

    A parameter that is itself a dataclass is a group. It takes a table, or keys such as `group.name`.
    """
    hints = get_type_hints(cls, include_extras=True) if cls else {}
    table = _gather_groups(table, {name for name, hint in hints.items() if is_dataclass(hint)})
    known = {field.name: field for field in fields(cls)} if cls else {}
    for name in table:
        if name not in known:
            raise GraphError(f"it has no parameter {name!r}; {suggest(name, known)}")
    if cls is None:
        return None
    for name, field in known.items():
        if name not in table and field.default is MISSING and field.default_factory is MISSING:
            raise GraphError(f"it needs the parameter {name!r}")

    values = {}
    for name, value in table.items():
        if is_dataclass(hints[name]) and isinstance(value, Mapping):
            folder = folders.get(f"{stage}.{name}", Path())
            try:
                values[name] = build_params(
                    hints[name], name, value, {f"{name}.{key}": folder for key in value}
                )
            except GraphError as error:
                raise GraphError(f"group {name!r}: {error}") from None
            continue
        to_path = partial(_path, folders.get(f"{stage}.{name}", Path()))
        plain = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        try:
            # Not strict, because `--set` gives numbers as text.
            values[name] = msgspec.convert(plain, hints[name], strict=False, dec_hook=to_path)
        except msgspec.ValidationError as error:
            raise GraphError(f"parameter {name!r}: {error}") from None
    try:
        return cls(**values)
    except ValueError as error:
        raise GraphError(str(error)) from None


def _gather_groups(table: Mapping[str, Any], groups: set[str]) -> dict[str, Any]:
    gathered: dict[str, Any] = {}
    for key, value in table.items():
        group, _, name = key.partition(".")
        if name and group in groups and isinstance(members := gathered.get(group, {}), Mapping):
            gathered[group] = {**members, name: value}
        else:
            gathered[key] = value
    return gathered


def _path(folder: Path, wanted: type, value: Any) -> Path:
    if wanted is not Path or not isinstance(value, str | os.PathLike):
        raise TypeError(f"Expected `{wanted.__name__}`, got `{type(value).__name__}`")
    if value == "":
        raise ValueError("the path is empty")
    return folder / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser raises on "~name.mp4")
