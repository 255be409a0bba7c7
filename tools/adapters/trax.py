"""A TraX server, which is how the VOT toolkit talks to a tracker."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import trax

from haartrack.errors import HaartrackError
from haartrack.stages.source import read_image
from haartrack.tracker import MultiTracker
from haartrack.values import Track


def serve(make_tracker: Callable[[], MultiTracker]) -> None:
    """Answer until the client quits. Each `initialize` starts afresh; any request may add objects."""
    tracker = make_tracker()
    try:
        server = trax.Server(
            [trax.Region.RECTANGLE], [trax.Image.PATH], tracker_name="haartrack", multiobject=True
        )
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            if request.type == trax.TraxStatus.INITIALIZE:
                tracker = make_tracker()
            try:
                image = read_image(Path(request.image[trax.ImageChannel.COLOR].path()))
                tracks = tracker.update(image, add=[region.bounds() for region, _ in request.objects or ()])
            except HaartrackError as error:
                server.quit(reason=str(error))
                raise
            server.status([_status(tracks[target]) for target in sorted(tracks)])
    except trax.TraxException as error:
        raise HaartrackError(f"TraX: {error}") from None


def _status(track: Track) -> tuple[Any, dict[str, float]]:
    """An empty rectangle says that the target is not there. The confidence belongs to the object."""
    return trax.Rectangle.create(*track.box or (0, 0, 0, 0)), {"confidence": track.score}
