"""Read a graph file, and the files that it extends, into a plan."""

import os
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from haartrack.errors import GraphError, suggest
from haartrack.graph.migration import VERSION, migrate
from haartrack.graph.plan import GraphName, Plan, StagePlan

MAX_FILE_BYTES = 1 << 20
MAX_EXTENDS = 16


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    extends: str | None = None
    results: str | None = None
    stages: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)


def shipped() -> dict[str, Path]:
    """The pipelines that come with the package, by name."""
    paths = (Path(str(entry)) for entry in files("haartrack.pipelines").iterdir())
    return {path.stem: path for path in paths if path.suffix == ".toml"}


def read_plan(pipeline: GraphName) -> Plan:
    """Read a shipped pipeline by its name, or a graph file by its path."""
    chain: list[tuple[Path, _Document]] = []
    name: str | None = os.fspath(pipeline)
    folder = Path()
    while name is not None:
        if len(chain) == MAX_EXTENDS:
            raise GraphError(f"{chain[0][0]}: `extends` goes in a circle, or over {MAX_EXTENDS} files deep")
        path = _locate(name, folder)
        document = _parse(path)
        chain.append((path, document))
        name, folder = document.extends, path.parent

    plan = Plan(os.fspath(pipeline), [path for path, _ in chain])
    for path, document in reversed(chain):
        plan.results = document.results or plan.results
        stages = {name: _convert(name, table, path) for name, table in document.stages.items()}
        migrate(stages, plan.stages, document.version)
        for name, stage in stages.items():
            _overlay(plan, name, stage, [*document.stages[name]], path, document.version)
    return plan


def _locate(name: str, folder: Path) -> Path:
    known = shipped()
    path = known.get(name, folder / name)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise GraphError(f"{name!r} is neither a graph file nor a shipped pipeline; {suggest(name, known)}")
    return path


def _parse(path: Path) -> _Document:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise GraphError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        table = tomllib.loads(text)
        # Check the version before the keys, so that a later version's file is refused for the right reason.
        if isinstance(version := table.setdefault("version", 1), int) and not 1 <= version <= VERSION:
            raise GraphError(f"it has version {version}; this haartrack reads versions 1 to {VERSION}")
        return msgspec.convert(table, _Document)
    except UnicodeDecodeError:
        raise GraphError(f"{path}: a graph file must be saved as UTF-8") from None
    except OSError as error:
        raise GraphError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise GraphError(f"{path}: {error}") from None


def _convert(name: str, table: dict[str, Any], path: Path) -> StagePlan:
    try:
        return msgspec.convert(table, StagePlan)
    except msgspec.ValidationError as error:
        raise GraphError(f"{path}: stage {name!r}: {error}") from None


def _overlay(plan: Plan, name: str, stage: StagePlan, keys: list[str], path: Path, version: int) -> None:
    """Merge the `keys` that a table gives into the inherited stage. One that names a class replaces it."""
    folder = path.absolute().parent
    plan.folders |= {f"{name}.{param}": folder for param in stage.params}
    if stage.cls is not None:
        plan.stages[name] = stage
        plan.folders[name] = folder
    elif name in plan.stages:
        base = plan.stages[name]
        changes = {key: getattr(stage, key) for key in [*keys, "enabled"]}
        # Version 1 had no groups of parameters, and replaced a table whole.
        params = base.params | stage.params if version == 1 else _merged(base.params, stage.params)
        changes |= {"params": params, "inputs": base.inputs | stage.inputs}
        plan.stages[name] = msgspec.structs.replace(base, **changes)
    else:
        raise GraphError(
            f"{path}: stage {name!r} has no class and inherits none; {suggest(name, plan.stages)}"
        )


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)]
    return base | over | {key: base[key] | over[key] for key in both}
