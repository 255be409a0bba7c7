"""Names for the array types on the edges. A stage never writes to an array that it was given or has sent."""

from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Shorts: TypeAlias = NDArray[np.uint16]
Ints: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]

_Value = TypeVar("_Value")
PerTarget: TypeAlias = dict[int, _Value]
"""One value for each target of a step, by id. A stage drops its state for an id that is no longer there."""
