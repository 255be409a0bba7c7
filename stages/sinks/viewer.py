"""The sink that shows the run in a window."""

import threading
from dataclasses import dataclass

from haartrack.runtime.pacing import Pacer
from haartrack.stage import Send
from haartrack.stages.sinks.drawing import DrawParams, annotate
from haartrack.stages.sinks.window import Window
from haartrack.values import Frame, Model, Particles, PerTarget, Playback, Scores, Track

TITLE = "haartrack - space: pause, n: next frame, q: quit"


@dataclass(frozen=True)
class ViewerParams(DrawParams):
    pace: bool = True  # play a file at its own rate; false runs as fast as possible


class Viewer:
    """Show each frame with its tracks. The keys steer the whole run, and closing the window ends it."""

    def __init__(self, params: ViewerParams, send: Send | None = None) -> None:
        self._params = params
        self._send = send or (lambda request: None)
        self._window = Window(TITLE, "watch with --web PORT or --record FILE instead")
        self._closed = False
        self._pacer = Pacer()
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
            self._pacer.advance(frame.time)
            self._pacer.wait()
        self._window.show(image)

    def close(self) -> None:
        self._closed = True
        self._window.close()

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
