"""Guard the files of a run. A sink's `Path` parameters are outputs, and any other stage's are inputs."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

from haartrack.annotations import field_values
from haartrack.errors import InputError
from haartrack.graph.model import Graph
from haartrack.io.files import check_writable, is_stdout
from haartrack.protocols import LimitsTargets, ReadsVideo

_STDIN, _STDOUT = 0, 1


def output_files(graph: Graph) -> list[Path]:
    """What the sinks on this host write."""
    sinks = (node for node in graph.nodes.values() if node.is_sink and not node.host)
    return [path for sink in sinks for path in paths_in(sink.params)]


def input_files(graph: Graph) -> Iterator[Path]:
    """What the other stages read."""
    for node in graph.nodes.values():
        if not node.is_sink:
            yield from paths_in(node.params)
        if isinstance(node.params, ReadsVideo):
            yield from node.params.input_files()


def paths_in(params: Any) -> Iterator[Path]:
    """The paths among a stage's parameters, also those in lists."""
    for value in field_values(params).values():
        values = value if isinstance(value, tuple | list) else [value]
        yield from (path for path in values if isinstance(path, Path))


def guard_outputs(graph: Graph) -> None:
    """Refuse a run that would lose data, before it touches any file. Both runners call this."""
    check_outputs(graph)
    for path in output_files(graph):
        if not is_stdout(path):
            check_writable(path)


def check_outputs(graph: Graph) -> None:
    """Refuse an output that is also an input or another output, or whose format allows too few targets."""
    if not (outputs := output_files(graph)):
        return
    taken = {file_identity(path): f"the graph file {path}" for path in graph.files}
    taken |= {file_identity(path): f"the input {path}" for path in input_files(graph)}
    taken[file_identity(_STDIN)] = "the file on standard input"
    refuse_overwrites(outputs, taken)
    # The sink would refuse this at the first step, but by then other sinks have replaced their files.
    if isinstance(source := graph.source.params, ReadsVideo):
        for node in graph.nodes.values():
            if isinstance(node.params, LimitsTargets):
                node.params.check_targets(len(source.boxes))


def refuse_overwrites(outputs: Iterable[Path], taken: dict[Hashable, str]) -> None:
    """`taken` describes the files that must not be written, by `file_identity`. The outputs join them."""
    for path in outputs:
        identity = (file_identity(_STDOUT) or "-") if is_stdout(path) else file_identity(path)
        if identity is not None and identity in taken:
            raise InputError(f"the output {path} would overwrite {taken[identity]}")
        taken[identity] = f"another output, {path}"


def file_identity(file: Path | int) -> Hashable:
    """A key that is equal for all names and links of one file. None for a pipe or a device."""
    try:
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
