"""The frame source. PyAV is imported only when a video is read.

`stage` has the stage and `params` its parameters. The stage reads on a thread (`prefetch`). `addresses`
distinguishes files from streams and hides passwords, and `span` selects the frames from `start` to `end`.

`files` reads a video (`decoding`, `skipping`, `converting`) or images (`images`, `stacks`, `animations`).
`network` reads URLs, cameras and pipes. `boxes` turns the first boxes and box files into commands.
"""

from haartrack.stages.source.addresses import locate, redact
from haartrack.stages.source.files import read_frames
from haartrack.stages.source.images import list_images, read_image
from haartrack.stages.source.params import SourceParams
from haartrack.stages.source.stage import VideoSource, first_frame

__all__ = [
    "SourceParams",
    "VideoSource",
    "first_frame",
    "list_images",
    "locate",
    "read_frames",
    "read_image",
    "redact",
]
