"""Run sinks in this process on the results of a run in another."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from haartrack.api.subscriber import Subscription
from haartrack.errors import HaartrackError, InputError
from haartrack.graph import Edge, Plan
from haartrack.graph.checking import import_class, inputs_by_type
from haartrack.graph.outputs import file_identity, paths_in, refuse_overwrites
from haartrack.graph.parameters import build_params
from haartrack.processes import run_status, send_request
from haartrack.processes.client import enter_run
from haartrack.processes.node.work import LocalWork
from haartrack.processes.wire.registry import ClassRegistry, type_name
from haartrack.runtime.chain import StageCall
from haartrack.stage import Port, describe
from haartrack.values import Playback, Request

log = logging.getLogger(__name__)

_WARNING_PERIOD = 10.0  # seconds
_BACKLOG = 64  # frames that may wait for a sink that writes
_WATCHING_BACKLOG = 2  # someone who watches would rather miss frames than lag


class Outcome(NamedTuple):
    frames: int  # that the sinks were given
    missed: int
    ended: bool  # the run is over; if not, the sinks have detached from it
    failure: str  # why the run failed, if it did


def attach(
    name: str, plan: Plan, pipelines: Iterable[str], on_connect: Callable[[Callable[[], None]], None]
) -> Outcome:
    """Pass the results of the run `name` to the plan's sinks, until the run ends or they detach.

    `on_connect` is given the function that detaches, which a signal handler or another thread may call.
    """
    calls = [_describe(plan, sink) for sink in plan.stages]
    known = ClassRegistry(pipelines).ports | {
        type_name(port): port for call in calls for port in call.interface.inputs.values()
    }
    taken = {file_identity(Path(it)): "a file that the run reads or writes" for it in run_status(name).files}
    refuse_overwrites((path for call in calls for path in paths_in(call.params)), taken)
    enter_run(name)
    with Subscription(name) as subscription, ExitStack() as stack:
        offered = {
            Edge(edge.partition(".")[0], edge.partition(".")[2]): known[it]
            for edge, it in subscription.offered.items()
            if it in known
        }
        calls = [_wire(call, offered) for call in calls]
        on_connect(subscription.cancel)  # before any sink is built, since it may pause the run at once
        remote_control = stack.enter_context(closing(_RemoteControl(name, subscription)))
        sinks = [stack.enter_context(closing(LocalWork([call], 0, remote_control.send))) for call in calls]
        wanted = {edge for call in calls for edge in call.inputs.values()}
        backlog = _WATCHING_BACKLOG if plan.stages.keys() == {"view"} else _BACKLOG
        subscription.start(
            {str(edge): port for edge, port in offered.items() if str(edge) in wanted}, backlog
        )
        frames, index, next_warning = 0, None, 0.0
        for update in subscription:
            frames += update.index != index  # a frame that a user has drawn on comes twice
            index = update.index
            if update.missed and time.monotonic() > next_warning:
                next_warning = time.monotonic() + _WARNING_PERIOD
                log.warning("the run is faster than this sink: %d frames missed so far", subscription.missed)
            for sink in sinks:
                sink.step(update.values)
        for warning in subscription.warnings:
            log.warning("%s", warning)
        return Outcome(frames, subscription.missed, subscription.ended, subscription.failure)


class _RemoteControl:
    """An attached sink may steer the run, but neither end it nor leave it paused."""

    def __init__(self, name: str, subscription: Subscription) -> None:
        self._name = name
        self._subscription = subscription
        self._paused = False

    def send(self, request: Request) -> None:
        if request is Playback.STOP:
            self._subscription.cancel()
            return
        if isinstance(request, Playback):
            self._paused = request.leaves_paused(self._paused)
        with suppress(HaartrackError):  # the run has ended
            send_request(self._name, request)

    def close(self) -> None:
        if self._paused:
            self.send(Playback.RESUME)


def _describe(plan: Plan, name: str) -> StageCall:
    stage = plan.stages[name]
    interface = describe(import_class(stage.cls or "", Path.cwd()))
    if interface.outputs or not interface.inputs:
        raise InputError(f"{stage.cls} is not a sink: its `step` must take inputs and return None")
    return StageCall(name, interface, build_params(interface.params, name, stage.params, {}), {})


def _wire(call: StageCall, offered: Mapping[Edge, Port]) -> StageCall:
    inputs = inputs_by_type(call.interface, call.params, offered, results=next(iter(offered)))
    for name, port in call.interface.inputs.items():
        if name not in inputs and not port.optional:
            raise InputError(f"the sink's input {name!r} takes {port}, which no stage of the run gives")
    return replace(call, inputs={name: str(edge) for name, edge in inputs.items()})
