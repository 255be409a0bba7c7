"""A tracker for the got10k toolkit's experiments."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import got10k.trackers
import numpy as np

from haartrack.api.tracker import MultiTracker, as_box
from haartrack.graph.plan import GraphName, Settings
from haartrack.values import Bytes, Command, Doubles


class Got10kTracker(got10k.trackers.Tracker):  # type: ignore[misc]
    """Takes `haartrack.Tracker`'s arguments. The toolkit files results under `name`."""

    def __init__(
        self,
        pipeline: GraphName = "default",
        seed: int = 0,
        settings: Settings = None,
        name: str | None = None,
    ) -> None:
        # The toolkit skips whatever it has results for, so each configuration needs a name of its own.
        changes = [f"{key}={value}" for key, value in sorted((settings or {}).items())]
        parts = ["haartrack", Path(pipeline).stem, *changes, *([f"seed={seed}"] if seed else [])]
        super().__init__(name or "-".join(parts).replace(os.sep, "_"), is_deterministic=True)
        self._make_tracker = partial(MultiTracker, pipeline, seed, settings)
        self._tracker = self._make_tracker()

    def init(self, image: Any, box: Iterable[float]) -> None:
        """A box that cannot be followed counts as lost, since an error would end the whole experiment."""
        self._box: Doubles = np.fromiter(box, np.float64)
        self._tracker.close()
        self._tracker = self._make_tracker()
        self._tracker.update_skipping_refused(_bgr(image), [Command(as_box(self._box))])
        self._box = np.nan_to_num(self._box, posinf=0, neginf=0)

    def update(self, image: Any) -> Doubles:
        """The toolkit wants a box on every frame: while the target is lost, that is the last one."""
        track = self._tracker.update(_bgr(image)).get(0)
        if track and track.box:
            self._box = np.array(track.box)
        return self._box.copy()


def _bgr(image: Any) -> Bytes:
    """From a PIL image. Only some of the toolkit's experiments convert grey ones to RGB themselves."""
    return np.asarray(cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR))
