"""What a section of the benchmark yields: rows for its own table, and goals for the final table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from haartrack.errors import HaartrackError

Row: TypeAlias = dict[str, str]
"""A table's cells, by their column headings."""


class UnavailableError(HaartrackError):
    """This machine lacks something that a section needs. The section is skipped, which is not a failure."""


@dataclass(frozen=True)
class Goal:
    """A measurement, and the bound that the project aims to keep it within."""

    what: str
    measured: float | str  # a string says why it could not be measured
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> Row:
        bound = f"≤ {self.at_most:g}" if self.at_least is None else f"≥ {self.at_least:g}"
        cells = {"what": self.what, "goal": bound + self.unit}
        if isinstance(self.measured, str):
            return cells | {"measured": self.measured, "met": "?"}
        short = self.at_least is not None and self.measured < self.at_least
        over = self.at_most is not None and self.measured > self.at_most
        return cells | {
            "measured": figure(self.measured) + self.unit,
            "met": "no" if short or over else "yes",
        }


Measurements: TypeAlias = Iterator[Row | Goal]


def figure(value: float) -> str:
    """Format a number with about three significant digits, and no exponent."""
    size = abs(value)
    return f"{value:.{0 if size >= 100 else 1 if size >= 10 else 2 if size >= 1 else 3}f}"
