"""Success, precision and reliability plots."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from haartrack.tools.evaluation.metrics import DISTANCE_THRESHOLDS, OVERLAP_THRESHOLDS, reliability
from haartrack.tools.evaluation.running import Results


def write_plots(results: Sequence[Results], folder: Path) -> None:
    """Write success.png, precision.png and reliability.png. A tracker has one colour in all three."""
    success = _axes("Success [auc]", "Overlap threshold", "Share of frames with more overlap", 1)
    precision = _axes(
        "Precision [p20]", "Distance threshold (px)", "Share of frames with the centre nearer", 50
    )
    calibration = _axes("Reliability [mean gap]", "Score", "Share of frames with overlap of half or more", 1)
    calibration.plot((0, 1), (0, 1), ":", color="grey", label="perfectly calibrated")
    for number, result in enumerate(results):
        runs = result.runs
        # Matplotlib hides a label that starts with _, and reads $ as the start of a formula.
        name = " " + result.name.replace("$", r"\$")
        style: dict[str, Any] = {"color": f"C{number}", "linestyle": ("-", "--")[number // 10 % 2]}
        curve = np.mean([run.success for run in runs], axis=0)
        success.plot(OVERLAP_THRESHOLDS, curve, label=f"{name} [{curve.mean():.3f}]", **style)
        curve = np.mean([run.precision for run in runs], axis=0)
        precision.plot(DISTANCE_THRESHOLDS, curve, label=f"{name} [{curve[20]:.3f}]", **style)
        if bins := reliability(runs):
            calibration.plot(bins.score, bins.share, label=f"{name} [{bins.error:.3f}]", **style)
            sizes = 8 + 300 * bins.frames / bins.frames.sum()
            calibration.scatter(bins.score, bins.share, sizes, color=style["color"], clip_on=False)
    for name, axes in {"success": success, "precision": precision, "reliability": calibration}.items():
        axes.legend(frameon=False)
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(folder / f"{name}.png", dpi=130)


def _axes(title: str, x_label: str, y_label: str, x_max: float) -> Axes:
    axes = Figure(figsize=(5.5, 4.5), layout="constrained").add_subplot()
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(0, x_max), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    return axes
