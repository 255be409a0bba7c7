import sys
from dataclasses import make_dataclass
from typing import Annotated, Any

import numpy as np
import pytest
from numpy.typing import NDArray

from haartrack.jit import Floats1, Out, kernel
from haartrack.processes.wire.codec import WireError, convert, edge_decoder, edge_encoder
from haartrack.stage import describe
from haartrack.values import PerTarget, Track

ALIASES = """
type Single = np.float32
type Plain = NDArray[Single]
type Shaped[Shape, Scalar] = np.ndarray[Shape, np.dtype[Scalar]]
type Swapped[Scalar, Shape] = np.ndarray[Shape, np.dtype[Scalar]]
type Row = Annotated[Swapped[np.float32, tuple[int]], 1]
type Result = Track
type Tracks = PerTarget[Result]
ONLY_FLOAT32 += [Plain, Shaped[tuple[int], np.float32]]
"""
ONLY_FLOAT32 = [NDArray[np.float32], np.ndarray[tuple[int], np.dtype[np.float32]]]
Row, Tracks = Floats1, PerTarget[Track]
if sys.version_info >= (3, 12):  # Python 3.11 cannot parse a `type` statement
    exec(ALIASES)

DTYPES = ["f4", "f8", "i4"]


@pytest.mark.parametrize(
    ("hint", "allowed"),
    [
        *((hint, ["f4"]) for hint in ONLY_FLOAT32),
        *((hint, DTYPES) for hint in (NDArray, NDArray[Any], np.ndarray)),
        (NDArray[np.floating[Any]], ["f4", "f8"]),
        (NDArray[np.float32 | np.int32], ["f4", "i4"]),
    ],
    ids=str,
)
def test_an_array_on_an_edge_must_have_a_dtype_that_its_annotation_allows(hint, allowed):
    holder = make_dataclass("Holder", [("array", hint)])
    for dtype in DTYPES:
        array = np.arange(3, dtype=dtype)
        if dtype in allowed:
            assert convert({"array": array}, holder).array is array
            assert edge_decoder(holder, None)(edge_encoder()(holder(array))).array.tolist() == [0, 1, 2]
        else:
            with pytest.raises(WireError, match=f"got {array.dtype}"):
                convert({"array": array}, holder)


@pytest.mark.parametrize("hint", ONLY_FLOAT32, ids=str)
def test_a_kernel_takes_an_array_however_it_is_spelt(hint):
    @kernel
    def copy_first(source: Annotated[hint, 1], target: Out[Row]) -> None:
        target[0] = source[0]

    target = np.zeros(1, np.float32)
    copy_first(np.float32([7]), target)
    assert target[0] == 7
    with pytest.raises(TypeError, match="No matching definition"):
        copy_first(np.float64([7]), target)


def test_a_port_may_be_an_alias():
    class Stage:
        def step(self, tracks: Tracks | None) -> None:
            pass

    port = describe(Stage).inputs["tracks"]
    assert (port.annotation, port.optional) == (PerTarget[Track], True)
