"""The codec and the message decoder: what goes in comes out, and anything else is a `WireError`."""

import os
import random
import struct
import sys
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from haartrack.errors import GraphError, InputError, StageError
from haartrack.processes.wire import messages
from haartrack.processes.wire.codec import (
    MAX_ITEMS,
    WireError,
    convert,
    edge_decoder,
    edge_encoder,
    pack,
    unpack,
)
from haartrack.processes.wire.messages import decode, encode
from haartrack.processes.wire.shared_memory import MIN_BYTES, SLOT_BYTES, SLOTS, Reader, SharedMemory, Writer
from haartrack.stage import allocate_unshared
from haartrack.values import Box, Command, Frame, Particles, PerTarget, Playback, State, Track

linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is shared only on Linux")

TRACK = Track(Box(0.1, 2.0, 3.0, 4.0), 0.3, State.OCCLUDED, np.eye(2, dtype=bool), (Box(1.0, 1.0, 2.0, 2.0),))
PARTICLES = Particles(np.ones((3, 4), np.float32), np.zeros(3, np.int32))
SAMPLES = [
    messages.Hello("attic:12", "0.1.0", "attic"),
    messages.Welcome(
        "door", 7, [messages.Assignment([messages.StageSpec("a", "b.C", {"n": 1}, {"p": "x.y"})], {})]
    ),
    messages.Ask(Command(Box(1.0, 2.0, 3.0, 4.0), 5, "cat")),
    messages.Ask(Playback.PAUSE),
    messages.Subscribe(["source.frame"], 4),
    messages.Failure(["InputError"], "no", job=3),
    messages.Job(3, {"p": {0: PARTICLES}}),
    messages.Update(1, 2, 0.5, 0, {0: "cat"}, {0: TRACK}, {}),
]

dtypes = st.sampled_from(["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"])
any_array = arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0))
plain = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary()
    | any_array,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text() | st.integers(0, 3), inner, max_size=3)
    ),
    max_leaves=6,
)


def read(data):
    """All that a worker does with bytes before a stage sees them."""
    message = decode(data)
    if isinstance(message, messages.Job):
        convert(message.values.get("p"), PerTarget[Particles])


@given(any_array, st.booleans())
def test_an_array_comes_back_bit_for_bit_and_read_only(array, transposed):
    array = array.T if transposed else array
    back = unpack(pack(array))
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.aligned and not back.flags.writeable


def test_values_come_back_as_their_declared_types():
    frame = Frame(np.zeros((2, 2, 3), np.uint8), 3, 0.1, (Command(None, 2),), labels={2: "é"})
    for value, annotation in ((frame, Frame), ({4: TRACK}, PerTarget[Track])):
        assert repr(convert(unpack(pack(value)), annotation)) == repr(value)
        assert repr(edge_decoder(annotation, None)(edge_encoder()(value))) == repr(value)


@pytest.mark.parametrize("message", SAMPLES, ids=lambda message: type(message).__name__)
def test_a_message_comes_back(message):
    assert encode(back := decode(encode(message))) == encode(message)
    assert type(back) is type(message)


def test_a_message_may_be_defined_anywhere_but_not_under_a_taken_name():
    class Latecomer(messages.Message):
        number: int

    assert decode(encode(Latecomer(3))) == Latecomer(3)
    with pytest.raises(TypeError, match="already a message of type 'beat'"):

        class Beat(messages.Message):
            pass


def array_of(code, shape, data=b"", extension=1):
    head = struct.pack("<3sB7I", code, len(shape), *shape, *[0] * (7 - len(shape)))
    return msgpack.packb(msgpack.ExtType(extension, head + data))


@pytest.mark.parametrize(
    "data",
    [
        array_of(b"O", [1], bytes(8)),  # pointers
        array_of(b"f4", [3], bytes(8)),  # fewer bytes than its shape
        array_of(b"f4", [2**32 - 1, 0]),  # billions of rows for nothing
        array_of(b"f4", [1], bytes(8), extension=2),  # a place in shared memory
        b"\xdd\x7f\xff\xff\xff",  # a list of two billion
        b"\x91" * 100_000,
        b"\xdd\x7f\xff\xff\xff" * 500,  # the same, nested
        msgpack.packb({"a": [[0] * (MAX_ITEMS + 1)]}),
    ],
    ids=lambda data: data[:8].hex(),
)
def test_dangerous_bytes_are_refused(data):
    with pytest.raises(WireError):
        unpack(data)


def test_an_array_in_place_of_a_map_is_refused():
    with pytest.raises(WireError):
        convert(unpack(pack(np.zeros(2))), PerTarget[Track])


def test_a_file_name_that_is_not_utf8_comes_back():
    name = os.fsdecode(b"caf\xe9.mp4")
    spec = messages.StageSpec("out", "b.C", {"path": Path(name), "title": name}, {})
    back = decode(encode(messages.Welcome("door", 7, [messages.Assignment([spec], {})])))
    assert back.assignments[0].recipes[0].params == {"path": name, "title": name}


def test_an_independent_reader_sees_the_documented_fields():
    update = msgpack.unpackb(encode(SAMPLES[-1]), strict_map_key=False)
    assert (update["version"], update["type"], update["labels"]) == (1, "update", {0: "cat"})
    track = update["tracks"][0]
    assert (track["box"], track["state"], track["mask"].code) == ([0.1, 2.0, 3.0, 4.0], "occluded", 1)


def test_a_wrong_dtype_is_refused():
    wrong = Particles(PARTICLES.boxes, np.zeros(3, np.int64))
    with pytest.raises(WireError, match=r"array of int32, got int64 - at `\$.window`"):
        convert(unpack(pack(wrong)), Particles)


def test_an_error_keeps_its_class_and_an_unknown_class_is_not_looked_for():
    error = decode(encode(messages.Failure.of(GraphError("no")))).error()
    assert (type(error), str(error)) == (GraphError, "no")
    assert type(messages.Failure(["Mine", "InputError"], "no").error()) is InputError
    assert type(messages.Failure(["os.system", "SystemExit"], "no").error()) is StageError


@given(st.sampled_from(SAMPLES), st.data())
def test_any_value_in_any_field_gives_a_message_or_a_wire_error(message, data):
    fields = unpack(encode(message))
    fields[data.draw(st.sampled_from(sorted(fields)))] = data.draw(plain)
    with suppress(WireError):
        read(pack(fields))


@pytest.mark.parametrize("rounds", [5_000, pytest.param(300_000, marks=pytest.mark.slow)])
def test_mangled_bytes_give_a_message_or_a_wire_error(rounds):
    chance, seeds, refused = random.Random(rounds), [encode(message) for message in SAMPLES], 0
    for _ in range(rounds):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at, size = chance.randrange(len(data)), chance.choice([1, 1, 1, 2, 8])
            data[at : at + size] = chance.randbytes(chance.choice([size, size, 1, 9]))
        try:
            read(bytes(data))
        except WireError:
            refused += 1
    assert rounds / 2 < refused < rounds


@linux
def test_a_slot_is_used_again_only_when_every_view_of_it_is_gone():
    shm = SharedMemory(ports=1, readers=2)
    writer, reader = Writer(shm, port=0), Reader(shm, 1)

    def send(number):
        data = pack(np.full(MIN_BYTES, number, np.uint8), writer.place)
        writer.mark_sent([1])
        view = unpack(data, reader.lease)[5:].reshape(1, -1).T
        offset = shm.locate(view)
        return offset and offset // SLOT_BYTES, view

    kept = [send(number) for number in range(SLOTS + 1)]
    assert [slot for slot, _ in kept] == [*range(SLOTS), None]
    kept[3] = send(3)  # no room yet, and then the old view goes
    assert send(99)[0] == 3
    assert all((view == number).all() and not view.flags.writeable for number, (_, view) in enumerate(kept))


@linux
def test_an_allocated_array_is_sent_from_where_it_lies_but_only_once():
    shm = SharedMemory(ports=1, readers=2)
    writer = Writer(shm, port=0)
    array = writer.allocate((MIN_BYTES,))
    offsets = []
    for _ in range(2):
        offsets.append(writer.place(array))
        writer.mark_sent([1])
    assert offsets[0] == shm.locate(array) != offsets[1]


@linux
@given(
    st.lists(
        st.tuples(st.sampled_from(["fill", "copy", "send", "drop", "read"]), st.integers(0, 50)), min_size=60
    )
)
def test_no_array_changes_while_its_writer_or_a_reader_has_it(moves):
    shm = SharedMemory(ports=1, readers=2)
    writer, reader = Writer(shm, port=0), Reader(shm, 1)
    made, received = [], []
    for number, (move, which) in enumerate(moves):
        if move in ("fill", "copy"):
            made.append(
                ((writer.allocate if move == "fill" else allocate_unshared)((MIN_BYTES,)), number % 256)
            )
            made[-1][0].fill(number % 256)
        elif move == "send" and made:
            data = pack(made[which % len(made)][0], writer.place)
            writer.mark_sent([1])
            received.append((unpack(data, reader.lease), made[which % len(made)][1]))
        elif kept := made if move == "drop" else received:
            del kept[which % len(kept)]
        assert all(array[0] == array[-1] == value for array, value in made + received)
    del made[:], received[:]
    assert shm.locate(writer.allocate((MIN_BYTES,))) == 0
