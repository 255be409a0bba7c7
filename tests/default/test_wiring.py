"""The shipped pipelines with other delays, and with a user's own tracks."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from haartrack import Box, MultiTracker, State, Track
from haartrack.errors import GraphError
from haartrack.graph import load_graph, shipped
from haartrack.stage import NO_DELAY, describe
from haartrack.tools.scene import Scene
from haartrack.values import Frame, PerTarget
from support import spawn

SCENE = Scene((320, 180), length=60)
IMAGES = list(SCENE)
LEARNT = ("integral", "palettes"), ("scoring", "models"), ("assess", "models"), ("assess", "templates")


def delayed(folder, delay, inputs=LEARNT, pipeline="default"):
    nodes = load_graph(pipeline).nodes
    lines = [f"extends = '{pipeline}'"]
    for stage, port in inputs:
        lines += [
            f"stages.{stage}.inputs.{port} = {{ from = '{nodes[stage].inputs[port]}', delay = {delay} }}"
        ]
    (folder / "delayed.toml").write_text("\n".join(lines))
    return folder / "delayed.toml"


def wide(box):
    """A box on the same object whose lattice has another shape."""
    return Box.around(*box.centre, 1.3 * box.w, 0.6 * box.h)


def other(index):
    return wide(SCENE.lookalike(index))


# At each of these frames a target starts to follow an object, or is removed.
CHANGES = {
    2: (0, SCENE.box),
    5: (1, SCENE.lookalike),
    14: (0, None),
    15: (1, lambda index: wide(SCENE.box(index))),
    16: (0, other),
    30: (0, SCENE.lookalike),
    31: (0, other),
    33: (0, SCENE.lookalike),
    45: (1, SCENE.box),
}


@pytest.mark.parametrize("delay", range(1, 9))
def test_late_learning_follows_targets_that_come_change_and_go(tmp_path, delay):
    tracker, truths = MultiTracker(delayed(tmp_path, delay)), {}
    for index, image in enumerate(IMAGES):
        commands = {}
        if index in CHANGES:
            target, truth = CHANGES[index]
            commands = {"correct": {target: truth(index)}} if truth else {"remove": [target]}
            truths = {key: it for key, it in (truths | {target: truth}).items() if it}
        tracks = tracker.update(image, **commands)
        assert tracks.keys() == truths.keys()
        for target, track in tracks.items():
            assert track.box and track.box.overlap(truths[target](index)) > 0.6, (index, target)


@pytest.mark.parametrize("delay", [2, 8])
def test_late_learning_keeps_up_with_a_fast_target_from_its_first_frame(tmp_path, delay):
    tracker = MultiTracker(delayed(tmp_path, delay))
    tracker.update(IMAGES[0], add=[SCENE.box(0)])
    for step in range(1, 10):
        x, y, w, h = SCENE.box(0)
        (track,) = tracker.update(np.roll(IMAGES[0], 12 * step, axis=1)).values()
        assert track.box.overlap(Box(x + 12 * step, y, w, h)) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("delay", [2, 8])
def test_late_learning_gives_the_same_rows_in_both_runners(tmp_path, delay):
    SCENE.write(tmp_path / "scene.mp4")
    rows = [f"{at},{target},{truth(at) if truth else ',,,'}" for at, (target, truth) in CHANGES.items()]
    (tmp_path / "boxes.csv").write_text("\n".join(["frame,id,x,y,w,h", *rows]))
    run = "run", "scene.mp4", "--pipeline", delayed(tmp_path, delay), "--boxes", "boxes.csv"
    for way in (("--out", "direct.csv", "--in-process"), ("--out", "processes.csv", "--workers", 2)):
        done = spawn.haartrack(*run, *way, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    rows = (tmp_path / "direct.csv").read_text()
    assert rows.count("tracked") > 90 and rows == (tmp_path / "processes.csv").read_text()


@pytest.mark.parametrize("pipeline", shipped())
def test_one_more_step_of_delay_on_any_single_input_is_refused(tmp_path, pipeline):
    for name, node in load_graph(pipeline).nodes.items():
        for port, edge in node.inputs.items():
            with pytest.raises(GraphError, match=f"{name}.*delay|delay.*{name}"):
                load_graph(delayed(tmp_path, edge.delay + 1, [(name, port)], pipeline))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (LEARNT[1:3], "same delay, because .* together: integral.palettes has 1, scoring.models has 2"),
        ([("particles", "beliefs")], "input 'beliefs' takes a delay of at most 1, because"),
        ([("reselect", "tracks")], "input 'tracks' takes no delay, because"),
    ],
)
def test_a_refusal_gives_its_reason(tmp_path, inputs, message):
    with pytest.raises(GraphError, match=message):
        load_graph(delayed(tmp_path, 2, inputs))


def test_a_limit_on_an_input_that_does_not_exist_is_refused():
    class Misspelt:
        delay_limits: ClassVar = {"frames": NO_DELAY}

        def step(self, frame: Frame) -> None: ...

    with pytest.raises(GraphError, match="'frames', which is not one of its inputs"):
        describe(Misspelt)


OPINIONS = {
    "no mask": lambda track, step: replace(track, mask=None),
    "one entry": lambda track, step: replace(track, mask=np.zeros((1, 1), bool)),
    "changing grids": lambda track, step: replace(track, mask=np.zeros((1 + step, 90 - step), bool)),
    "left edge": lambda track, step: replace(track, mask=np.array([[True] + [False] * 4])),
    "lost at times": lambda track, step: track if step % 7 else Track(None, 0.0, State.LOST),
    "left out at times": lambda track, step: track if step % 7 else None,
    "never lost": lambda track, step: track if track.box else Track(SCENE.box(0), 0.1, State.TRACKED),
}


@dataclass(frozen=True)
class OwnParams:
    opinion: str


@dataclass
class OwnOcclusion:
    params: OwnParams

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> PerTarget[Track]:
        own = {target: OPINIONS[self.params.opinion](track, frame.step) for target, track in tracks.items()}
        return {target: track for target, track in own.items() if track}


def with_own_tracks(folder, pipeline, opinion, images):
    """The boxes that the shipped stages find, when reselection learns from a user's tracks."""
    (folder / "own.toml").write_text(f"""
        extends = '{pipeline}'
        stages.own.class = '{__name__}.OwnOcclusion'
        stages.own.params.opinion = '{opinion}'
        stages.own.inputs = {{ frame = 'source.frame', tracks = 'occlusion.tracks' }}
        stages.reselect.inputs.tracks = 'own.tracks'
    """)
    return boxes(MultiTracker(folder / "own.toml"), images)


def boxes(tracker, images):
    return [tracker.update(image, add=[] if n else [SCENE.box(0)])[0].box for n, image in enumerate(images)]


@pytest.mark.parametrize("pipeline", ["default", "woodley2007"])
@pytest.mark.parametrize("opinion", OPINIONS)
def test_reselection_learns_from_any_tracks_of_a_users_own_stage(tmp_path, pipeline, opinion):
    found = with_own_tracks(tmp_path, pipeline, opinion, IMAGES[:20])
    assert min(box.overlap(SCENE.box(index)) for index, box in enumerate(found)) > 0.6


@pytest.mark.parametrize("opinion", ["no mask", "one entry", "changing grids", "never lost"])
def test_a_clear_mask_of_any_size_or_none_teaches_what_the_shipped_one_does(tmp_path, opinion):
    images = IMAGES[:10] + [np.zeros_like(IMAGES[0])] * 3 + IMAGES[13:25]
    expected = boxes(MultiTracker(), images)
    assert expected[11] is None and expected[-1]
    assert with_own_tracks(tmp_path, "default", opinion, images) == expected
