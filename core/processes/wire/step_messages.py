"""The message on a link: one for each step, and an empty one at the end."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import Raw

from haartrack.errors import StageError
from haartrack.processes.wire.codec import edge_encoder

END = b""

EncodedValue: TypeAlias = tuple[int | None, Raw]
"""The slot of the arena that holds a value's big arrays, if any does, and the value encoded."""


class StepHeader(NamedTuple):
    """What the source decided about a step. It travels with every message of that step."""

    step: int
    frame: int  # its index in the source
    total: int | None
    sent_at: float  # on the host's monotonic clock
    skipped: list[str]  # lossy sinks that have no room for it
    subscribed: list[str]  # outputs that the publisher wants of it
    preview: bool
    revised: bool


encode_step = edge_encoder()
decode_step = msgspec.msgpack.Decoder(
    tuple[StepHeader, list[EncodedValue]]
).decode  # in the order of the link's cargo
decode_subscribed = msgspec.msgpack.Decoder(
    tuple[StepHeader, dict[str, EncodedValue]]
).decode  # by `stage.port`


def decode_values(
    encoded: Mapping[str, EncodedValue], decoders: Mapping[str, Callable[[Raw], Any]], values: dict[str, Any]
) -> None:
    """Decode into `values` those that have a decoder."""
    for key, decode in decoders.items():
        try:
            values[key] = decode(encoded[key][1])
        except msgspec.ValidationError as error:
            raise StageError(
                f"output {key.partition('@')[0]} does not have its declared type: {error}"
            ) from None
