"""What TableSink and Recorder promise about the files that they write."""

import os
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from haartrack.errors import InputError, StageError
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
