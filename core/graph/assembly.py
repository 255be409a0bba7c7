"""Set a plan's parameters, video and sinks for one run. Every entry point uses these functions."""

from collections.abc import Mapping
from typing import Any

from haartrack.graph.plan import RESULTS, Plan, Settings, StagePlan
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
    """Switch on the standard sink `out`, `record`, `view` or `web`."""
    _declare_if_standard(plan, name)
    plan.stages[name].enabled = True
    apply_settings(plan, {f"{name}.{param}": value for param, value in params.items()})


def source_name(plan: Plan) -> str:
    """The stage without inputs. If there is none, or more than one, checking the plan will say so."""
    return next((name for name, stage in plan.stages.items() if stage.enabled and not stage.inputs), "source")


def _declare_if_standard(plan: Plan, name: str) -> None:
    """Add one of the default graph's sinks to a plan that lacks it, so that it works with any graph."""
    if name not in plan.stages and (sink := read_plan("default").stages.get(name)) and not sink.enabled:
        inputs = {"frame": f"{source_name(plan)}.frame", "tracks": RESULTS}
        plan.stages[name] = StagePlan(sink.cls, inputs={**inputs})
