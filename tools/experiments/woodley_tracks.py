"""Woodley et al., figs. 3, 4 and 6 to 8: tracking through occlusions, without the mask and with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from haartrack.stages.papers.common import Ensemble
from haartrack.stages.papers.common.haar import covered
from haartrack.stages.sinks.drawing import STATE_COLOURS, Canvas
from haartrack.tools.evaluation import Clip, Run
from haartrack.tools.experiments.figures import Result, chart, close_up, grey, new_figure, picture
from haartrack.tools.experiments.setup import Setup, first_box
from haartrack.values import Box, Bytes, Track

SHOWN = 7
HELD = 0.5  # the overlap above which the target counts as held
ROWS = ("no mask", "mask", "features")


class Step(NamedTuple):
    track: Track
    box: Box  # the track's box, or its last one while the target is lost
    model: Ensemble

    def masked_votes(self) -> float:
        """The masked fraction of each feature's area, averaged with the features' votes as weights."""
        mask = self.track.mask
        return 0.0 if mask is None else float(covered(self.model.features, mask) @ self.model.votes)


def tracks(setup: Setup) -> Iterator[Result]:
    clip = setup.clip()
    plain, masked = (_follow(setup, clip, detect) for detect in (False, True))
    runs = {"without the mask": _score(clip, plain), "with the mask": _score(clip, masked)}
    hidden = [step.track.hidden for step in masked]
    # Unless told otherwise, the most occluded frame from each part of the clip.
    parts = np.array_split(np.arange(len(masked)), min(SHOWN, len(masked)))
    shown = setup.shown(len(masked), (max(part.tolist(), key=hidden.__getitem__) for part in parts))

    figure = new_figure(max(1.45 * len(shown), 6), 6.6)
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=(2.2, 1)).flat
    grid = above.subplots(len(ROWS), len(shown), squeeze=False)
    images = (grey(image) for index, image in enumerate(clip.images()) if index in shown)
    for column, index, image in zip(grid.T, shown, images, strict=True):
        panels = (
            _draw_track(image, plain[index]),
            _draw_track(image, masked[index]),
            _draw_features(image, masked[index]),
        )
        centre = Box(*clip.truth.boxes[index]) if clip.truth.present[index] else masked[index].box
        for row, (axes, panel) in enumerate(zip(column, panels, strict=True)):
            picture(axes, panel, "" if row else f"frame {index}")
            close_up(axes, centre, 1.7)
    for axes, label in zip(grid[:, 0], ROWS, strict=True):
        axes.set_ylabel(label)
    axes = chart(below, "frame", "")
    axes.fill_between(range(len(hidden)), hidden, color="red", alpha=0.2, linewidth=0, label="share masked")
    for name, run in runs.items():
        axes.plot(run.overlaps, linewidth=1, label=f"overlap {name}")
    below.legend(loc="outside upper center", ncols=3, frameon=False)

    table = [[clip.name, "auc", f"frames with overlap over {HELD}"]]
    table += [
        [name, f"{run.figures.auc:.3f}", f"{(run.overlaps > HELD).mean():.0%}"] for name, run in runs.items()
    ]
    numbers = {name: {"auc": run.figures.auc, "overlaps": run.overlaps} for name, run in runs.items()}
    shares = {"share masked": hidden, "votes on the mask": [step.masked_votes() for step in masked]}
    yield Result(f"woodley-tracks-{clip.name.replace('/', '-')}", figure, numbers | shares, table)


def _follow(setup: Setup, clip: Clip, detect: bool) -> list[Step]:
    steps, box = [], first_box(clip)
    for _, outputs in setup.watch("woodley2007", clip.images(), [box], **{"occlusion.detect": detect}):
        track = outputs["occlusion.tracks"][0]
        box = track.box or box
        steps.append(Step(track, box, outputs["reselect.ensembles"][0]))
    return steps


def _score(clip: Clip, steps: list[Step]) -> Run:
    boxes = np.array([step.box.rounded() for step in steps], float)
    claimed = np.array([step.track.box is not None for step in steps])
    scores = np.array([step.track.score for step in steps])
    return Run(clip.truth[: len(steps)], boxes, claimed, scores, np.full(len(steps) - 1, np.nan))


def _draw_track(image: Bytes, step: Step) -> Bytes:
    canvas = Canvas(image)
    if step.track.mask is not None:
        canvas.mask(step.box, step.track.mask)
    canvas.outline(step.box, STATE_COLOURS[step.track.state])
    return canvas.image


def _draw_features(image: Bytes, step: Step) -> Bytes:
    """Brighten each feature's rectangle in proportion to its vote divided by its area."""
    light, (left, top, width, height) = np.zeros(image.shape, np.float32), step.box
    for x, y, w, h, strength in step.model.supports().tolist():
        x0, y0, across, down = Box(left + x * width, top + y * height, w * width, h * height).rounded()
        light[max(y0, 0) : max(y0 + down, 0), max(x0, 0) : max(x0 + across, 0)] += strength / (w * h)
    light = 0.85 * np.sqrt(light / light.max(initial=1e-9))
    return _draw_track(np.asarray(image / 2 * (1 - light) + 255 * light, np.uint8), step)
