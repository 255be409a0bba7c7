"""The typed values that travel on a graph's edges: frozen dataclasses of arrays and numbers."""

from haartrack.values.arrays import Bools, Bytes, Doubles, Floats, Ints, PerTarget, Shorts
from haartrack.values.box import Box
from haartrack.values.frames import Command, Frame, Playback, Request
from haartrack.values.particles import NO_WINDOW, Model, Particles, Proposal, Scores, Windows
from haartrack.values.tracks import State, Track

__all__ = [
    "NO_WINDOW",
    "Bools",
    "Box",
    "Bytes",
    "Command",
    "Doubles",
    "Floats",
    "Frame",
    "Ints",
    "Model",
    "Particles",
    "PerTarget",
    "Playback",
    "Proposal",
    "Request",
    "Scores",
    "Shorts",
    "State",
    "Track",
    "Windows",
]
