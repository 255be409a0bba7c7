"""Set a plan's parameters, video and sinks for one run. Every entry point uses these functions."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from haartrack.graph.plan import Plan, Settings
from haartrack.graph.reading import read_plan


def apply_settings(plan: Plan, settings: Settings) -> None:
    """Override parameters, as in `{"particles.count": 900}`. Naming a standard sink switches it on."""
    for key, value in (settings or {}).items():
        _declare_if_standard(plan, key.partition(".")[0])
        plan.set(key, value)


def set_source(plan: Plan, params: Mapping[str, Any]) -> None:
    """Set those of the source's parameters that are not None.

    A path or a stream replaces whichever of the two the graph file gave.
    """
    name, places = source_name(plan), {"path", "stream"}
    if places & params.keys() and name in plan.stages:
        for place in places:
            plan.stages[name].params.pop(place, None)
    apply_settings(plan, {f"{name}.{param}": value for param, value in params.items() if value is not None})


def add_sink(plan: Plan, name: str, params: Mapping[str, Any]) -> None:
    """Switch on a standard sink: one that the default graph declares with `enabled = false`."""
    _declare_if_standard(plan, name)
    plan.stages[name].enabled = True
    apply_settings(plan, {f"{name}.{param}": value for param, value in params.items()})


def source_name(plan: Plan) -> str:
    """The stage without inputs. If there is none, or more than one, checking the plan will say so."""
    return next((name for name, stage in plan.stages.items() if stage.enabled and not stage.inputs), "source")


def _declare_if_standard(plan: Plan, name: str) -> None:
    """Add one of the default graph's sinks to a plan that lacks it, so that it works with any graph."""
    if name in plan.stages:
        return
    default = read_plan("default")
    if (sink := default.stages.get(name)) and not sink.enabled:
        for port, wire in sink.wiring().items():
            stage, _, output = wire.origin.partition(".")
            if stage == source_name(default):  # this plan's source may have another name
                sink.inputs[port] = structs.replace(wire, origin=f"{source_name(plan)}.{output}")
        plan.stages[name] = structs.replace(sink, enabled=True)
