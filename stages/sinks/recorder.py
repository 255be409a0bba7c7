"""The sink that writes the video with the tracks drawn on it."""

from dataclasses import dataclass
from pathlib import Path

from haartrack.io.files import check_writable, writing
from haartrack.stages.sinks.drawing import DrawParams, annotate
from haartrack.stages.sinks.encoder import Encoder, container_for
from haartrack.values import Frame, Model, Particles, PerTarget, Scores, Track


@dataclass(frozen=True)
class RecorderParams(DrawParams):
    path: Path  # .mp4, .mov or .mkv

    def __post_init__(self) -> None:
        super().__post_init__()
        container_for(self.path)


class Recorder:
    """Record H.264 with the source's timing. The file is first touched at the first step."""

    def __init__(self, params: RecorderParams) -> None:
        check_writable(params.path)
        self._path, self._layers = params.path, params.layers
        self._encoder: Encoder | None = None

    def step(
        self,
        frame: Frame,
        tracks: PerTarget[Track],
        particles: PerTarget[Particles] | None = None,
        scores: PerTarget[Scores] | None = None,
        models: PerTarget[Model] | None = None,
    ) -> None:
        if frame.preview:
            return
        image = annotate(frame, tracks, self._layers, particles, scores, models)
        with writing(self._path):
            self._encoder = self._encoder or Encoder(self._path, frame.size)
            self._encoder.write(image, frame.time)

    def close(self) -> None:
        if self._encoder is not None:
            with writing(self._path):
                self._encoder.close()
