"""Ablations: compare each paper's pipeline with and without its main contribution."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from haartrack.tools.cli.progress_bar import progress_bar
from haartrack.tools.evaluation import choose, evaluate, summarise
from haartrack.tools.experiments.figures import Result, chart, new_figure
from haartrack.tools.experiments.setup import Setup

FIGURES = ("auc", "p20", "f", "false_lock")
MARGIN = 0.05  # a smaller difference in a clip's auc counts as a tie


def reselection(setup: Setup) -> Iterator[Result]:
    off = {"reselect.against_threats": False, "reselect.on_change": False}
    yield _ablate(setup, "wang-ablation", "wang2005", "reselection", off)


def mask(setup: Setup) -> Iterator[Result]:
    yield _ablate(setup, "woodley-ablation", "woodley2007", "the mask", {"occlusion.detect": False})


def _ablate(setup: Setup, name: str, pipeline: str, idea: str, off: dict[str, Any]) -> Result:
    clips = setup.clips()
    factories = [choose(pipeline, setup.settings), choose(pipeline, {**setup.settings, **off})]
    with progress_bar("clips", len(clips)) as advance:
        for results in evaluate(factories, clips, [setup.seed]):  # noqa: B007 (the last item has every clip)
            advance()

    aucs = np.array([[run.figures.auc for run in result.runs] for result in results])
    axes = chart(figure := new_figure(4, 4), f"auc without {idea}", f"auc with {idea}")
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.scatter(aucs[1], aucs[0], 18)
    axes.set(xlim=(0, 1), ylim=(0, 1), title=f"{pipeline}: a dot for each clip")

    numbers: dict[str, Any] = {"seed": setup.seed, "settings": setup.settings}
    table = [[f"{len(clips)} clips", *FIGURES, f"clips better by {MARGIN}"]]
    for side, result, lead in zip(("with", "without"), results, aucs - aucs[::-1], strict=True):
        means = summarise(result.runs)._asdict()
        by_clip = {clip: run.figures._asdict() for clip, (run,) in result.by_clip.items()}
        numbers[side] = {"all": means, "clips": by_clip}
        table.append(
            [f"{side} {idea}", *(f"{means[key]:.3f}" for key in FIGURES), str((lead > MARGIN).sum())]
        )
    return Result(name, figure, numbers, table)
