"""Shared memory, so that a big array is written once however many stages read it.

The mapping is anonymous and inherited by fork, so it cannot leak: it is freed with the last process. Each
output port has a few slots. The writer sets a "held" flag for each reader that it sends a slot to, and a
reader clears its flag when its last array in the slot is garbage collected. No byte has two writers at once,
so processes need no lock.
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
from haartrack.stage import allocate_unshared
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
        """The offset of an array that is already in shared memory, or None."""
        offset: int = array.ctypes.data - self._address
        return offset if array.flags.c_contiguous and 0 <= offset < len(self._whole) else None

    def unleased(self, offset: int) -> Bytes:
        """The memory without a lease, for a process that may be restarted. Its sender frees the slots."""
        return self._whole

    def free(self, slot: int, reader: int) -> None:
        self.held[slot * self.readers + reader] = 0


class Writer:
    """Copies the big arrays of each value of one port into a slot. Those that do not fit are sent inline."""

    def __init__(self, shm: SharedMemory, port: int) -> None:
        self.slot: int | None = None  # of the value being written
        self._shm = shm
        self._slots = range(port * SLOTS, (port + 1) * SLOTS)
        self._used = 0
        self._choosing = threading.Lock()
        self._allocated: set[int] = set()  # the slots of arrays from `allocate` that are still alive
        self._unsent: dict[int, int] = {}  # the slot of each such array that is yet to be sent, by its `id`

    def allocate(self, shape: tuple[int, ...]) -> Bytes:
        """From any thread: an array that is sent without a copy if it is a value's first big one."""
        with self._choosing:
            fits = MIN_BYTES <= math.prod(shape) <= SLOT_BYTES and len(self._allocated) < SLOTS // 2
            if not fits or (slot := self._free_slot()) is None:
                return allocate_unshared(shape)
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
            # An array from `allocate` is sent in its own slot only once. If it is sent again, it is copied.
            # Otherwise both sends would share one flag, which a reader clears when it is done with the first.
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
        """Finish the current value: mark its slot as held by these readers, and return the slot."""
        if (slot := self.slot) is not None:
            with self._choosing:
                for reader in readers:
                    self._shm.held[slot * self._shm.readers + reader] = 1
                self.slot, self._used = None, 0
        return slot

    def _free_slot(self) -> int | None:
        """The lowest free slot, so that few pages are ever touched."""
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
        """A view of the memory. The slot at `offset` stays held while any array made from it lives."""
        shm, slot = self._shm, offset // SLOT_BYTES
        memory = self._leases[slot]() if slot in self._leases else None
        if memory is None:
            memory = np.frombuffer(shm.read_only, np.uint8)
            self._leases[slot] = weakref.ref(memory, lambda _: shm.free(slot, self._number))
        return memory
