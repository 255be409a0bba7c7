"""What a section of the benchmark yields: rows of its own table, and goals for the closing one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

Row: TypeAlias = dict[str, str]
"""Cells by their headings."""


@dataclass(frozen=True)
class Goal:
    what: str
    measured: float | str  # or the reason why it was not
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


Findings: TypeAlias = Iterator[Row | Goal]


def figure(value: float) -> str:
    """About three digits, and never an exponent."""
    size = abs(value)
    return f"{value:.{0 if size >= 100 else 1 if size >= 10 else 2 if size >= 1 else 3}f}"
