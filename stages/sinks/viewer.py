"""The sink that shows the run in a window."""

import threading
import time
from dataclasses import dataclass

from haartrack.stage import Send
from haartrack.stages.sinks.drawing import DrawParams, annotate
from haartrack.stages.sinks.window import Window
from haartrack.values import Frame, Model, Particles, PerTarget, Playback, Scores, Track

TITLE = "haartrack - space: pause, n: next frame, q: quit"
_LONGEST_WAIT = 1.0  # seconds; a gap in a file's clock should not look like a hang


@dataclass(frozen=True)
class ViewerParams(DrawParams):
    pace: bool = True  # play a file at its own rate; false runs flat out


class Viewer:
    """Show each frame with its tracks. The keys steer the whole run, and closing the window ends it."""

    def __init__(self, params: ViewerParams, send: Send | None = None) -> None:
        self._params = params
        self._send = send or (lambda request: None)
        self._window = Window(TITLE, "watch with --web PORT or --record FILE instead")
        self._closed = False
        self._shown: tuple[float, float] | None = None  # the last frame's time on its clock, and on ours
        threading.Thread(target=self._steer, name="viewer keys", daemon=True).start()

    def step(
        self,
        frame: Frame,
        tracks: PerTarget[Track],
        particles: PerTarget[Particles] | None = None,
        scores: PerTarget[Scores] | None = None,
        models: PerTarget[Model] | None = None,
    ) -> None:
        image = annotate(frame, tracks, self._params.layers, particles, scores, models)
        if self._params.pace and not frame.live:
            self._wait_for(frame.time)
        self._window.show(image)

    def close(self) -> None:
        self._closed = True
        self._window.close()

    def _wait_for(self, moment: float) -> None:
        due = now = time.monotonic()
        if self._shown is not None:
            due = max(now, self._shown[1] + min(moment - self._shown[0], _LONGEST_WAIT))
        time.sleep(due - now)
        self._shown = moment, due

    def _steer(self) -> None:
        paused = False
        for event in self._window.events():
            if event.name == "space":
                paused = not paused
                self._send(Playback.PAUSE if paused else Playback.RESUME)
            elif event.name == "n":
                paused = True
                self._send(Playback.STEP)
            elif event.name in ("q", "escape"):
                break
        if not self._closed:
            self._send(Playback.STOP)
