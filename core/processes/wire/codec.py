"""Values as MessagePack. The reader states the type that it expects, so the bytes never name one."""

import math
import os
import struct
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import msgpack
import msgspec
import numpy as np
from numpy.typing import NDArray

from haartrack.annotations import scalar_types
from haartrack.errors import HaartrackError
from haartrack.values import Bytes

MAX_MESSAGE_BYTES = 1 << 28  # between hosts
MAX_REQUEST_BYTES = 1 << 16  # from a subscriber or a command
MAX_ELEMENTS = 1 << 31  # of an array
MAX_ITEMS = 1 << 16  # of a list or a map
MAX_DIMENSIONS = 7

Place: TypeAlias = Callable[[NDArray[Any]], int | None]
"""Gives an array's offset in shared memory, or None to send its bytes in the message."""
Shared: TypeAlias = Callable[[int], Bytes]
"""Gives the shared memory, for an array at that offset to be a view of."""

_INLINE, _SHARED = 1, 2  # MessagePack extension types
_HEAD = struct.Struct(f"<3sB{MAX_DIMENSIONS}I")  # dtype, dimensions, shape; 32 bytes keep the data aligned
_OFFSET = struct.Struct("<Q")
_CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
_DTYPE_OF = {code.encode().ljust(3, b"\0"): np.dtype(f"<{code}") for code in _CODES}
_CODE_OF = {dtype: code for code, dtype in _DTYPE_OF.items()}


class WireError(HaartrackError):
    """A message that is malformed, over a limit, or of another version."""


def pack(value: Any, place: Place | None = None) -> bytes:
    simplify = partial(_simplify, msgpack.ExtType, place)
    # A file name in a message may hold bytes that are not UTF-8.
    data: bytes = msgpack.packb(value, default=simplify, unicode_errors="surrogateescape")
    return data


def unpack(data: bytes, shared: Shared | None = None) -> Any:
    """Plain values and read-only arrays."""
    try:
        return msgpack.unpackb(
            data,
            ext_hook=partial(_array, shared),
            strict_map_key=False,
            unicode_errors="surrogateescape",
            max_array_len=min(MAX_ITEMS, len(data)),
            max_map_len=min(MAX_ITEMS, len(data)),
        )
    except (ValueError, TypeError, OverflowError, struct.error) as error:
        raise WireError(f"a message is malformed: {error or type(error).__name__}") from None


def convert(plain: Any, annotation: Any) -> Any:
    """Build the annotated type from what `unpack` gave, checking every field and dtype."""
    try:
        return msgspec.convert(plain, annotation, dec_hook=_checked_array)
    # msgspec 0.21 raises AttributeError for an array that stands where a map should.
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise WireError(f"a value does not have its declared type: {error}") from None


def edge_encoder(place: Place | None = None) -> Callable[[Any], bytes]:
    """Like `pack`. A step has dozens of values, and msgspec walks a dataclass without Python calls."""
    return msgspec.msgpack.Encoder(enc_hook=partial(_simplify, msgspec.msgpack.Ext, place)).encode


def edge_decoder(annotation: Any, shared: Shared | None) -> Callable[[msgspec.Raw], Any]:
    """Like `unpack` and `convert` in one, for what a process of the same run has sent."""
    return msgspec.msgpack.Decoder(annotation | None, ext_hook=partial(_array, shared)).decode


@cache
def field_names(cls: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(cls))


def _simplify(extension: Callable[[int, bytes], Any], place: Place | None, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        head, offset = _pack_head(value.dtype, value.shape), place(value) if place else None
        if offset is None:
            return extension(_INLINE, head + value.tobytes())
        return extension(_SHARED, head + _OFFSET.pack(offset))
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {name: getattr(value, name) for name in field_names(value.__class__)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return msgspec.to_builtins(value)


def _array(shared: Shared | None, extension: int, payload: bytes | memoryview) -> NDArray[Any]:
    data = bytes(payload)  # a view into a message would not be aligned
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
    # Empty sides are left out, or a few bytes could claim billions of empty rows.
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
