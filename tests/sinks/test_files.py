"""What TableSink and Recorder promise about the files that they write."""

import os
import threading
import tracemalloc
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from haartrack.errors import InputError, StageError
from haartrack.stages.sinks import files
from haartrack.stages.sinks.recorder import Recorder, RecorderParams
from haartrack.stages.sinks.table import TableParams, TableSink
from haartrack.values import Box, Frame, State, Track

TRACKS = {0: Track(Box(4, 4, 8, 8), 1.0, State.TRACKED)}


def frame(index=0):
    return Frame(np.zeros((32, 32, 3), np.uint8), index, index / 25, labels={0: "cat"})


def table(path):
    return TableSink(TableParams(path))


def recorder(path):
    return Recorder(RecorderParams(path))


each_sink = pytest.mark.parametrize(
    ("build", "name"), [(table, "a.csv"), (table, "a.xml"), (recorder, "a.mp4"), (recorder, "a.mkv")]
)


@each_sink
def test_nothing_is_touched_before_the_first_step(build, name, tmp_path):
    build(tmp_path / name).close()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / name).write_text("earlier")
    build(tmp_path / name).close()
    assert (tmp_path / name).read_text() == "earlier"


@each_sink
def test_an_unwritable_place_is_refused_at_once(build, name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / "file").touch()
    for path, cause in {
        name: "Is a directory",
        f"missing/{name}": "there is no folder",
        f"file/{name}": "Not a directory",
        "x" * 300 + name: "too long",
    }.items():
        with pytest.raises(InputError, match=cause):
            build(tmp_path / path)


@each_sink
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named(build, name, tmp_path):
    (tmp_path / name).symlink_to("/dev/full")
    with (
        pytest.raises(StageError, match=f"cannot write .*{name}: No space left on device"),
        closing(build(tmp_path / name)) as sink,
    ):
        for index in range(3):
            sink.step(frame(index), TRACKS)


def test_rows_reach_the_disk_while_the_source_stalls(tmp_path, monkeypatch):
    synced = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda file: synced.set())
    with closing(table(tmp_path / "a.csv")) as sink:
        sink.step(frame(), TRACKS)
        assert (tmp_path / "a.csv").read_text().endswith("tracked,0.0,cat\n")
        assert synced.wait(60)


@pytest.mark.parametrize(
    ("name", "chosen"), [("a.CSV", "csv"), ("a.jsonl", "jsonl"), ("-", "jsonl"), ("a.xml", "cvat")]
)
def test_the_name_tells_the_format(name, chosen):
    assert TableParams(Path(name)).chosen_format == chosen
    assert TableParams(Path(name), "MOT").chosen_format == "mot"


@each_sink
def test_a_file_that_another_run_is_writing_is_refused_and_left_alone(build, name, tmp_path):
    path, alone = tmp_path / name, tmp_path / f"alone-{name}"
    (tmp_path / f"link-{name}").symlink_to(path)
    first, undisturbed, started_together = build(path), build(alone), build(path)
    for index in range(4):
        first.step(frame(index), TRACKS)
        undisturbed.step(frame(index), TRACKS)
        with pytest.raises(InputError, match="another run is writing it"):
            build(tmp_path / f"link-{name}")
    with pytest.raises(StageError, match="another run is writing it"), closing(started_together):
        started_together.step(frame(), TRACKS)
    first.close()
    undisturbed.close()
    assert path.stat().st_size == alone.stat().st_size
    build(path).close()  # free again


def cvat_frames(path):
    return [int(box.get("frame")) for box in ElementTree.parse(path).iter("box")]


def test_cvat_is_always_a_whole_document_and_keeps_up_with_the_run(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(files, "time", clock)
    path, now = tmp_path / "a.xml", 0.0
    path.write_text("earlier")
    path.chmod(0o640)
    with closing(table(path)) as sink:
        sink.step(frame(0), TRACKS)
        assert path.read_text() == "earlier"
        now = 1.0
        sink.step(frame(1), TRACKS)
        sink.step(frame(2), TRACKS)
        assert cvat_frames(path) == [0, 1]
    assert cvat_frames(path) == [0, 1, 2]
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o640, [path])


def test_cvat_takes_no_more_memory_as_the_run_goes_on(tmp_path):
    with closing(table(tmp_path / "a.xml")) as sink:
        tracemalloc.start()
        try:
            held = []
            for index in range(6000):
                sink.step(frame(index), TRACKS)
                if index in (3000, 5999):
                    held.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
    assert held[1] - held[0] < 3000 * 20  # an element is over 100 bytes
    assert cvat_frames(tmp_path / "a.xml") == list(range(6000))
