"""Encode values as MessagePack. The reader states the type that it expects, so the bytes never name one."""

import math
import os
import re
import struct
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec.msgpack import Ext
from numpy.typing import NDArray

from haartrack.annotations import field_values, scalar_types
from haartrack.errors import HaartrackError
from haartrack.values import Bytes

MAX_MESSAGE_BYTES = 1 << 28  # between hosts
MAX_REQUEST_BYTES = 1 << 16  # from a subscriber or a command
MAX_ELEMENTS = 1 << 31  # of an array
MAX_ITEMS = 1 << 16  # of a list or a map
MAX_DIMENSIONS = 7

ArrayPlacer: TypeAlias = Callable[[NDArray[Any]], int | None]
"""Puts an array in shared memory and returns its offset, or returns None to send it in the message."""
MemoryLookup: TypeAlias = Callable[[int], Bytes]
"""Takes an array's offset, and returns the whole shared memory. The decoded array is a view of that."""

_INLINE, _SHARED, _RAW_TEXT = 1, 2, 3  # MessagePack extension types
_HEAD = struct.Struct(f"<3sB{MAX_DIMENSIONS}I")  # dtype, dimensions, shape; 32 bytes keep the data aligned
_OFFSET = struct.Struct("<Q")
_CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
_DTYPE_OF = {code.encode().ljust(3, b"\0"): np.dtype(f"<{code}") for code in _CODES}
_CODE_OF = {dtype: code for code, dtype in _DTYPE_OF.items()}


class WireError(HaartrackError):
    """A message that is malformed, over a limit, or of another version."""


def pack(value: Any, place: ArrayPlacer | None = None) -> bytes:
    try:
        return edge_encoder(place)(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return edge_encoder(place)(_wrap_invalid_text(value))


def unpack(data: bytes, shared: MemoryLookup | None = None) -> Any:
    """Decode untrusted bytes into plain values and read-only arrays."""
    try:
        # A first pass allocates nothing, and refuses a list that claims more items than it has.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        plain = msgspec.msgpack.decode(data, ext_hook=partial(_from_extension, shared))
        if len(data) > MAX_ITEMS:
            _check_lengths(plain)
    except (ValueError, TypeError, OverflowError, RecursionError, struct.error) as error:
        raise WireError(f"a message is malformed: {error or type(error).__name__}") from None
    return plain


def convert(plain: Any, annotation: Any) -> Any:
    """Build the annotated type from what `unpack` gave, checking every field and dtype."""
    try:
        return msgspec.convert(plain, annotation, dec_hook=_checked_array)
    # msgspec 0.21 raises AttributeError for an array that stands where a map should.
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise WireError(f"a value does not have its declared type: {error}") from None


def edge_encoder(place: ArrayPlacer | None = None) -> Callable[[Any], bytes]:
    """An encoder that can be reused, as for the values on a graph's edge."""
    return msgspec.msgpack.Encoder(enc_hook=partial(_to_plain, place)).encode


def edge_decoder(annotation: Any, shared: MemoryLookup | None) -> Callable[[msgspec.Raw], Any]:
    """A decoder that does `unpack` and `convert` in one pass, without limits: for the run's own processes."""
    return msgspec.msgpack.Decoder(annotation | None, ext_hook=partial(_from_extension, shared)).decode


def _to_plain(place: ArrayPlacer | None, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        head, offset = _pack_head(value.dtype, value.shape), place(value) if place else None
        if offset is None:
            return Ext(_INLINE, head + value.tobytes())
        return Ext(_SHARED, head + _OFFSET.pack(offset))
    return value.item() if isinstance(value, np.generic) else os.fspath(value)


def _wrap_invalid_text(value: Any) -> Any:
    """Replace each string that UTF-8 cannot hold with an extension value of its original bytes."""
    if isinstance(value, str | os.PathLike) and re.search("[\ud800-\udfff]", text := os.fspath(value)):
        return Ext(_RAW_TEXT, text.encode(errors="surrogateescape"))
    if isinstance(value, list | tuple):
        return list(map(_wrap_invalid_text, value))
    members = field_values(value) if is_dataclass(value) else value
    return (
        {key: _wrap_invalid_text(it) for key, it in members.items()} if isinstance(members, dict) else value
    )


def _check_lengths(plain: Any) -> None:
    if isinstance(plain, list | dict):
        if len(plain) > MAX_ITEMS:
            raise ValueError(f"a list or a map has over {MAX_ITEMS} items")
        for item in plain.values() if isinstance(plain, dict) else plain:
            _check_lengths(item)


def _from_extension(shared: MemoryLookup | None, extension: int, payload: memoryview) -> NDArray[Any] | str:
    data = bytes(payload)  # a view into a message would not be aligned
    if extension == _RAW_TEXT:
        return data.decode(errors="surrogateescape")
    dtype, shape = _unpack_head(data[: _HEAD.size])
    if extension == _SHARED and shared is not None:
        (offset,) = _OFFSET.unpack_from(data, _HEAD.size)
        return np.ndarray(shape, dtype, shared(offset), offset)
    if extension != _INLINE:
        raise ValueError(f"extension type {extension} is not allowed here")
    return np.frombuffer(data, dtype, -1, _HEAD.size).reshape(shape)


@lru_cache
def _pack_head(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    if dtype not in _CODE_OF or len(shape) > MAX_DIMENSIONS:
        raise TypeError(f"an array of {dtype} with {len(shape)} dimensions cannot travel on an edge")
    return _HEAD.pack(_CODE_OF[dtype], len(shape), *shape, *(0,) * (MAX_DIMENSIONS - len(shape)))


@lru_cache
def _unpack_head(head: bytes) -> tuple[np.dtype[Any], tuple[int, ...]]:
    code, dimensions, *sides = _HEAD.unpack(head)
    if code not in _DTYPE_OF or dimensions > MAX_DIMENSIONS:
        raise ValueError(f"no array has dtype {code!r} and {dimensions} dimensions")
    shape = tuple(sides[:dimensions])
    # Sides of length 0 are not counted. Otherwise a few bytes could claim billions of empty rows.
    if math.prod(filter(None, shape)) > (MAX_ITEMS if 0 in shape else MAX_ELEMENTS):
        raise ValueError(f"an array of shape {shape} is over the limit")
    return _DTYPE_OF[code], shape


def _checked_array(annotation: Any, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"Expected `{annotation}`, got `{type(value).__name__}`")
    if not issubclass(value.dtype.type, wanted := scalar_types(annotation)):
        raise TypeError(
            f"Expected an array of {' or '.join(kind.__name__ for kind in wanted)}, got {value.dtype}"
        )
    return value
