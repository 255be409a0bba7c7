"""What a page and the server say to each other over the WebSocket."""

import json
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct

from haartrack.errors import InputError
from haartrack.values import Box

MAX_BYTES = 1 << 16  # of a message from a page


class _Tagged(Struct, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    """In JSON, `do` holds the name of the request's class in lower case."""


class Shown(_Tagged):
    """The page has dealt with one more update."""


class Layers(_Tagged):
    names: frozenset[str]


class Edit(Struct, forbid_unknown_fields=True):
    """A `Command` as a page may give it."""

    box: Box | None
    target: int | None = None
    label: Annotated[str, Meta(max_length=200)] = ""


class Editing(_Tagged):
    """A request that first applies the page's edits."""

    edits: list[Edit] = []
    seen: int | None = None  # the step whose picture the boxes were drawn on


class Play(Editing):
    once: bool = False  # one frame, then pause


class Pause(_Tagged):
    pass


class Pace(_Tagged):
    on: bool


class Stop(Editing):
    """End the run."""


class Close(_Tagged):
    """Stop serving a run that has ended."""


PageRequest: TypeAlias = Shown | Layers | Play | Pause | Pace | Stop | Close
_DECODER = msgspec.json.Decoder(PageRequest)


def read_request(text: str | bytes) -> PageRequest:
    try:
        request: PageRequest = _DECODER.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"malformed command: {str(error)[:200]}") from None
    return request


def pack_update(header: dict[str, Any], jpeg: bytes = b"") -> bytes:
    """The header's length in four bytes, the header as JSON, and the picture if there is a new one."""
    # The standard library, because it takes the lone surrogates that a file's name may hold.
    text = json.dumps(header, default=float, separators=(",", ":")).encode()
    return len(text).to_bytes(4) + text + jpeg
