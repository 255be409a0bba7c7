"""The trackers that can be compared: haartrack's pipelines and OpenCV's, all behind OpenCV's interface."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import cv2

from haartrack.api.tracker import Tracker
from haartrack.errors import InputError, suggest
from haartrack.graph import shipped

OPENCV = {
    "boosting": "legacy.TrackerBoosting",
    "csrt": "TrackerCSRT",
    "kcf": "TrackerKCF",
    "medianflow": "legacy.TrackerMedianFlow",
    "mil": "TrackerMIL",
    "mosse": "legacy.TrackerMOSSE",
    "nano": "TrackerNano",
    "tld": "legacy.TrackerTLD",
    "vit": "TrackerVit",
}
# For each neural tracker: its parameters that name a model file, with a glob for the published file's name.
MODELS = {
    "nano": {"backbone": "*nanotrack_backbone*.onnx", "neckhead": "*nanotrack_head*.onnx"},
    "vit": {"net": "*vittrack*.onnx"},
}


@dataclass(frozen=True)
class TrackerFactory:
    """A named tracker, with a function that creates a new instance of it from a seed."""

    name: str
    make: Callable[[int], Any]
    seeded: bool = True  # its results depend on the seed
    scored: bool = True  # its `getTrackingScore` returns a real confidence


def choose(
    name: str, settings: Mapping[str, Any] | None = None, models: Path | None = None
) -> TrackerFactory:
    """A shipped pipeline, a graph file or one of `OPENCV`. Raises at once if it cannot be created."""
    if name in OPENCV:
        return _opencv(name, models)
    if name not in shipped() and not os.path.exists(name):  # noqa: PTH110 (Path.exists raises on a long name)
        raise InputError(f"{name!r} is no tracker or graph file; {suggest(name, [*shipped(), *OPENCV])}")
    make = partial(Tracker, name, settings=settings)
    make(0)
    return TrackerFactory(name, make)


def find_models(name: str, folder: Path | None) -> dict[str, Path]:
    """A neural tracker's files, by the parameter that takes each."""
    files = {}
    for field, pattern in MODELS[name].items():
        if folder is None or not (found := sorted(folder.glob(pattern))):
            raise InputError(f"{name!r} needs --models, naming a folder with a file like {pattern}")
        files[field] = found[0]
    return files


def _opencv(name: str, models: Path | None) -> TrackerFactory:
    try:
        create = attrgetter(f"{OPENCV[name]}_create")(cv2)
    except AttributeError:
        raise InputError(f"this OpenCV has no {name!r}: install opencv-contrib-python in its place") from None
    if name in MODELS:
        # OpenCV 5 warns about its own defaults each time that it loads a network. 4.10 lacks this module.
        if hasattr(cv2.utils, "logging"):
            cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        params = getattr(cv2, f"{OPENCV[name]}_Params")()
        for field, path in find_models(name, models).items():
            setattr(params, field, str(path))
        create = partial(create, params)
        try:
            create()
        except cv2.error as error:
            raise InputError(f"OpenCV cannot load the models of {name!r} in {models}: {error.err}") from None
    return TrackerFactory(name, lambda _: create(), seeded=False, scored=name in MODELS)
