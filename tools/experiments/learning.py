"""Gather views of a target from a training sequence, for the local model of woodley2007."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from haartrack.api.video import track
from haartrack.errors import InputError
from haartrack.io.files import writing
from haartrack.runtime.targets import TargetRegistry
from haartrack.stages.papers.common.windows import grey_windows
from haartrack.stages.papers.woodley.appearance import LocalModel
from haartrack.stages.papers.woodley.patches import View
from haartrack.stages.papers.woodley.storage import model_bytes
from haartrack.stages.source import read_frames
from haartrack.tools.evaluation import Truth
from haartrack.values import Box, Command, Frame, State

_MARGIN = 8, 8  # window pixels around the box, so that jittered patches stay inside the window


def view_of(frame: Frame, box: Box) -> View:
    """The target as the pipeline would see it."""
    return View(grey_windows(frame, box, _MARGIN), box)


def labelled_views(frames: Iterable[Frame], truth: Truth) -> Iterator[View]:
    """A view from each frame whose row in the truth has a box."""
    present = truth.present
    for frame in frames:
        if frame.index >= len(truth):
            return
        if present[frame.index]:
            box = Box(*truth.boxes[frame.index].tolist())
            try:
                TargetRegistry().admit(Command(box), frame)
            except InputError as error:
                raise InputError(f"the ground truth of frame {frame.index}: {error}") from None
            yield view_of(frame, box)


def training_views(
    source: Path, target: Truth | Box, start: str | None, end: str | None, seed: int
) -> Iterator[View]:
    """Views at the true boxes or, given one box, from tracking it and keeping the unoccluded frames."""
    if isinstance(target, Truth):
        yield from labelled_views(read_frames(source, start, end), target)
        return
    with track(source, [target], seed=seed, start=start, end=end) as run:
        for frame, tracks in run:
            if tracks[0].box is not None and tracks[0].state is State.TRACKED:
                yield view_of(frame, tracks[0].box)


def write_model(model: LocalModel, path: Path) -> None:
    """Write the model atomically, so that a failure leaves an existing file intact."""
    draft = path.with_name(f".{os.getpid()}.draft")
    with writing(path):
        try:
            draft.write_bytes(model_bytes(model))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
