"""Memory that a run's processes share, so that a big array is written once however many stages read it.

The mapping is anonymous and inherited by fork: it has no name to leak, and goes with the last process.
Each output port has a few slots. The writer marks a slot as held for each reader that it sends it to, and
a reader clears its own mark when its last array in the slot is collected. No byte has two writers at once,
so no lock is shared.
"""

import math
import mmap
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haartrack import system
from haartrack.stage import private_bytes
from haartrack.values import Bytes

SLOTS = 16
SLOT_BYTES = 1 << 27  # address space only: a page takes memory once it is written
MIN_BYTES = 2048  # a smaller array is cheaper in the message
_ALIGNMENT = 64


class SharedMemory:
    def __init__(self, ports: int, readers: int) -> None:
        self.buffer = system.reserve_shared_memory(ports * SLOTS * SLOT_BYTES)
        self.held = mmap.mmap(-1, ports * SLOTS * readers)  # a byte for each slot and reader
        self.readers = readers
        self.read_only = memoryview(self.buffer).toreadonly()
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
    """Puts the big arrays of one port's value into one slot. What finds no room travels in the message."""

    def __init__(self, shm: SharedMemory, port: int) -> None:
        self.slot: int | None = None  # of the value being written
        self._shm = shm
        self._slots = range(port * SLOTS, (port + 1) * SLOTS)
        self._used = 0
        self._choosing = threading.Lock()
        self._allocated: set[int] = set()  # the slots of those that this process still has
        self._unsent: dict[int, int] = {}  # by the array's id

    def allocate(self, shape: tuple[int, ...]) -> Bytes:
        """An array to fill, on any thread. It is not copied if it is the first big one of a value."""
        with self._choosing:
            fits = MIN_BYTES <= math.prod(shape) <= SLOT_BYTES and len(self._allocated) < SLOTS // 2
            if not fits or (slot := self._free_slot()) is None:
                return private_bytes(shape)
            array: Bytes = np.ndarray(shape, np.uint8, self._shm.buffer, slot * SLOT_BYTES)
            self._allocated.add(slot)
        self._unsent[id(array)] = slot
        weakref.finalize(array, self._forget, id(array), slot)
        return array

    def place(self, array: NDArray[Any]) -> int | None:
        size, own_slot = array.nbytes, None
        if not MIN_BYTES <= size <= SLOT_BYTES - self._used:
            return None
        if self.slot is None:
            # Sent again it is copied, or a reader that finished with the first sending would free the second.
            own_slot = self._unsent.pop(id(array), None)
            with self._choosing:
                self.slot = self._free_slot() if own_slot is None else own_slot
            if self.slot is None:
                return None
        offset = self.slot * SLOT_BYTES + self._used
        if own_slot is None:
            np.ndarray(array.shape, array.dtype, self._shm.buffer, offset)[...] = array
        self._used += size + -size % _ALIGNMENT
        return offset

    def mark_sent(self, readers: Iterable[int]) -> int | None:
        """End a value, and mark its slot as held by those that it is about to be sent to."""
        if (slot := self.slot) is not None:
            with self._choosing:
                for reader in readers:
                    self._shm.held[slot * self._shm.readers + reader] = 1
                self.slot, self._used = None, 0
        return slot

    def _free_slot(self) -> int | None:
        """The first slot that is free, so that few are ever touched."""
        held, readers = self._shm.held, self._shm.readers
        for slot in self._slots:
            in_use_here = slot == self.slot or slot in self._allocated
            if not in_use_here and held.find(b"\1", slot * readers, (slot + 1) * readers) < 0:
                return slot
        return None

    def _forget(self, array_id: int, slot: int) -> None:
        self._unsent.pop(array_id, None)
        self._allocated.remove(slot)


class Reader:
    def __init__(self, shm: SharedMemory, number: int) -> None:
        self._shm = shm
        self._number = number
        self._leases: dict[int, weakref.ref[Bytes]] = {}

    def lease(self, offset: int) -> Bytes:
        """The arena's bytes. The slot at `offset` stays held for as long as any view of them lives."""
        shm, slot = self._shm, offset // SLOT_BYTES
        memory = self._leases[slot]() if slot in self._leases else None
        if memory is None:
            memory = np.frombuffer(shm.read_only, np.uint8)
            self._leases[slot] = weakref.ref(memory, lambda _: shm.free(slot, self._number))
        return memory
