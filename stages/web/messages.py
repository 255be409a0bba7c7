"""What a page and the server say to each other over the WebSocket."""

import json
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct

from haartrack.errors import InputError
from haartrack.values import Box

MAX_BYTES = 1 << 16  # of a message from a page


class _Order(Struct, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    pass


class Shown(_Order):
    """The page has dealt with one more update."""


class Layers(_Order):
    names: frozenset[str]


class Edit(Struct, forbid_unknown_fields=True):
    """A `Command` as a page may give it."""

    box: Box | None
    target: int | None = None
    label: Annotated[str, Meta(max_length=200)] = ""


class Editing(_Order):
    """An order that first applies the page's edits."""

    edits: list[Edit] = []
    seen: int | None = None  # the step whose picture the boxes were drawn on


class Play(Editing):
    once: bool = False  # one frame, then pause


class Pause(_Order):
    pass


class Pace(_Order):
    on: bool


class Stop(Editing):
    """End the run."""


class Close(_Order):
    """Stop serving a run that has ended."""


Order: TypeAlias = Shown | Layers | Play | Pause | Pace | Stop | Close
_DECODER = msgspec.json.Decoder(Order)


def read_order(text: str | bytes) -> Order:
    try:
        order: Order = _DECODER.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"malformed command: {str(error)[:200]}") from None
    return order


def pack_update(header: dict[str, Any], jpeg: bytes = b"") -> bytes:
    """The header's length in four bytes, the header as JSON, and the picture if there is a new one."""
    # The standard library, because it takes the lone surrogates that a file's name may hold.
    text = json.dumps(header, default=float, separators=(",", ":")).encode()
    return len(text).to_bytes(4) + text + jpeg
