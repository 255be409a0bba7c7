"""Look at the first frame before a run starts: to refuse bad boxes early, or to let the user draw some."""

from contextlib import closing
from dataclasses import replace

from haartrack.errors import InputError
from haartrack.graph import Graph
from haartrack.runtime.targets import MIN_SIDE, TargetRegistry
from haartrack.stages.sinks.drawing import STATE_COLOURS, Canvas
from haartrack.stages.sinks.window import Event, Window
from haartrack.stages.source import SourceParams, first_frame
from haartrack.stages.source.addresses import is_pipe
from haartrack.values import Box, Bytes, Command, State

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


def check_or_pick_boxes(graph: Graph, named: bool) -> Graph:
    """Return the graph with boxes to track, asking the user if need be. A custom source is not checked."""
    params = graph.source.params
    if not isinstance(params, SourceParams) or graph.source.host:
        return graph
    if params.path is None and params.stream is None:
        raise InputError("no video was given: haartrack run SOURCE --box X,Y,W,H")
    # Reading the first frame would consume a pipe, and would need a second connection to a stream.
    piped = params.path is not None and is_pipe(params.path)
    # Boxes may come later from the web page, or from `control` if the run is named and reads a stream.
    if params.boxes or params.keyframes or "web" in graph.nodes or (named and params.stream):
        if params.path and not piped:  # the run would refuse the same, but only after compiling
            frame, registry = first_frame(params), TargetRegistry()
            for box in params.boxes:
                registry.admit(Command(box), frame)
        return graph
    if piped or params.stream == "-":
        raise InputError(f"a pipe can be read only once: {ADVICE}")
    params = replace(params, boxes=tuple(pick_boxes(first_frame(params).image)))
    return graph.with_nodes(replace(graph.source, params=params))
