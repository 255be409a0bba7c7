"""The VOT toolkit starts the tracker and drives it. Its library does; its command line looks for updates."""

import re
import shlex
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from haartrack import Box
from support import labelled, spawn, toys

pytest.importorskip("vot")

from vot.dataset import load_sequence
from vot.experiment.multirun import UnsupervisedExperiment
from vot.region import Mask, Polygon, Rectangle
from vot.tracker import ObjectStatus, Registry, TrackerException
from vot.workspace import LocalStorage

GRAPH = Path(__file__).with_name("doubtful.toml")


@pytest.fixture
def register(tmp_path, monkeypatch):
    def register(*options):
        command = shlex.join([*spawn.COMMAND, "trax", "--pipeline", str(GRAPH), *options])
        (tmp_path / "trackers.ini").write_text(f"[haartrack]\nprotocol = trax\ncommand = {command}\n")
        return Registry([str(tmp_path)])["haartrack"]

    monkeypatch.setenv("PYTHONPATH", spawn.ENVIRONMENT["PYTHONPATH"])
    return register


@pytest.fixture
def tracker(register):
    return register()


@pytest.fixture
def sequence(tmp_path):
    """The square vanishes in the last of eight frames."""
    pictures = labelled.write_pictures(tmp_path / "square", "{:08d}.jpg", count=8)
    cv2.imwrite(str(pictures[-1]), np.zeros((72, 96, 3), np.uint8))
    labelled.write_truth(tmp_path / "square/groundtruth.txt", labelled.boxes(8))
    return load_sequence(str(tmp_path / "square"))


def overlap(region, index):
    return Box(region.x, region.y, region.width, region.height).overlap(toys.square_at(index))


def square(index):
    return ObjectStatus(Rectangle(*toys.square_at(index)), {})


def test_an_experiment_stores_boxes_confidences_and_the_loss(tmp_path, tracker, sequence):
    experiment = UnsupervisedExperiment("baseline", LocalStorage(str(tmp_path / "workspace")))
    experiment.execute(tracker, sequence)
    (trajectory,) = experiment.gather(tracker, sequence)
    for index in range(1, 7):
        assert overlap(trajectory.region(index), index) > 0.7
        assert float(trajectory.properties(index)["confidence"]) > 0.7
    assert trajectory.region(7).is_empty() and float(trajectory.properties(7)["confidence"]) < 0.2


def test_one_process_starts_again_takes_several_objects_and_explains_a_bad_picture(tracker, sequence):
    with tracker.runtime() as runtime:
        runtime.initialize(sequence.frame(0), [square(0), square(0)])
        found, _ = runtime.update(sequence.frame(1), [square(1)])
        assert [overlap(status.region, 1) > 0.7 for status in found] == [True] * 3
        runtime.initialize(sequence.frame(5), [square(5)])
        (status,), _ = runtime.update(sequence.frame(6), [])
        assert overlap(status.region, 6) > 0.7
        Path(sequence.frame(7).filename()).write_text("not a picture")
        with pytest.raises(TrackerException) as raised:
            runtime.update(sequence.frame(7), [])
        assert "cannot be decoded" in f"{raised.value} {raised.value.log}"


def test_an_object_that_cannot_be_followed_is_absent_and_the_others_keep_their_places(tracker, sequence):
    regions = [
        Rectangle(0, 0, 0, 0),
        Rectangle(500, 0, 9, 9),
        Rectangle(5, 5, 1, 30),
        Mask(np.zeros((4, 4), np.uint8)),
        Polygon([(3, 3), (3, 3), (3, 3)]),
    ]
    bad = [ObjectStatus(region, {}) for region in regions]

    def answers(statuses, index):
        return [
            overlap(it.region, index) > 0.7 or (it.region.is_empty(), float(it.properties["confidence"]))
            for it in statuses
        ]

    absent = (True, 0)
    with tracker.runtime() as runtime:
        found, _ = runtime.initialize(sequence.frame(0), [bad[0], square(0), *bad[1:]])
        assert answers(found, 0) == (expected := [absent, True, *[absent] * 4])
        found, _ = runtime.update(sequence.frame(1), [bad[1], square(1)])
        assert answers(found, 1) == [*expected, absent, True]
        found, _ = runtime.update(sequence.frame(2), [])
        assert answers(found, 2) == [*expected, absent, True]
        runtime.initialize(sequence.frame(3), [bad[0]])
        found, _ = runtime.update(sequence.frame(4), [])
        assert answers(found, 4) == [absent]


@pytest.mark.slow
def test_a_special_region_is_absent(sequence):
    """The toolkit refuses to send one and TraX's own client crashes on one, so this writes the messages."""
    regions = [f'initialize "{region}"' for region in (0, toys.square_at(0))]
    messages = [*regions, f'frame "file://{sequence.frame(0).filename()}"', "quit"]
    done = subprocess.run(
        [*spawn.COMMAND, "trax", "--pipeline", GRAPH],
        input="".join(f"@@TRAX:{message}\n" for message in messages),
        env=spawn.ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=240,
        check=True,
    )
    states = re.findall(r'@@TRAX:state "(.*?)"', done.stdout)
    special, found = (Box(*map(float, state.split(","))) for state in states)
    assert special == (0, 0, 0, 0) and found.overlap(toys.square_at(0)) > 0.7


def write_channels(folder, channels, showing):
    """Only one channel shows the square. The others are black. Infrared and depth have 16 bits."""
    for channel in channels:
        pictures = labelled.write_pictures(folder / channel, "{:08d}.png", count=5)
        for picture, image in zip(pictures, labelled.images(5), strict=True):
            image = image * (channel == showing)
            cv2.imwrite(
                str(picture), image if channel == "color" else 7000 + 4 * image[..., 1].astype(np.uint16)
            )
    (folder / "sequence").write_text("".join(f"channels.{it}={it}/%08d.png\n" for it in channels))
    labelled.write_truth(folder / "groundtruth.txt", labelled.boxes(5))
    return load_sequence(str(folder))


@pytest.mark.parametrize(
    ("channels", "chosen"),
    [
        (["ir"], "ir"),
        pytest.param(["depth"], "depth", marks=pytest.mark.slow),
        pytest.param(["color", "depth"], None, marks=pytest.mark.slow),
        pytest.param(["color", "ir"], None, marks=pytest.mark.slow),
        pytest.param(["color", "ir"], "ir", marks=pytest.mark.slow),
    ],
)
def test_it_tracks_in_the_chosen_channel(tmp_path, register, channels, chosen):
    sequence = write_channels(tmp_path / "square", channels, showing=chosen or "color")
    tracker = register("--channel", chosen) if chosen else register()
    experiment = UnsupervisedExperiment("baseline", LocalStorage(str(tmp_path / "workspace")))
    experiment.execute(tracker, sequence)
    (trajectory,) = experiment.gather(tracker, sequence)
    assert min(overlap(trajectory.region(index), index) for index in range(1, 5)) > 0.7


@pytest.mark.slow
def test_an_unknown_channel_is_refused(tmp_path):
    done = spawn.haartrack("trax", "--pipeline", GRAPH, "--channel", "colour", cwd=tmp_path)
    assert done.returncode == 2 and "did you mean 'color'?" in done.stderr
