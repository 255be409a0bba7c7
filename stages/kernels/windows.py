"""Cut windows out of a frame, at a cost that depends on neither the frame's size nor the target's.

Each window pixel is interpolated from four frame pixels: the corners of a square that grows with the stride,
to reduce aliasing. At a stride under 3.5 this is plain bilinear interpolation. OpenCV has no such filter, and
is slow beyond a frame's edge.

Each row goes through several simple loops, since LLVM vectorises only those. A pixel is a 32-bit word with
blue in the lowest byte. Numba widens every result to 64 bits, and the casts undo that.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import float32, int32, uint32
from numpy.lib.stride_tricks import as_strided

from haartrack.jit import Bytes1, Bytes4, Doubles3, Ints1, Ints2, Out, inline, kernel
from haartrack.values import Bytes, Doubles

_EVEN, _HALVES = 0x00FF00FF, 0x00800080  # two channels of a word are mixed at once
_LUMA = 29, 150, 77  # of blue, green and red, in 256ths

Affine: TypeAlias = tuple[tuple[float, float, float], tuple[float, float, float]]


def window_affine(
    centre: tuple[float, float], stride: tuple[float, float], size: tuple[int, int], angle: float = 0.0
) -> Affine:
    """The map from a window of `size` (width, height) to the frame.

    One window pixel spans `stride` frame pixels along each of the window's axes, which are turned
    clockwise by `angle` radians.
    """
    cos, sin = math.cos(angle), math.sin(angle)
    xx, xy, yx, yy = cos * stride[0], -sin * stride[1], sin * stride[0], cos * stride[1]
    left = centre[0] - (xx * size[0] + xy * size[1]) / 2
    top = centre[1] - (yx * size[0] + yy * size[1]) / 2
    return (xx, xy, left), (yx, yy, top)


def cut_windows(image: Bytes, affines: Doubles, size: tuple[int, int], grey: bool = False) -> Bytes:
    """Resample one window for each affine map. Beyond the frame, its edge repeats."""
    height, width = image.shape[:2]
    depth, (memory, line) = image.size // (height * width), _flatten(image)
    if min(height, width) < 2 or depth not in (1, 3, 4) or memory.dtype.char != "B" or len(memory) >> 31:
        raise ValueError(f"a window cannot be cut from {image.dtype} shaped {image.shape}")
    if affines.shape[1:] != (2, 3):
        raise ValueError(f"a window cannot be cut by affine maps shaped {affines.shape}")
    windows = np.empty((len(affines), size[1], size[0], 1 if grey else 3), np.uint8)
    resample(memory, width, height, depth, line, affines, windows)
    return windows[..., 0] if grey else windows


def _flatten(image: Bytes) -> tuple[Bytes, int]:
    """The image as flat bytes, and its row stride. A crop or a decoder's padded picture is not copied."""
    used, line = image.size // len(image), image.strides[0]
    if used < line < 2**31 / len(image) and image[0].flags.c_contiguous and image.itemsize == 1:
        return as_strided(image, ((len(image) - 1) * line + used,), (1,)), line
    return image.ravel(), used


@intrinsic  # type: ignore[untyped-decorator]
def _word(_: Any, memory: Any, offset: Any) -> Any:
    """Load four bytes from an offset that need not be aligned."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(context.make_array(memory)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(start, ir.IntType(32).as_pointer()), align=1)

    return types.uint32(memory, types.intp), emit


@inline
def _gap(stride: float, side: int) -> int:
    """The square's side: about half the stride, which spreads the samples evenly."""
    return int(min(stride / 2 + 0.25, side - 1)) if stride >= 3.5 else 1


@inline
def _locate(first: float, step: float, gap: int, side: int, starts: Out[Ints1], shares: Out[Ints1]) -> None:
    """Along one axis, where each square starts, and the interpolation weight of its far side in 256ths."""
    zero, last, last_start = float32(0), float32(side - 1), float32(side - 1 - gap)
    for n in range(len(starts)):
        place = float32(first) + float32(step) * float32(int32(n))
        place = min(place if place > zero else zero, last)  # also sends NaN to 0
        start = int32(min(max(place - float32((gap - 1) / 2), zero), last_start))
        starts[n], shares[n] = start, int32((place - float32(start)) * float32(256 / gap) + float32(0.5))


@inline
def _fetch(
    memory: Bytes1, depth: int, line: int, lefts: Ints1, tops: Ints1, right: int, down: int, words: Out[Ints2]
) -> None:
    """The squares' four corners. `right` and `down` are their sides, in bytes."""
    offsets, spare = words[0], 4 - depth
    for n in range(len(offsets)):
        offsets[n] = int32(tops[n] * int32(line)) + int32(lefts[n] * int32(depth))
    if depth == 1:
        for n, offset in enumerate(offsets):
            for corner, shift in enumerate((0, right, down, down + right)):
                words[corner, n] = memory[np.uintp(offset + shift)] * 0x010101
        return
    a, b, c, d = words[0], words[1], words[2], words[3]
    for n in range(len(offsets)):
        at = offsets[n]
        a[n], b[n], c[n] = _word(memory, at), _word(memory, at + right), _word(memory, at + down)
        d[n] = _word(memory, at + (down + right - spare)) >> 8 * spare  # never read past the last pixel


@inline
def _mix(near: int, far: int, share: int) -> Any:
    return uint32(uint32(near << 8) + uint32(uint32(far - near) * uint32(share)) + _HALVES) >> 8 & _EVEN


@inline
def _interpolate(words: Out[Ints2], across: Ints1, down: Ints1) -> None:
    """Leaves the pixels in the first row of `words`."""
    for n in range(len(across)):
        pixel = 0
        for shift in (0, 8):
            a, b = words[0, n] >> shift & _EVEN, words[1, n] >> shift & _EVEN
            c, d = words[2, n] >> shift & _EVEN, words[3, n] >> shift & _EVEN
            pixel |= _mix(_mix(a, b, across[n]), _mix(c, d, across[n]), down[n]) << shift
        words[0, n] = pixel


@inline
def _unpack(pixels: Ints1, out: Out[Bytes1]) -> None:
    """Write the pixels as BGR, or as grey if `out` has only one byte for each."""
    if len(out) > len(pixels):
        for n in range(len(pixels)):
            out[3 * n], out[3 * n + 1], out[3 * n + 2] = pixels[n], pixels[n] >> 8, pixels[n] >> 16
    else:
        for n in range(len(pixels)):
            blue, green, red = pixels[n] & 255, pixels[n] >> 8 & 255, pixels[n] >> 16 & 255
            out[n] = uint32(blue * _LUMA[0] + green * _LUMA[1] + red * _LUMA[2] + 128) >> 8


@kernel
def resample(
    memory: Bytes1, width: int, height: int, depth: int, line: int, affines: Doubles3, windows: Out[Bytes4]
) -> None:
    """Fill each window from a picture with `depth` bytes to a pixel and `line` to a row."""
    count, rows, columns, _ = windows.shape
    places, words = np.empty((4, columns), int32), np.empty((4, columns), int32)
    lefts, tops, across, down = places[0], places[1], places[2], places[3]
    for k in range(count):
        xx, xy, left = affines[k, 0, 0], affines[k, 0, 1], affines[k, 0, 2]
        yx, yy, top = affines[k, 1, 0], affines[k, 1, 1], affines[k, 1, 2]
        wide, tall = _gap(np.hypot(xx, xy), width), _gap(np.hypot(yx, yy), height)
        for row in range(rows):
            # An affine map has a pixel's corner on whole coordinates; interpolation needs its centre there.
            _locate(left + xx / 2 + xy * (row + 0.5) - 0.5, xx, wide, width, lefts, across)
            _locate(top + yx / 2 + yy * (row + 0.5) - 0.5, yx, tall, height, tops, down)
            _fetch(memory, depth, line, lefts, tops, wide * depth, tall * line, words)
            _interpolate(words, across, down)
            _unpack(words[0], windows[k, row].reshape(-1))
