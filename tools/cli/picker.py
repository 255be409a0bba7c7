"""Let the user drag boxes on the first frame."""

from contextlib import closing

from haartrack.errors import InputError
from haartrack.runtime.targets import MIN_SIDE
from haartrack.stages.sinks.drawing import STATE_COLOURS, Canvas
from haartrack.stages.sinks.window import Event, Window
from haartrack.values import Box, Bytes, State

TITLE = "haartrack - drag a box around each target; enter: start, backspace: undo, q: quit"
ADVICE = "give each target as --box X,Y,W,H or in a file with --boxes, or draw it with --web PORT"


def pick_boxes(image: Bytes) -> list[Box]:
    """Wait until the user has dragged at least one box and pressed Enter."""
    boxes: list[Box] = []
    corner: Event | None = None
    with closing(Window(TITLE, ADVICE)) as window:
        window.show(_with_boxes(image, boxes))
        for event in window.events():
            dragged = []
            match event.name:
                case "press":
                    corner = event
                case "move" if corner:
                    dragged = _between(corner, event, image)
                case "release" if corner:
                    boxes += _between(corner, event, image)
                    corner = None
                case "backspace":
                    del boxes[-1:]
                case "enter" | "space" if boxes:
                    return boxes
                case "q" | "escape":
                    break
            window.show(_with_boxes(image, boxes + dragged))
    raise InputError(f"the window closed before tracking began: {ADVICE}")


def _between(start: Event, end: Event, image: Bytes) -> list[Box]:
    """The part of a drag that lies in the picture, or nothing if it was a mere click."""
    left, right = sorted(min(max(event.x, 0), image.shape[1]) for event in (start, end))
    top, bottom = sorted(min(max(event.y, 0), image.shape[0]) for event in (start, end))
    box = Box(left, top, right - left, bottom - top)
    return [box] if min(box.w, box.h) > MIN_SIDE else []


def _with_boxes(image: Bytes, boxes: list[Box]) -> Bytes:
    canvas = Canvas(image)
    for target, box in enumerate(boxes):
        canvas.target(box, f"{target}: {box}", STATE_COLOURS[State.TRACKED])
    canvas.notices(["Enter starts" if boxes else "Drag a box around each target"], (255, 255, 255))
    return canvas.image
