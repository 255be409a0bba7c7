"""Draw tracks on a frame, and the layers that show how the tracker found them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from haartrack.errors import suggest
from haartrack.values import Bools, Box, Bytes, Frame, Model, Particles, PerTarget, Scores, State, Track

Colour: TypeAlias = tuple[int, int, int]  # BGR

# Each layer, and the optional inputs that it reads.
LAYERS = {"particles": ("particles", "scores"), "threats": (), "mask": (), "features": ("models",)}
STATE_COLOURS: Mapping[State, Colour] = {
    State.TRACKED: (90, 230, 80),
    State.OCCLUDED: (30, 190, 255),
    State.LOST: (110, 110, 255),
}
THREAT: Colour = (255, 80, 240)
MASK: Colour = (50, 40, 255)
FEATURE: Colour = (255, 240, 60)
MAX_PARTICLES = 5000  # drawn for each target; more would only cover one another
MAX_FEATURES = 12
_FONT = cv2.FONT_HERSHEY_SIMPLEX
# Without its darkest end, which would vanish on a dark picture.
_HEAT = cv2.applyColorMap(np.linspace(70, 255, 256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)


@dataclass(frozen=True, kw_only=True)
class DrawParams:
    draw: str | tuple[str, ...] = ()  # layers, as a list or with commas between them; or "all"

    def __post_init__(self) -> None:
        if unknown := sorted(self.layers - LAYERS.keys()):
            raise ValueError(f"there is no layer {unknown[0]!r}; {suggest(unknown[0], LAYERS)}")

    @property
    def layers(self) -> set[str]:
        names = set(self.draw.replace(",", " ").split() if isinstance(self.draw, str) else self.draw)
        return names - {"all"} | set(LAYERS) if "all" in names else names

    @property
    def reads(self) -> set[str]:
        """The optional inputs that the chosen layers need. The others are not sent to this process."""
        return {port for layer in self.layers for port in LAYERS[layer]}


def annotate(
    frame: Frame,
    tracks: PerTarget[Track],
    layers: set[str],
    particles: PerTarget[Particles] | None = None,
    scores: PerTarget[Scores] | None = None,
    models: PerTarget[Model] | None = None,
) -> Bytes:
    """A copy of the picture with each target's box, id and state, over the layers asked for."""
    canvas = Canvas(frame.image)
    canvas.layers(layers, tracks, particles, scores, models)
    lost = []
    for target, track in sorted(tracks.items()):
        caption = " ".join(filter(None, (str(target), frame.labels.get(target, "")[:40], track.state)))
        if track.box is None:
            lost.append(caption)
        else:
            canvas.target(track.box, caption, STATE_COLOURS[track.state])
    canvas.notices(lost, STATE_COLOURS[State.LOST])
    return canvas.image


class Canvas:
    """A copy of a picture to draw on. Lines and letters grow with it, to look the same on any screen."""

    def __init__(self, image: Bytes, boldness: float = 1.0) -> None:
        self.image = image.copy()
        self._scale = boldness * max(max(image.shape[:2]) / 960, 0.8)
        self._pen = round(self._scale)

    def layers(
        self,
        layers: Container[str],
        tracks: PerTarget[Track],
        particles: PerTarget[Particles] | None,
        scores: PerTarget[Scores] | None,
        models: PerTarget[Model] | None,
    ) -> None:
        for target, track in tracks.items():
            if "particles" in layers and particles and target in particles:
                self.particles(particles[target], (scores or {}).get(target))
            if "features" in layers and track.box and models and target in models:
                self.features(track.box, models[target])
            if "mask" in layers and track.box and track.mask is not None:
                self.mask(track.box, track.mask)
            for threat in track.threats if "threats" in layers else ():
                self.outline(threat, THREAT, thin=True)

    def target(self, box: Box, caption: str, colour: Colour) -> None:
        self.outline(box, colour)
        left, top, _, _ = box.rounded()
        self._caption(caption, left - self._pen, top, colour)

    def outline(self, box: Box, colour: Colour, thin: bool = False) -> None:
        cv2.rectangle(self.image, box.rounded(), colour, self._pen * (1 if thin else 2))

    def notices(self, lines: Sequence[str], colour: Colour) -> None:
        """Stack lines of text in the top left corner."""
        for number, line in enumerate(lines, 1):
            self._caption(line, 0, round(number * 19 * self._scale), colour)

    def particles(self, particles: Particles, scores: Scores | None) -> None:
        """A dot on each centre, from blue for background to yellow for the target. The best lie on top."""
        stride = len(particles.boxes) // MAX_PARTICLES + 1
        centres = particles.boxes[::stride, :2]
        values = np.zeros(len(centres)) if scores is None else np.nan_to_num(scores.values[::stride])
        order = values.argsort(kind="stable")
        colours = _HEAT[(values[order].clip(0, 1) * 255).astype(int)]
        x, y = centres[order].astype(int).T
        height, width = self.image.shape[:2]
        inside = (x >= 0) & (y >= 0) & (x < width - self._pen) & (y < height - self._pen)
        for down, across in np.ndindex(self._pen + 1, self._pen + 1):
            self.image[y[inside] + down, x[inside] + across] = colours[inside]

    def features(self, box: Box, model: Model) -> None:
        """Outline the strongest features."""
        supports = model.supports()
        for x, y, w, h, _ in supports[supports[:, 4].argsort(kind="stable")[-MAX_FEATURES:]].tolist():
            self.outline(Box(box.x + x * box.w, box.y + y * box.h, w * box.w, h * box.h), FEATURE, thin=True)

    def mask(self, box: Box, hidden: Bools) -> None:
        """Tint the cells of the box where the target is hidden."""
        left, top, width, height = box.rounded()
        rows = np.arange(max(top, 0), min(top + height, self.image.shape[0]))
        columns = np.arange(max(left, 0), min(left + width, self.image.shape[1]))
        cells = np.ix_((rows - top) * hidden.shape[0] // height, (columns - left) * hidden.shape[1] // width)
        region = self.image[max(top, 0) :, max(left, 0) :][: len(rows), : len(columns)]
        np.copyto(region, region // 2 + np.array(MASK, np.uint8) // 2, where=hidden[cells][..., None])

    def _caption(self, text: str, left: int, bottom: int, colour: Colour) -> None:
        """Dark text on a coloured label, moved as far as needed to stay in the picture."""
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        size, margin, height = 0.45 * self._scale, round(4 * self._scale), round(18 * self._scale)
        width = cv2.getTextSize(text, _FONT, size, self._pen)[0][0] + 2 * margin
        left = max(min(left, self.image.shape[1] - width), 0)
        top = max(min(bottom, self.image.shape[0]) - height, 0)
        cv2.rectangle(self.image, (left, top, width, height), colour, cv2.FILLED)
        origin = left + margin, top + height - margin - 1
        cv2.putText(self.image, text, origin, _FONT, size, (20, 20, 20), self._pen, cv2.LINE_AA)
