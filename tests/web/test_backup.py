"""Tracks that no other sink keeps in full are in a new file, however the run ends."""

import os
import re
import resource
import signal
from contextlib import closing
from pathlib import Path

import pytest

import haartrack
from haartrack.errors import InputError, StageError
from haartrack.stages.sinks.table import TableParams
from haartrack.stages.web import WebParams, WebViewer
from haartrack.stages.web.backup import Backup, is_full_copy, new_backup_path
from haartrack.values import Frame, State, Track
from support import runs, toys, videos
from support.pages import Client, get, kill_stage, serving

TOY = ["--pipeline", "toy.toml", "--box", str(toys.square_at(0))]
UNWATCHED = ["run", "short.mp4", *TOY, "--web", 0, "--set", "web.pace=false"]
FRAME = Frame(videos.picture(0), 0, 0.0)
TRACKS = {0: Track(toys.square_at(0), 1.0, State.TRACKED)}


def announced(text):
    return Path(re.search("The tracks will be kept in (.+)", text)[1])


def frames_in(path):
    return [int(row["frame"]) for row in runs.rows(path)]


@runs.each_runner
def test_a_clip_that_ends_before_a_page_opens_is_kept_as_out_would_keep_it(folder, runner):
    result = runs.finished(*UNWATCHED, "--out", "-", "--format", "csv", *runner, cwd=folder)
    path = announced(result.stderr)
    assert (result.returncode, path.parent, frames_in(path)) == (0, folder, list(range(30)))
    assert path.read_text() == result.stdout
    assert f"Wrote {path}" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--out", "tracks.csv"], ["--set", "web.keep=false"]])
def test_no_file_is_made_if_out_has_the_tracks_or_none_is_wanted(folder, options):
    result = runs.finished(*UNWATCHED, *options, cwd=folder)
    assert (result.returncode, "kept in" in result.stderr) == (0, False)
    assert not list(folder.glob("haartrack-*"))


def test_only_a_whole_table_in_a_file_counts_as_a_copy(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "old.csv").write_text("old")
    assert all(is_full_copy(TableParams(tmp_path / name)) for name in ("old.csv", "new.csv", "new.jsonl"))
    assert not any(is_full_copy(TableParams(tmp_path / "new", name)) for name in ("mot", "otb", "cvat"))
    assert not any(is_full_copy(TableParams(Path(it), "csv")) for it in ("-", os.devnull, tmp_path / "pipe"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "runner"),
    [
        *(
            (it, runner)
            for it in ("close", "SIGINT", "SIGHUP", "SIGKILL")
            for runner in ([], ["--in-process"])
        ),
        ("killed stage", []),
    ],
    ids=str,
)
def test_every_frame_that_a_page_has_seen_outlasts_the_run(folder, ending, runner):
    arguments = "run", "long.mp4", *TOY, *runner
    with serving(*arguments, cwd=folder, environment={"TMPDIR": str(folder)}) as (process, url):
        path = announced(process.stderr.readline())
        with closing(Client(url)) as client:
            while (seen := client.until("picture")["picture"]["index"]) < 5:
                pass
            if ending == "close":
                client.send(do="stop")
                client.until("last", True)
            elif ending == "killed stage":
                kill_stage(process, "web")
            else:
                process.send_signal(signal.Signals[ending])
        if ending == "close":
            assert any(url in line for line in process.stderr)
            assert get(f"{url}tracks/csv").body == path.read_bytes()
            with closing(Client(url)) as client:
                assert client.until("report")["report"]["backup"] == str(path)
                client.send(do="close")
    assert frames_in(path)[: seen + 1] == list(range(seen + 1))


@pytest.mark.slow
def test_an_attached_viewer_keeps_its_tracks(folder, shared_sockets):
    arguments = "run", "long.mp4", *TOY, "--name", "a", "--set", "web.keep=false"
    with serving(*arguments, cwd=folder, environment=shared_sockets) as (run, _):
        with serving("attach", "a", cwd=folder, environment=shared_sockets) as (attached, _):
            runs.wait_for_rows(path := announced(attached.stderr.readline()), 5)
            attached.terminate()
            count = int(re.search(r"Detached after (\d+)", attached.stderr.read())[1])
        run.terminate()
    assert len(frames_in(path)) == count


def test_a_graph_file_with_a_viewer_keeps_each_run_from_python(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    viewer = """[stages.page]
        class = "haartrack.stages.web.WebViewer"
        inputs = { frame = "source.frame", tracks = "results" }
        params.pace = false"""
    runs.write_graph(folder / "toy.toml", viewer)
    paths = {}
    for end in 3, 5:
        list(haartrack.track("short.mp4", toys.square_at(0), pipeline="toy.toml", end=end))
        paths[end] = announced(capsys.readouterr().err)
    assert all(frames_in(path) == list(range(end)) for end, path in paths.items())


def test_a_run_without_targets_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(WebViewer(WebParams())) as viewer:
        viewer.step(FRAME, {})
    assert not list(tmp_path.iterdir())


def test_a_file_is_never_replaced(tmp_path):
    with closing(Backup(path := tmp_path / "a.csv")) as backup:
        path.write_text("earlier")
        with pytest.raises(StageError, match="File exists"):
            backup.step(FRAME, TRACKS)
    assert path.read_text() == "earlier"


def test_a_full_disk_is_an_error_and_leaves_no_empty_file(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(StageError, match="File too large"), closing(Backup(tmp_path / "a.csv")) as backup:
            backup.step(FRAME, TRACKS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_the_home_folder_stands_in_for_a_working_folder_that_takes_no_files(tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()  # permissions would not stop root
    monkeypatch.setenv("HOME", str(tmp_path))
    assert new_backup_path().parent == tmp_path
    monkeypatch.setenv("HOME", str(gone))
    with pytest.raises(InputError, match="give --out"):
        new_backup_path()
