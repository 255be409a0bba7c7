"""The result of an experiment, and the plotting helpers that the experiments share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from haartrack.io.files import writing
from haartrack.values import Box, Bytes

VERSION = 1
Table = Sequence[Sequence[str]]


class Result(NamedTuple):
    """One figure, with its data."""

    name: str
    figure: Figure
    numbers: dict[str, Any]  # all that is plotted
    table: Table = ()  # a summary to print

    def write(self, folder: Path) -> Path:
        picture = folder / f"{self.name}.png"
        numbers = msgspec.json.encode({"version": VERSION, **self.numbers}, enc_hook=lambda it: it.tolist())
        with writing(picture):
            self.figure.savefig(picture, dpi=100)
        with writing(folder / f"{self.name}.json"):
            (folder / f"{self.name}.json").write_bytes(numbers + b"\n")
        return picture


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def chart(figure: FigureBase, x_label: str, y_label: str, place: tuple[int, int, int] = (1, 1, 1)) -> Axes:
    axes = figure.add_subplot(*place, xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def picture(axes: Axes, image: Any, title: str = "") -> None:
    """Show a grey or BGR image, with pixel (0, 0) covering the square from (0, 0) to (1, 1)."""
    height, width = image.shape[:2]
    shown = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    axes.imshow(shown, cmap="gray", vmin=0, vmax=255, extent=(0, width, height, 0))
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=9)


def close_up(axes: Axes, box: Box, zoom: float) -> None:
    """Crop the axes to a square around the box, `zoom` times its longer side."""
    (x, y), half = box.centre, zoom * max(box.w, box.h) / 2
    axes.set(xlim=(x - half, x + half), ylim=(y + half, y - half), facecolor="black")


def grey(image: Bytes) -> Bytes:
    """The image in grey, as both methods see it. It stays BGR so that colours can be drawn on it."""
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR))
