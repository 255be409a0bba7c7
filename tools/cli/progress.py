"""Tell the user how a run goes, and how it went. All of it goes to stderr: stdout is for data."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path

_REDRAWS = 5  # a second


def say(text: str) -> None:
    print(text, file=sys.stderr)


class _Bar:
    def __init__(self) -> None:
        from rich.console import Console  # slow imports, needed only on a terminal
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        self._progress = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("", total=None)

    def show(self, done: int, total: int | None, text: str) -> None:
        self._progress.update(self._task, total=total, completed=done, description=text)
        self._progress.start()  # only now: it takes over stderr, which the stages' processes must not inherit
        self._progress.refresh()

    def close(self) -> None:
        self._progress.stop()


class FrameCounter:
    """Counts a run's frames, with a progress bar if one is wanted and stderr is a terminal."""

    def __init__(self, bar: bool) -> None:
        self.frames = 0
        self.lost = 0  # frames in which any target was lost
        self._lost_in_preview: int | None = None  # targets; None unless the run is paused on a preview
        self._first = self._last = self._updated = 0.0
        self._bar = _Bar() if bar and sys.stderr.isatty() else None

    def close(self) -> None:
        if self._lost_in_preview is not None and self.frames:
            self._count(None, self._lost_in_preview)
        if self._bar:
            self._bar.close()

    def count(self, total: int | None, lost: int, preview: bool, revised: bool) -> None:
        """A previewed frame is counted when the run goes on, unless its revision takes its place."""
        previewed, self._lost_in_preview = self._lost_in_preview, lost if preview else None
        if previewed is not None and not revised:
            self._count(total, previewed)
        if not preview:
            self._count(total, lost)

    def _count(self, total: int | None, lost: int) -> None:
        self._last = time.perf_counter()
        self._first = self._first or self._last
        self.frames += 1
        self.lost += lost > 0
        if self._bar and self._last - self._updated > 1 / _REDRAWS:
            self._updated = self._last
            self._bar.show(self.frames, total, self._figures(total))

    def summary(self, files: Iterable[Path], interrupted: bool) -> str:
        lines = [f"{'Interrupted after' if interrupted else 'Tracked'} {self._figures()}."]
        return "\n".join([*lines, *(f"Wrote {path}" for path in files)])

    def _figures(self, total: int | None = None) -> str:
        frames = f"{self.frames} of {total}" if total else str(self.frames)
        noun = "frame" if frames == "1" else "frames"
        seconds = self._last - self._first  # from the first frame on, so start-up does not count
        rate = f" at {(self.frames - 1) / seconds:.1f} fps" if seconds else ""
        return f"{frames} {noun}{rate}, {self.lost} with a target lost"
