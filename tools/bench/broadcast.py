"""A simulated camera, for the `live` section and for tests."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av


class Broadcast:
    """Sends a clip's packets in real time, in an endless loop. The clip must have no B-frames."""

    def __init__(self, clip: Path) -> None:
        self.sent: list[float] = []  # when each frame left, by time.monotonic
        self.stopped = threading.Event()
        self._clip = clip

    def send(self, target: Any, format: str, **options: str) -> None:
        """Send to a URL or an open file until stopped, or until the other end has gone."""
        options = {"flush_packets": "1", **options}
        with (
            suppress(av.FFmpegError, OSError),
            av.open(self._clip) as clip,
            av.open(target, "w", format, container_options=options) as out,
        ):
            source = clip.streams.video[0]
            stream, period = out.add_stream_from_template(source), Fraction(1) / (source.guessed_rate or 25)
            # Otherwise FLV's header may state the clip's tick rate, such as 1000 frames a second. A reader
            # would believe that, and probe 200 frames to cover 0.2 s.
            stream.codec_context.framerate = 1 / period
            payloads = [(bytes(packet), packet.is_keyframe) for packet in clip.demux(source) if packet.size]
            out.start_encoding()
            began = time.monotonic()
            # A real camera's timestamps do not restart from 0 with each connection.
            clock = round(began % 3600 / period)
            for tick, (payload, is_keyframe) in enumerate(itertools.cycle(payloads)):
                if self.stopped.wait(began + float(tick * period) - time.monotonic()):
                    return
                packet: av.Packet[Any] = av.Packet(payload)
                packet.stream, packet.time_base, packet.is_keyframe = stream, period, is_keyframe
                packet.pts = packet.dts = clock + tick
                self.sent.append(time.monotonic())
                out.mux(packet)

    @contextmanager
    def running(self, target: Any, format: str, **options: str) -> Iterator[None]:
        """Send from a thread while the context is open."""
        self.stopped.clear()
        thread = threading.Thread(target=self.send, args=(target, format), kwargs=options, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stopped.set()
            thread.join()
