"""A TraX server, which is how the VOT toolkit talks to a tracker."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import trax

from haartrack.api.tracker import MultiTracker
from haartrack.errors import HaartrackError, InputError, suggest
from haartrack.io.pixels import Pixels
from haartrack.stages.source import read_image
from haartrack.values import Box, Command, State, Track

CHANNELS = (trax.ImageChannel.COLOR, trax.ImageChannel.IR, trax.ImageChannel.DEPTH)
_EMPTY = Box(0, 0, 0, 0)
_ABSENT = Track(None, 0.0, State.LOST)


def serve(make_tracker: Callable[[], MultiTracker], channel: str = trax.ImageChannel.COLOR) -> None:
    """Answer until the client quits. Each `initialize` starts afresh; any request may add objects.

    In TraX the tracker names its channels before it has seen a sequence, and the client must supply every one
    of them. So the channel has to be chosen here.
    """
    if channel not in CHANNELS:
        raise InputError(f"TraX has no channel {channel!r}; {suggest(channel, CHANNELS)}")
    sequence = _Sequence(make_tracker())
    try:
        server = trax.Server(
            [trax.Region.RECTANGLE], [trax.Image.PATH], [channel], tracker_name="haartrack", multiobject=True
        )
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            if request.type == trax.TraxStatus.INITIALIZE:
                sequence.tracker.close()
                sequence = _Sequence(make_tracker())
            try:
                boxes = [_box(region) for region, _ in request.objects or ()]
                tracks = sequence.step(Path(request.image[channel].path()), boxes)
            except HaartrackError as error:
                server.quit(reason=str(error))
                raise
            server.status([_status(track) for track in tracks])
    except trax.TraxException as error:
        raise HaartrackError(f"TraX: {error}") from None
    finally:
        sequence.tracker.close()


class _Sequence:
    """The objects since the last `initialize`. TraX knows them only by their order."""

    def __init__(self, tracker: MultiTracker) -> None:
        self.tracker = tracker
        self._pixels = Pixels()  # shared, so that a 16-bit temperature or depth stays the same grey
        self._targets: list[int | None] = []  # None for an object whose box could not be followed

    def step(self, picture: Path, boxes: list[Box]) -> list[Track]:
        image = read_image(picture, self._pixels)
        tracks, added = self.tracker.update_skipping_refused(image, map(Command, boxes))
        self._targets += added
        return [_ABSENT if target is None else tracks[target] for target in self._targets]


def _box(region: Any) -> Box:
    """The client turns polygons and masks into rectangles. A "special" region has no position."""
    return Box(*region.bounds()) if region.type == trax.Region.RECTANGLE else _EMPTY


def _status(track: Track) -> tuple[Any, dict[str, float]]:
    """An empty rectangle says that the target is not there. The confidence belongs to the object."""
    return trax.Rectangle.create(*track.box or _EMPTY), {"confidence": track.score}
