"""The messages on a link between two stages: one for each step, and an empty one at the end."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from msgspec import Raw, ValidationError
from msgspec.msgpack import Decoder

from haartrack.errors import StageError
from haartrack.processes.wire.codec import edge_encoder

END = b""

EncodedValue: TypeAlias = tuple[int | None, Raw]
"""The shared memory slot that holds a value's big arrays (or None), and the value as MessagePack."""


class StepHeader(NamedTuple):
    """Set by the source for each step, and sent with every message of that step."""

    step: int
    frame: int  # its index in the source
    total: int | None
    sent_at: float  # when it left the source, on the host's monotonic clock
    skipped: list[str]  # lossy sinks that are too far behind to get this step
    subscribed: list[str]  # the outputs to send to the publisher
    preview: bool
    revised: bool


encode_step = edge_encoder()
decode_step = Decoder(tuple[StepHeader, list[EncodedValue]]).decode  # ordered as `Link.payload`
decode_subscribed = Decoder(tuple[StepHeader, dict[str, EncodedValue]]).decode  # by `stage.port`


def decode_values(
    encoded: Mapping[str, EncodedValue], decoders: Mapping[str, Callable[[Raw], Any]], values: dict[str, Any]
) -> None:
    """Decode each value that has a decoder, into `values`."""
    for key, decode in decoders.items():
        try:
            values[key] = decode(encoded[key][1])
        except ValidationError as error:
            output = key.partition("@")[0]
            raise StageError(f"output {output} does not have its declared type: {error}") from None
