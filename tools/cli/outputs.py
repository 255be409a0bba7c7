"""The files of a run. A sink's `Path` parameters are outputs, and any other stage's are inputs."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from haartrack.errors import InputError
from haartrack.graph import Graph, Node
from haartrack.stages.sinks.files import check_writable, is_stdout
from haartrack.stages.sinks.formats import Otb
from haartrack.stages.sinks.table import TableParams
from haartrack.stages.source import list_images

_STDIN, _STDOUT = 0, 1


def outputs(graph: Graph) -> list[Path]:
    """What the sinks on this host write."""
    return [path for node in graph.nodes.values() if node.is_sink and not node.host for path in _paths(node)]


def check_outputs(graph: Graph, graph_files: Iterable[Path]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output under any name."""
    taken = {_identity(path): f"the graph file {path}" for path in graph_files}
    taken |= {_identity(path): f"the input {path}" for path in _inputs(graph)}
    taken[_identity(_STDIN)] = "the file on standard input"
    for path in outputs(graph):
        identity = (_identity(_STDOUT) or "-") if is_stdout(path) else _identity(path)
        if identity is not None and identity in taken:
            raise InputError(f"the output {path} would overwrite {taken[identity]}")
        taken[identity] = f"another output, {path}"
        if not is_stdout(path):
            check_writable(path)
    # The sink would refuse this at the first step, when its neighbours have replaced their files.
    tables = (node.params for node in graph.nodes.values() if isinstance(node.params, TableParams))
    if len(getattr(graph.source.params, "boxes", ())) > 1 and any(it.chosen_format == "otb" for it in tables):
        raise InputError(Otb.ONE_TARGET)


def _inputs(graph: Graph) -> Iterator[Path]:
    stream = str(getattr(graph.source.params, "stream", None))
    if stream.startswith("file:"):
        yield Path(stream.removeprefix("file:"))  # as FFmpeg reads it
    for node in graph.nodes.values():
        for path in () if node.is_sink else _paths(node):
            yield path
            if node is graph.source:
                with suppress(InputError, OSError):  # the source explains a bad name
                    yield from list_images(path)


def _paths(node: Node) -> Iterator[Path]:
    for field in fields(node.params) if node.params else ():
        value = getattr(node.params, field.name)
        values = value if isinstance(value, tuple | list) else [value]
        yield from (path for path in values if isinstance(path, Path))


def _identity(file: Path | int) -> Hashable:
    """The same for every name of a file, links included. None for a pipe or a device: they keep nothing."""
    try:
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
