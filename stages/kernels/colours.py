"""Colour histograms of a target and its surround."""

from haartrack.jit import inline

_DROPPED = 4
_KEPT = 8 - _DROPPED  # bits of each of blue, green and red
COLOUR_BINS = 1 << 3 * _KEPT


@inline
def colour_bin(blue: int, green: int, red: int) -> int:
    return (blue >> _DROPPED) << 2 * _KEPT | (green >> _DROPPED) << _KEPT | red >> _DROPPED
