"""Wang et al., figs. 3 to 5: tracks, the scores before and after reselection, and the model's size."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Rectangle

from haartrack.errors import InputError
from haartrack.io.tables import read_table
from haartrack.stages.papers.common import Ensemble
from haartrack.stages.papers.wang.values import Belief
from haartrack.stages.source import read_frames
from haartrack.tools.experiments.figures import Result, chart, close_up, grey, new_figure, picture
from haartrack.tools.experiments.setup import Setup, first_box
from haartrack.values import Box, Bytes, Floats, Frame, Track

Centres = dict[int, tuple[float, float]]  # one target's true centre, by frame
COLUMNS = 5


class ThreatFrame(NamedTuple):
    """A frame with threats, and its particles' scores under the models before and after reselection."""

    frame: Frame
    track: Track
    belief: Belief
    centres: Floats
    before: Floats
    after: Floats

    def peaks(self, scores: Floats) -> tuple[float, float]:
        """The best score on the target, and on any threat."""
        own = self.belief.clusters == self.belief.chosen
        return float(scores[own].max()), float(scores[self.belief.threatening].max())


@dataclass
class History:
    """One target's boxes, model sizes and threats over the run."""

    boxes: list[Box] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)
    peaks: list[tuple[float, ...]] = field(default_factory=list)  # (frame, peaks before, peaks after)
    worst: ThreatFrame | None = None  # the frame in which a threat scored highest
    model: Ensemble | None = None

    def add(self, frame: Frame, outputs: dict[str, Any], target: int) -> None:
        track, belief = outputs["assess.tracks"][target], outputs["assess.beliefs"][target]
        model = outputs["reselect.ensembles"][target]
        self.boxes.append(belief.box)
        self.sizes.append(len(model.features))
        self.replaced.append(len(np.setdiff1d(model.features, (self.model or model).features)))
        self.model = model
        if track.threats:
            centres = outputs["particles.particles"][target].boxes[:, :2]
            before = outputs["scoring.scores"][target].values
            after = model.score(outputs["scoring.observations"][target].corners)
            threatened = ThreatFrame(frame, track, belief, centres, before, after)
            self.peaks.append((frame.index, *threatened.peaks(before), *threatened.peaks(after)))
            if self.worst is None or threatened.peaks(before)[1] > self.worst.peaks(self.worst.before)[1]:
                self.worst = threatened


def tracks(setup: Setup) -> Iterator[Result]:
    images, boxes, centres = _inputs(setup)
    histories = [History() for _ in boxes]
    for frame, outputs in setup.watch("wang2005", images(), boxes):
        for target, history in enumerate(histories):
            history.add(frame, outputs, target)
    yield _paths(setup, images(), histories, centres)
    yield _threats(histories)
    yield _features(histories)


def _inputs(setup: Setup) -> tuple[Callable[[], Iterable[Bytes]], list[Box], list[Centres]]:
    if not setup.boxes:
        if setup.centres or (setup.data and setup.data.is_file()):
            raise InputError("a video, or --centres, needs a --box for each target")
        clip = setup.clip()
        rows = enumerate(clip.truth.boxes.tolist())
        present = clip.truth.present
        return (
            clip.images,
            [first_box(clip)],
            [{index: Box(*row).centre for index, row in rows if present[index]}],
        )
    if setup.data is None:
        raise InputError("--box needs a video")
    centres = _read_centres(setup.centres) if setup.centres else [{} for _ in setup.boxes]
    if len(centres) != len(setup.boxes):
        raise InputError(f"{setup.centres} names {len(centres)} people, for {len(setup.boxes)} --box")
    return partial(_images, setup.data), list(setup.boxes), centres


def _images(video: Path) -> Iterator[Bytes]:
    return (frame.image for frame in read_frames(video))


def _read_centres(path: Path) -> list[Centres]:
    people: dict[str, Centres] = {}
    for row in read_table(path, ("person", "frame", "x", "y")):
        if not (index := row.number("frame")).is_integer() or index < 0:
            raise row.error("a frame is a whole number, counted from 0")
        people.setdefault(row.cells["person"], {})[int(index)] = row.number("x"), row.number("y")
    return list(people.values())


def _paths(setup: Setup, images: Iterable[Bytes], histories: list[History], centres: list[Centres]) -> Result:
    length = len(histories[0].boxes)
    shown = setup.shown(length, np.linspace(0, length - 1, 2 * COLUMNS).round().astype(int).tolist())
    pictures = {index: grey(image) for index, image in enumerate(images) if index in shown}
    rows, (height, width, _) = -(-len(shown) // COLUMNS), pictures[shown[0]].shape
    figure = new_figure(11, rows * (2.15 * height / width + 0.3))
    for place, (index, image) in enumerate(pictures.items(), 1):
        picture(axes := figure.add_subplot(rows, COLUMNS, place), image, f"frame {index}")
        for target, history in enumerate(histories):
            x, y, w, h = history.boxes[index]
            axes.add_patch(Rectangle((x, y), w, h, fill=False, color=f"C{target}", linewidth=1.5))

    targets, table = [], [["target", "labelled frames", "mean error (px)", "largest error (px)"]]
    for target, (history, truth) in enumerate(zip(histories, centres, strict=True)):
        errors = {
            i: float(np.hypot(*np.subtract(history.boxes[i].centre, truth[i]))) for i in truth if i < length
        }
        targets.append({"boxes": history.boxes, "errors": errors})
        if values := list(errors.values()):
            table.append([str(target), str(len(values)), f"{np.mean(values):.1f}", f"{max(values):.1f}"])
    return Result("wang-fig3", figure, {"targets": targets}, table if len(table) > 1 else ())


def _threats(histories: list[History]) -> Result:
    threatened = {target: history.worst for target, history in enumerate(histories) if history.worst}
    figure = new_figure(7.5, 3.5 * max(len(threatened), 1))
    table = [
        ["target", "frames with threats", "own score", "threat's score", "own, after", "threat's, after"]
    ]
    if not threatened:
        figure.suptitle("No threat appeared")
    for row, (target, sample) in enumerate(threatened.items()):
        for column, (when, scores) in enumerate({"before": sample.before, "after": sample.after}.items()):
            own, threat = sample.peaks(scores)
            title = f"frame {sample.frame.index}, {when} reselection\ntarget {own:.2f}, threat {threat:.2f}"
            axes = figure.add_subplot(len(threatened), 2, 2 * row + column + 1)
            picture(axes, grey(sample.frame.image), title)
            order = scores.argsort()
            x, y = sample.centres[order].T
            dots = axes.scatter(x, y, 6, scores[order], vmin=0, vmax=1)
            axes.plot(*sample.belief.box.centre, "o", color="lime", fillstyle="none", markersize=12)
            axes.plot(*np.transpose([box.centre for box in sample.track.threats]), "rx", markersize=10)
            close_up(axes, sample.belief.box, 1.5)
        figure.colorbar(dots, label="w(z)")
        peaks = histories[target].peaks
        table.append([str(target), str(len(peaks)), *(f"{mean:.2f}" for mean in np.mean(peaks, axis=0)[1:])])
    numbers = {"columns": ["frame", *table[0][2:]], "targets": [history.peaks for history in histories]}
    return Result("wang-fig4-5", figure, numbers, table if threatened else ())


def _features(histories: list[History]) -> Result:
    axes = chart(figure := new_figure(7.5, 2.8), "frame", "features")
    table = [["target", "features", "reselections", "features replaced in each"]]
    for target, history in enumerate(histories):
        frames = np.flatnonzero(history.replaced)
        counts = np.take(history.replaced, frames)
        axes.plot(history.sizes, color=f"C{target}", label=f"target {target}: in the model")
        axes.plot(frames, counts, ".", color=f"C{target}", label="replaced")
        table.append(
            [
                str(target),
                str(history.sizes[0]),
                str(len(frames)),
                f"{counts.sum() / max(len(frames), 1):.0f}",
            ]
        )
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper", frameon=False)
    targets = [{"features": history.sizes, "replaced": history.replaced} for history in histories]
    return Result("wang-features", figure, {"targets": targets}, table)
