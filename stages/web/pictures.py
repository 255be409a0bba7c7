"""One step as a page gets it: a JPEG with the layers drawn in, and the targets as data."""

from dataclasses import dataclass, field
from typing import Any

import cv2

from haartrack.stages.sinks.drawing import Canvas
from haartrack.values import Frame, Model, Particles, PerTarget, Scores, Track

LONGEST_SIDE = 1920  # pixels; a larger frame is shrunk by a whole factor
_BOLDNESS = 1.5  # a page shrinks the picture, and JPEG greys the colour of thin lines
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 85)


@dataclass(frozen=True)
class Snapshot:
    """Nothing is drawn or encoded until a page asks, and then once for all that show the same layers."""

    frame: Frame
    tracks: PerTarget[Track]
    particles: PerTarget[Particles] | None = None
    scores: PerTarget[Scores] | None = None
    models: PerTarget[Model] | None = None
    _encoded: dict[frozenset[str], bytes] = field(default_factory=dict)

    def jpeg(self, layers: frozenset[str]) -> bytes:
        if layers not in self._encoded:
            image: cv2.typing.MatLike = self.frame.image
            if layers:
                canvas = Canvas(self.frame.image, _BOLDNESS)
                canvas.layers(layers, self.tracks, self.particles, self.scores, self.models)
                image = canvas.image
            if (factor := -(-max(image.shape[:2]) // LONGEST_SIDE)) > 1:
                size = [max(side // factor, 1) for side in image.shape[1::-1]]
                image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            self._encoded[layers] = cv2.imencode(".jpg", image, _JPEG)[1].tobytes()
        return self._encoded[layers]

    def describe(self) -> dict[str, Any]:
        frame = self.frame
        targets = [
            {
                "id": target,
                "label": frame.labels.get(target, ""),
                "box": track.box,
                "score": track.score,
                "state": track.state,
            }
            for target, track in sorted(self.tracks.items())
        ]
        lacking = {"particles": self.particles is None, "features": self.models is None}
        return {
            "step": frame.step,
            "index": frame.index,
            "time": frame.time,
            "total": frame.total,
            "live": frame.live,
            "size": frame.size,
            "targets": targets,
            "lacking": [layer for layer, lacks in lacking.items() if lacks],
        }
