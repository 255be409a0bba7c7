"""Memory that a run's processes share, so that a big array is copied once however many stages read it.

The mapping is anonymous and inherited by fork: it has no name to leak, and goes with the last process.
Each output port has a few slots. The writer marks a slot as held for each reader that it sends it to, and
a reader clears its own mark when its last array in the slot is collected. No byte has two writers at once,
so there are no locks.
"""

import mmap
import weakref
from collections.abc import Iterable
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
        self.memory = mmap.mmap(-1, ports * SLOTS * SLOT_BYTES, mmap.MAP_SHARED | _MAP_NORESERVE)
        self.held = mmap.mmap(-1, ports * SLOTS * readers)  # a byte for each slot and reader
        self.readers = readers
        self.read_only = memoryview(self.memory).toreadonly()
        self._whole: Bytes = np.frombuffer(self.read_only, np.uint8)
        self._address: int = self._whole.ctypes.data

    def locate(self, array: NDArray[Any]) -> int | None:
        """The offset of an array that is in the arena already."""
        offset: int = array.ctypes.data - self._address
        return offset if array.flags.c_contiguous and 0 <= offset < len(self._whole) else None

    def unleased(self, offset: int) -> Bytes:
        """For a process that may die and be replaced. The one that sent it the step holds the slots."""
        return self._whole

    def free(self, slot: int, reader: int) -> None:
        self.held[slot * self.readers + reader] = 0


class Writer:
    """Copies the big arrays of one port's value into one slot. What finds no room travels in the message."""

    def __init__(self, arena: Arena, port: int) -> None:
        self.slot: int | None = None  # of the value being written
        self._arena = arena
        self._slots = range(port * SLOTS, (port + 1) * SLOTS)
        self._used = 0

    def place(self, array: NDArray[Any]) -> int | None:
        size, arena = array.nbytes, self._arena
        if not MIN_BYTES <= size <= SLOT_BYTES - self._used:
            return None
        if self.slot is None:
            for slot in self._slots:  # the first that is free, so that few are ever touched
                if arena.held.find(b"\1", slot * arena.readers, (slot + 1) * arena.readers) < 0:
                    self.slot = slot
                    break
            else:
                return None
        offset = self.slot * SLOT_BYTES + self._used
        np.ndarray(array.shape, array.dtype, arena.memory, offset)[...] = array
        self._used += size + -size % _ALIGNMENT
        return offset

    def lend(self, readers: Iterable[int]) -> int | None:
        """End a value, and mark its slot as held by those that it is about to be sent to."""
        slot, self.slot, self._used = self.slot, None, 0
        if slot is not None:
            for reader in readers:
                self._arena.held[slot * self._arena.readers + reader] = 1
        return slot


class Reader:
    def __init__(self, arena: Arena, number: int) -> None:
        self._arena = arena
        self._number = number
        self._leases: dict[int, weakref.ref[Bytes]] = {}

    def lease(self, offset: int) -> Bytes:
        """The arena's bytes. The slot at `offset` stays held for as long as any view of them lives."""
        arena, slot = self._arena, offset // SLOT_BYTES
        memory = self._leases[slot]() if slot in self._leases else None
        if memory is None:
            memory = np.frombuffer(arena.read_only, np.uint8)
            self._leases[slot] = weakref.ref(memory, lambda _: arena.free(slot, self._number))
        return memory
