"""What makes a plain class a stage: typed parameters, and a `step` whose signature names its ports.

The constructor may take `params` (a dataclass), `context` (a `Context`) and `send` (a `Send`).
A `close` method, if there is one, is called however the run ends. docs/stages.md has the details.
"""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from haartrack.annotations import expand_alias
from haartrack.errors import GraphError, InputError, blame
from haartrack.values import Bytes, Doubles, Request

Send: TypeAlias = Callable[[Request], None]
"""Sends a request to the run's source. Safe to call from any thread."""
Allocator: TypeAlias = Callable[[tuple[int, ...]], Bytes]
"""Allocates an uninitialised uint8 array of a shape. Safe to call from any thread."""


def allocate_unshared(shape: tuple[int, ...]) -> Bytes:
    """The default `Allocator`, which uses this process's own memory."""
    return np.empty(shape, np.uint8)


@dataclass(frozen=True)
class Context:
    """What a stage is told about its run: its own name, the seed, and where to allocate frames."""

    name: str = "stage"
    seed: int = 0
    # Allocates an array that is uninitialised, not zeroed. A source's frame that is written into one reaches
    # other processes without a copy.
    blank: Allocator = allocate_unshared

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more; got {self.seed}")

    def random(self, target: int, step: int) -> np.random.Generator:
        """Random numbers that depend on nothing but the seed, the stage, the target and the step."""
        return np.random.Generator(np.random.PCG64(self._seed(target, step)))  # type: ignore[arg-type]

    def uniforms(self, target: int, step: int) -> Doubles:
        """Eight repeatable random numbers in [0, 1), without the cost of making a generator."""
        numbers: Doubles = self._seed(target, step).generate_state(8) * 2.0**-32
        return numbers

    def _seed(self, target: int, step: int) -> "_HashedSeed":
        return _HashedSeed(f"{self.seed} {self.name} {target} {step}")


class _HashedSeed(ISeedSequence):
    """A cheap seed sequence. Making NumPy's own takes longer than drawing a step's numbers."""

    def __init__(self, text: str) -> None:
        self._digest = hashlib.blake2s(text.encode()).digest()  # 32 bytes, as PCG64 takes

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.frombuffer(self._digest, dtype, n_words)


@dataclass(frozen=True)
class Port:
    """The type of an input or output: one value, or one for each target."""

    value: type
    per_target: bool = False
    optional: bool = False  # may be None, and as an input may stay unwired

    @property
    def annotation(self) -> Any:
        return dict.__class_getitem__((int, self.value)) if self.per_target else self.value

    @property
    def natural_name(self) -> str:
        """`Frame` gives `frame`; `PerTarget[Track]` gives `tracks`."""
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.value.__name__).lower()
        return name.removesuffix("s") + "s" if self.per_target else name

    def accepts(self, output: "Port") -> bool:
        return self.per_target == output.per_target and issubclass(output.value, self.value)

    def empty(self) -> Any:
        """What a delayed edge holds before its first value arrives."""
        return {} if self.per_target else None

    def __str__(self) -> str:
        return f"PerTarget[{self.value.__name__}]" if self.per_target else self.value.__name__


@dataclass(frozen=True)
class DelayLimit:
    """Which delays an input accepts. A stage lists these in the class attribute `delay_limits`."""

    most: int
    reason: str  # ends the message that refuses a graph
    matched: bool = False  # all inputs that have this limit and read one stage need the same delay


DelayLimits: TypeAlias = Mapping[str, DelayLimit]
NO_DELAY = DelayLimit(0, "the stage combines it with other values of the same step")
ONE_STEP = DelayLimit(1, "the stage carries on from the previous step")


@dataclass(frozen=True)
class Interface:
    """All that the runners know about a stage class."""

    cls: type
    needs: frozenset[str]  # the constructor's arguments
    params: type | None
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    bundled: bool  # `step` returns a NamedTuple with a field for each output
    divides: str | None  # the input whose rows workers may share; such a stage keeps no state
    delay_limits: DelayLimits  # an input that is not named here accepts any delay

    def build(
        self,
        name: str,
        params: Any,
        seed: int,
        send: Send | None = None,
        allocate: Allocator = allocate_unshared,
    ) -> Any:
        with blame(name):
            offered = {"params": params, "context": Context(name, seed, allocate), "send": send}
            return self.cls(**{argument: offered[argument] for argument in self.needs})


@cache
def describe(cls: type) -> Interface:
    """Read a stage class's interface from its annotations."""
    step = getattr(cls, "step", None)
    if not inspect.isfunction(step):
        raise GraphError(f"{cls.__name__} is not a stage: it has no `step` method")
    try:
        hints = get_type_hints(step)
    except NameError as error:
        raise GraphError(f"an annotation of {cls.__name__}.step cannot be read: {error}") from None
    names = list(inspect.signature(step).parameters)[1:]
    if missing := [name for name in [*names, "return"] if name not in hints]:
        raise GraphError(f"{cls.__name__}.step needs a type annotation for {missing[0]!r}")

    result = hints["return"]
    bundled = hasattr(result, "_fields")
    if bundled:
        outputs = {name: _port(hint, cls) for name, hint in get_type_hints(result).items()}
    elif result is NoneType:
        outputs = {}
    else:
        port = _port(result, cls)
        outputs = {port.natural_name: port}
    inputs = {name: _port(hints[name], cls) for name in names}
    if unknown := sorted(vars(cls).get("delay_limits", {}).keys() - inputs.keys()):
        raise GraphError(f"{cls.__name__}.delay_limits names {unknown[0]!r}, which is not one of its inputs")
    divides, delays = getattr(cls, "divides", None), getattr(cls, "delay_limits", {})
    return Interface(cls, *_constructor(cls), inputs, outputs, bundled, divides, delays)


def _constructor(cls: Any) -> tuple[frozenset[str], type | None]:
    arguments = inspect.signature(cls).parameters
    needs = frozenset(arguments) & {"params", "context", "send"}
    for name, argument in arguments.items():
        if name not in needs and argument.default is argument.empty:
            raise GraphError(f"{cls.__name__} asks for {name!r}; a stage gets params, context and send")
    params = get_type_hints(cls.__init__).get("params")
    if "params" in needs and not is_dataclass(params):
        raise GraphError(f"the `params` of {cls.__name__} must be annotated with a dataclass")
    return needs, params


def _port(hint: Any, cls: type) -> Port:
    value = expand_alias(hint)
    optional = get_origin(value) in (Union, UnionType) and get_args(value)[1:] == (NoneType,)
    if optional:
        value = expand_alias(get_args(value)[0])
    per_target = get_origin(value) is dict and get_args(value)[0] is int
    if per_target:
        value = expand_alias(get_args(value)[1])
    if not (isinstance(value, type) and is_dataclass(value)):
        raise GraphError(f"a port of {cls.__name__} is {hint}; it must be a dataclass or a PerTarget of one")
    return Port(value, per_target, optional)
