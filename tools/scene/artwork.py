"""Paint the demo scene's pieces: a landscape, balloons and a cloud. Colours run to 255, alpha to 1."""

from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from haartrack.values import Bytes, Floats

Colour: TypeAlias = tuple[int, int, int]

_SKY = ((178, 108, 52), (226, 184, 136), (176, 212, 250))  # from overhead down to the horizon
# Each mountain range, from far to near: the height of its crest and its roughness, as shares of the frame.
_RANGES = (
    (0.47, 0.085, (190, 156, 148)),
    (0.60, 0.060, (150, 124, 98)),
    (0.74, 0.040, (98, 106, 60)),
    (0.88, 0.025, (54, 82, 40)),
)
_HAZE = (196, 200, 214)
_BALLOON_SHAPE = (384, 288)  # rows and columns of its sprite, which it fills
_CLOUD_SHAPE = (480, 880)
# The cloud's discs, from back to front: centre and radius, as shares of the cloud's height.
_PUFFS = (
    (0.82, 0.37, 0.33),
    (1.17, 0.46, 0.28),
    (0.52, 0.56, 0.25),
    (1.46, 0.68, 0.20),
    (0.26, 0.75, 0.17),
    (1.13, 0.72, 0.24),
    (0.72, 0.72, 0.25),
    (1.65, 0.80, 0.12),
)


def landscape(size: tuple[int, int], random: np.random.Generator) -> Bytes:
    """Mountain ranges that fade into an evening sky."""
    width, height = size
    depth = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    sky = np.stack([np.interp(depth, (0, 0.3, 0.58), channel) for channel in zip(*_SKY, strict=True)], -1)
    wisps = _noise(random, size, (3, 12)).clip(0) * 0.16
    picture = _mix(sky.astype(np.float32), (240, 236, 250), wisps)
    for level, roughness, colour in _RANGES:
        below = depth - (level + roughness * _noise(random, (width, 1), (6, 1)))
        rock = np.array(colour, np.float32) * (1 + 0.05 * _noise(random, size, (16, 7), 0.8))[..., None]
        picture = _mix(picture, _mix(rock, _HAZE, (1.3 * below).clip(0, 0.3)), (below * height).clip(0, 1))
    return picture.clip(0, 255).astype(np.uint8)


@cache
def balloon(gores: tuple[Colour, ...], band: Colour, band_level: float) -> Floats:
    """A hot-air balloon with striped gores (its vertical panels) and a zigzag band, as premultiplied BGRA."""
    rows, columns = _BALLOON_SHAPE
    down, across = np.mgrid[0 : 1 : rows * 1j, -1 : 1 : columns * 1j].astype(np.float32)
    dome = np.sqrt((1 - np.square(1 - down / 0.34)).clip(0))
    radius = np.where(down < 0.34, dome, 0.2 + 0.8 * np.cos((down - 0.34) * 3.3).clip(0) ** 1.1)
    longitude = np.arcsin((across / (radius + 1e-6)).clip(-1, 1))
    gore, within = np.divmod((longitude / np.pi + 0.5) * 9, 1)
    cloth = np.array(gores, np.float32)[gore.astype(int) % len(gores)]
    cloth[np.abs(down - band_level - 0.1 * np.abs(within - 0.5)) < 0.05] = band
    light = 0.62 + 0.4 * np.cos(longitude + 0.5).clip(0) - 0.2 * down + 0.1 * np.sin(np.pi * within)
    sprite = np.dstack((cloth * light[..., None], np.ones_like(down))).astype(np.float32)
    sprite[(np.abs(across) >= radius) | (down > 0.81)] = 0
    ropes = (np.abs(np.abs(across) - 0.2 + 0.7 * (down - 0.81)) < 0.016) & (down > 0.81)
    sprite[ropes & (down < 0.91)] = (40, 48, 60, 1)
    sprite[(np.abs(across) < 0.16) & (down > 0.9)] = (44, 84, 128, 1)
    sprite[(np.abs(across) < 0.18) & (np.abs(down - 0.91) < 0.012)] = (30, 52, 84, 1)
    return sprite


@cache
def cloud() -> Floats:
    """A cloud of overlapping discs, opaque except at its edge, as premultiplied BGRA."""
    rows, columns = _CLOUD_SHAPE
    down, across = np.mgrid[0:rows, 0:columns].astype(np.float32) / rows
    billows = _noise(np.random.default_rng(0), (columns, rows), (14, 8))
    sprite = np.zeros((rows, columns, 4), np.float32)
    for x, y, radius in _PUFFS:
        inside = radius - np.hypot(across - x, down - y) + 0.008 * billows
        shade = 0.55 * down + 0.22 * (down - y + 0.5 * (across - x)) / radius + 0.05 * billows - 0.1
        colour = _mix(np.array((252, 252, 255, 1), np.float32), (214, 188, 190, 1), shade.clip(0, 1))
        sprite = _mix(sprite, colour, (inside * 70).clip(0, 1))
    return sprite


def _mix(under: Floats, over: Floats | Sequence[float], share: Floats) -> Floats:
    mixed: Floats = under + (np.asarray(over, np.float32) - under) * share[..., None]
    return mixed


def _noise(
    random: np.random.Generator, size: tuple[int, int], cells: tuple[int, int], falloff: float = 0.5
) -> Floats:
    """Five octaves of smooth noise, about −1 to 1. The same seed gives the same picture at any size."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(5):
        grid = random.uniform(-1, 1, (cells[1] << octave, cells[0] << octave)).astype(np.float32)
        total += falloff**octave * cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)
    return total
