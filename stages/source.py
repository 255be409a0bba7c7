"""The frame source."""

from dataclasses import dataclass
from pathlib import Path

from haartrack.errors import InputError
from haartrack.values import Box, Command, Frame


@dataclass(frozen=True)
class SourceParams:
    path: Path | None = None
    boxes: tuple[Box, ...] = ()  # the targets in the first frame


class VideoSource:
    """Decode a video file."""

    def __init__(self, params: SourceParams) -> None:
        import av

        if params.path is None:
            raise InputError("no video was given")
        self._container = av.open(str(params.path))
        self._frames = enumerate(self._container.decode(video=0))
        self._commands = tuple(Command(box) for box in params.boxes)

    def step(self) -> Frame | None:
        for index, frame in self._frames:
            commands, self._commands = self._commands, ()
            return Frame(frame.to_ndarray(format="bgr24"), index, frame.time, commands)
        return None

    def close(self) -> None:
        self._container.close()
