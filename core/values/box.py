"""Boxes in frame pixels."""

from typing import NamedTuple, Self


class Box(NamedTuple):
    """An upright rectangle. Pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, cx: float, cy: float, w: float, h: float) -> Self:
        return cls(float(cx - w / 2), float(cy - h / 2), float(w), float(h))

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def area(self) -> float:
        return self.w * self.h

    def within(self, other: "Box") -> "Box":
        """The part that lies in the other box. It has no area if they do not meet."""
        (x, y, w, h), (left, top, width, height) = self, other
        right, bottom = min(x + w, left + width), min(y + h, top + height)
        left, top = max(x, left), max(y, top)
        return Box(left, top, max(right - left, 0.0), max(bottom - top, 0.0))

    def shared_area(self, other: "Box") -> float:
        return self.within(other).area

    def mostly_shares(self, other: "Box") -> bool:
        """Whether over half of the smaller box lies in the larger."""
        return self.shared_area(other) > min(self.area, other.area) / 2

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        if not -self.w < self.x - other.x < other.w or not -self.h < self.y - other.y < other.h:
            return 0.0  # as for most pairs
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared)

    def rounded(self) -> tuple[int, int, int, int]:
        """Whole pixels. Rounding the edges, not the sides, keeps each within half a pixel."""
        left, top = round(self.x), round(self.y)
        return left, top, max(round(self.x + self.w) - left, 1), max(round(self.y + self.h) - top, 1)

    def __str__(self) -> str:
        return ",".join(f"{number:g}" for number in self)
