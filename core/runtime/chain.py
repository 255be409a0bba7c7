"""Call stages in this process. A step's values are keyed by `stage.port`, or `stage.port@2` if delayed."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

from haartrack.errors import blame
from haartrack.graph import Node
from haartrack.protocols import Closable
from haartrack.stage import Interface
from haartrack.values import Frame


@dataclass(frozen=True)
class StageCall:
    """A stage's class and parameters, and for each wired input the key of the value that it takes."""

    name: str
    interface: Interface
    params: Any
    inputs: Mapping[str, str]

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node.name, node.interface, node.params, {p: e.key for p, e in node.inputs.items()})

    @property
    def frame_input(self) -> str | None:
        """The input that takes the current frame, if the stage has one."""
        current = (port for port, key in self.inputs.items() if "@" not in key)
        return next((port for port in current if self.interface.inputs[port].value is Frame), None)


class _PreviewRepeater:
    """Wraps a sink so that it gets a final version of each previewed frame, since sinks skip previews.

    If the user drew on the preview, the revised frame arrives as the next step. Otherwise this repeats the
    step with `preview` cleared. Only the sink sees the repeat, so a pause changes no result.
    """

    def __init__(self, sink: Any, frame_input: str) -> None:
        self._sink = sink
        self._port = frame_input
        self._previewed: dict[str, Any] = {}  # the last step's inputs, if it was a preview

    def step(self, **inputs: Any) -> None:
        frame: Frame | None = inputs[self._port]
        previewed, self._previewed = self._previewed, {}
        if previewed and not (frame and frame.revised and frame.index == previewed[self._port].index):
            self._repeat(previewed)
        self._sink.step(**inputs)
        if frame and frame.preview:
            self._previewed = inputs

    def close(self) -> None:
        try:
            # A run that ends while paused on its first frame has not begun, and must not write any file.
            if self._previewed and self._previewed[self._port].step > 0:
                self._repeat(self._previewed)
        finally:
            if isinstance(self._sink, Closable):
                self._sink.close()

    def _repeat(self, inputs: dict[str, Any]) -> None:
        self._sink.step(**inputs | {self._port: replace(inputs[self._port], paused=False, preview=False)})


class StageChain:
    """Stages that are called in order, each with the outputs of the earlier ones."""

    def __init__(self, built: Iterable[tuple[StageCall, Any]]) -> None:
        """If iterating over `built` raises, the stages built so far are closed."""
        self.stages: dict[str, Any] = {}
        self.busy: str | None = None  # the stage whose `step` is running
        self.steps = 0
        self._wiring = []
        try:
            for call, stage in built:
                if not call.interface.outputs and (port := call.frame_input):
                    stage = _PreviewRepeater(stage, port)
                self.stages[call.name], ports = stage, tuple(call.interface.inputs)
                keys = tuple(call.inputs.get(port, "") for port in ports)  # an unwired input gets None
                made = tuple(f"{call.name}.{port}" for port in call.interface.outputs)
                self._wiring.append((call.name, stage, ports, keys, made, call.interface.bundled))
        except BaseException:
            self.close()
            raise

    def step(self, values: dict[str, Any]) -> None:
        """Add every stage's outputs to `values`."""
        self.steps += 1
        try:
            for name, stage, ports, keys, made, bundled in self._wiring:
                self.busy = name
                result = stage.step(**dict(zip(ports, map(values.get, keys))))  # noqa: B905
                values.update(zip(made, result if bundled else (result,)))  # noqa: B905 (a sink makes nothing)
        except Exception as error:
            if isinstance(error, BlockingIOError) and not ports:  # a live source has no frame yet
                return
            with blame(name):
                raise
        finally:
            self.busy = None

    def close(self) -> None:
        """Close every stage, even if one of them fails to."""
        with ExitStack() as stack:
            for name, stage in self.stages.items():
                stack.callback(close_stage, name, stage)


def close_stage(name: str, stage: Any) -> None:
    if isinstance(stage, Closable):
        with blame(name):
            stage.close()
