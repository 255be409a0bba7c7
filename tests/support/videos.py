"""Clips whose every frame shows its own number, so that a test can tell exactly which one it was given."""

from fractions import Fraction

import av
import numpy as np

from support.toys import GRAPH, square_at

SIZE = (160, 96)
BITS = 10
_QUIET = {
    "libx265": {"x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
}


def picture(number, size=SIZE):
    """The toy pipeline's white square on dark blue, above the number in binary."""
    image = np.full((size[1], size[0], 3), (60, 20, 20), np.uint8)
    x, y, w, h = square_at(number).rounded()
    image[y : y + h, x : x + w] = 255
    for bit in range(BITS):
        image[80:96, 16 * bit : 16 * bit + 16] = 230 * (number >> bit & 1)
    return image


def number_in(image):
    return sum(int(image[88, 16 * bit + 8].mean() > 115) << bit for bit in range(BITS))


def write_video(
    path,
    count=12,
    codec="libx264",
    *,
    images=None,
    stamps=None,
    pixels="yuv420p",
    turn=None,
    opening=None,
    **options,
):
    """`stamps` are in milliseconds, by default 40 apart. `turn` is (degrees anticlockwise, mirror)."""
    images = [picture(number) for number in range(count)] if images is None else images
    with av.open(f"file:{path}", "w", **(opening or {})) as container:
        stream = container.add_stream(codec, 25, _QUIET.get(codec, {}) | options)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if stamps:
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else "gray16le")
            frame.pts = stamps[number] if stamps else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def toy_graph(folder):
    """The toy pipeline behind the real source."""
    path = folder / "toy_video.toml"
    path.write_text(f"extends = '{GRAPH}'\nstages.source.class = 'haartrack.stages.source.VideoSource'\n")
    return path
