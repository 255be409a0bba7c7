"""The frame source: video files, image sequences, streams and cameras. PyAV loads only when one is read."""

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
