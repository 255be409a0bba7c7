"""Distinguish a camera from a download when an HTTP response states no length.

The headers do not show which it is, since both may be chunked and both may end by hanging up. But a
camera cannot keep sending faster than real time, and it never sends the same frames twice.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from queue import SimpleQueue
from typing import Self

from haartrack.errors import InputError
from haartrack.stages.source.decoding import Packet, Video

WINDOW = 0.3  # seconds over which the pace is measured
SILENCE = 2.0  # seconds without a packet, after which a stream counts as live
LONGEST_BACKLOG = 20.0  # seconds of video that a live server may send at once to a new client

_FAST = 1.5  # a stream that arrives this much faster than real time does not count as live yet
_FASTEST_CAMERA = 240  # frames a second; assumed for a format without timestamps
_MOST_BYTES = 64 << 20  # to hold while measuring
_OPENING = 64  # packets by which a replay is recognised


class Arrivals(AbstractContextManager["Arrivals"]):
    """One connection's packets. A thread reads the first ones, so decoding does not affect their pace."""

    def __init__(self, video: Video) -> None:
        self.last = 0.0  # when the packet that was last handed out had arrived, by time.perf_counter
        self.is_whole = False  # the response ended while its pace was being measured
        self._video = video
        self._unread = video.packets()
        self._early: SimpleQueue[tuple[float, Packet] | None] = SimpleQueue()
        self._opening: list[tuple[int | None, int]] = []  # timestamps, and hashes of the contents
        self._progress = time.perf_counter(), 0.0  # the newest arrival, and the seconds of video up to it
        self._failure: InputError | None = None
        self._enough = threading.Event()
        self._thread = threading.Thread(target=self._read_ahead, name="haartrack-arrivals", daemon=True)

    def __exit__(self, *_: object) -> None:
        self._enough.set()
        if self._thread.is_alive():  # a video must not be closed during a read
            self._thread.join()

    def outruns_its_clock(self) -> bool:
        """Whether it keeps arriving faster than real time, until it ends or passes `LONGEST_BACKLOG`."""
        since, seen = self._progress
        self._thread.start()
        try:
            while not self._enough.wait(WINDOW / 2):
                arrival, seconds = self._progress
                if time.perf_counter() - arrival > SILENCE:
                    return False
                if arrival - since >= WINDOW:
                    if seconds - seen < _FAST * (arrival - since):
                        return False
                    since, seen = arrival, seconds
            return self._failure is None
        finally:
            self._enough.set()

    def replays(self, earlier: Self) -> bool:
        """Whether both began with the same packets. One picture over and over may be a camera's test card."""
        pairs = list(zip(self._opening, earlier._opening, strict=False))
        return all(ours == theirs for ours, theirs in pairs) and len({ours[1] for ours, _ in pairs}) > 1

    def packets(self) -> Iterator[Packet]:
        if self._thread.ident is not None:
            for self.last, packet in iter(self._early.get, None):  # noqa: B020
                yield packet
        if self._failure is not None:
            raise self._failure
        for packet in self._unread:
            self.last = time.perf_counter()
            yield packet

    def _read_ahead(self) -> None:
        began, seconds = self._progress
        size, newest = 0, -math.inf
        try:
            for packet in self._unread:
                now, size = time.perf_counter(), size + packet.size
                if self._video.has_clock and packet.pts is not None:
                    stamp = float(packet.pts * packet.time_base)
                    seconds += max(min(stamp - newest, 1), 0) if newest > -math.inf else 0  # clocks jump
                    newest = max(newest, stamp)
                else:
                    seconds += 1 / _FASTEST_CAMERA
                if len(self._opening) < _OPENING:
                    self._opening.append((packet.pts, hash(bytes(packet))))
                self._progress = now, seconds
                self._early.put((now, packet))
                if self._enough.is_set() or size > _MOST_BYTES or seconds - (now - began) > LONGEST_BACKLOG:
                    return
            self.is_whole = True
        except InputError as error:
            self._failure = error
        finally:
            self._early.put(None)
            self._enough.set()
