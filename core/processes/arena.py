"""Memory that a run's processes share, so that a big array is copied once however many stages read it.

The mapping is anonymous and inherited by fork: it has no name to leak, and goes with the last process.
Each output port has a few slots. The writer marks a slot as held for each reader that it sends it to, and
a reader clears its own mark when its last array in the slot is collected. No byte has two writers at once,
so there are no locks.
"""

import mmap
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haartrack.values import Bytes

SLOTS = 16
SLOT_BYTES = 1 << 27  # address space only: a page takes memory once it is written
MIN_BYTES = 2048  # a smaller array is cheaper in the message
_ALIGNMENT = 64
_MAP_NORESERVE = 0x4000  # Linux's value; `mmap` names it from Python 3.13


class Arena:
    def __init__(self, ports: int, readers: int) -> None:
        self._memory = mmap.mmap(-1, ports * SLOTS * SLOT_BYTES, mmap.MAP_SHARED | _MAP_NORESERVE)
        self._held = mmap.mmap(-1, ports * SLOTS * readers)
        self._readers = readers
        self._read_only = memoryview(self._memory).toreadonly()
        self.whole: Bytes = np.frombuffer(self._read_only, np.uint8)
        self._address: int = self.whole.ctypes.data

    def free_slot(self, port: int) -> int | None:
        """The first that nobody holds, so that few are ever touched."""
        for slot in range(port * SLOTS, (port + 1) * SLOTS):
            if self._held.find(b"\1", slot * self._readers, (slot + 1) * self._readers) < 0:
                return slot
        return None

    def write(self, slot: int, offset: int, array: NDArray[Any]) -> None:
        np.ndarray(array.shape, array.dtype, self._memory, slot * SLOT_BYTES + offset)[...] = array

    def mark(self, slot: int, reader: int, held: bool) -> None:
        self._held[slot * self._readers + reader] = held

    def forget(self, port: int, reader: int) -> None:
        """Clear the marks of a reader that died."""
        for slot in range(port * SLOTS, (port + 1) * SLOTS):
            self.mark(slot, reader, False)

    def lease(self, slot: int, reader: int) -> Bytes:
        """The slot's bytes, held for as long as any view of them lives."""
        memory = np.frombuffer(self._read_only, np.uint8, SLOT_BYTES, slot * SLOT_BYTES)
        weakref.finalize(memory, self.mark, slot, reader, False)
        return memory

    def locate(self, array: NDArray[Any]) -> int | None:
        """The offset in `whole` of an array that is in the arena already."""
        offset: int = array.ctypes.data - self._address
        return offset if array.flags.c_contiguous and 0 <= offset < len(self.whole) else None


@dataclass(slots=True)
class Filling:
    """Copies one value's big arrays into one slot. What finds no room travels in the message."""

    arena: Arena
    port: int
    slot: int | None = None
    used: int = 0

    def place(self, array: NDArray[Any]) -> int | None:
        if not MIN_BYTES <= array.nbytes <= SLOT_BYTES - self.used:
            return None
        if self.slot is None:
            self.slot = self.arena.free_slot(self.port)
        if self.slot is None:
            return None
        offset = self.used
        self.arena.write(self.slot, offset, array)
        self.used += array.nbytes + -array.nbytes % _ALIGNMENT
        return offset
