"""A contact sheet that shows, for each clip, the frames around the tracker's first failure."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from haartrack.tools.evaluation.clips import Clip
from haartrack.tools.evaluation.metrics import Run
from haartrack.tools.evaluation.running import Results
from haartrack.values import Box, Bytes

MIN_OVERLAP = 0.1
PERSISTENCE = 5  # consecutive wrong frames that count as a failure
OFFSETS = (-15, -5, -1, 0, 5)  # the frames shown, counted from the failure
TILE = 200
_CAPTION = 22
_GREEN, _RED, _WHITE = (80, 220, 80), (60, 60, 255), (255, 255, 255)


def first_failure(run: Run) -> int | None:
    """The first frame of a lasting error: a box off the target, or no box while the target is present."""
    wrong = run.truth.labelled & np.where(run.claimed, run.overlaps < MIN_OVERLAP, run.truth.present)
    lasting = sliding_window_view(wrong, min(PERSISTENCE, len(wrong) - 1)).all(axis=1)
    return int(lasting.argmax()) if lasting.any() else None


def write_sheet(results: Results, clips: Sequence[Clip], path: Path) -> None:
    """A row for each clip that fails under the first seed. If none does, there is no sheet."""
    rows = []
    for clip in clips:
        run = results.by_clip[clip.name][0]
        if (failure := first_failure(run)) is not None:
            rows += _row(clip, run, failure)
    if rows:
        path.write_bytes(cv2.imencode(".png", np.vstack(rows))[1].data)
    else:
        path.unlink(missing_ok=True)  # a sheet from an earlier run would be mistaken for this run's


def _row(clip: Clip, run: Run, failure: int) -> list[Bytes]:
    """The first frame, then the frames around the failure."""
    shown = [0, *(min(max(failure + offset, 0), len(run.boxes) - 1) for offset in OFFSETS)]
    images = enumerate(clip.cut(shown[-1] + 1).images())
    tiles = {index: _tile(image, run, index) for index, image in images if index in shown}
    heading = _caption(f"{clip.name}: fails at frame {failure}", TILE * len(shown))
    return [heading, np.hstack([tiles[index] for index in shown])]


def _tile(image: Bytes, run: Run, index: int) -> Bytes:
    """A captioned square crop that shows the true box in green and the tracker's box in red."""
    ours, true = run.boxes[index], run.truth.boxes[index]
    near = np.fmin(ours[:2], true[:2])
    far = np.fmax(ours[:2] + ours[2:], true[:2] + true[2:])
    scale = TILE / max((far - near).max() * 1.2, np.fmax(ours[2:], true[2:]).max() * 2.5, 1)
    shift = TILE / 2 - scale * (near + far) / 2
    tile = cv2.warpAffine(image, np.column_stack([scale * np.eye(2), shift]), (TILE, TILE))
    for box, colour, drawn in (true, _GREEN, run.truth.present[index]), (ours, _RED, run.claimed[index]):
        if drawn:
            cv2.rectangle(tile, Box(*box[:2] * scale + shift, *box[2:] * scale).rounded(), colour, 1)
    score = run.scores[index]
    verdict = "lost" if not run.claimed[index] else f"score {score:.2f}" if np.isfinite(score) else ""
    absent = "absent" if run.truth.labelled[index] and not run.truth.present[index] else ""
    tile[:, -2:] = 0
    return np.vstack([tile, _caption(f"{index}  {verdict}  {absent}", TILE)])


def _caption(text: str, width: int) -> Bytes:
    strip = np.zeros((_CAPTION, width, 3), np.uint8)
    cv2.putText(strip, text, (4, _CAPTION - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _WHITE, 1, cv2.LINE_AA)
    return strip
