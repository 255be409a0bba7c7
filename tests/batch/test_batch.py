import csv
import json
import threading
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import av
import psutil
import pytest
from distributed import LocalCluster

from haartrack.graph import read_plan
from haartrack.tools.batch import Method, Video, cluster, read_manifest, run_batch
from haartrack.values import Box, Frame, PerTarget, Track
from support import labelled, spawn, toys
from support.videos import write_video

START = toys.square_at(0)
GRAPH = f"""
extends = {json.dumps(str(toys.GRAPH))}
results = "fragile.tracks"
stages.source.class = "haartrack.stages.source.VideoSource"
stages.fragile.class = "support.mishaps.Fragile"
stages.fragile.inputs = {{ frame = "source.frame", tracks = "best.tracks" }}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "graph.toml").write_text(GRAPH)
    labelled.write_video(tmp_path / "a.mp4")
    labelled.write_pictures(tmp_path / "day/b", count=12)
    return tmp_path


def local_cluster(workers, threads):
    """Reached over TCP, as a cluster of someone else's is."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        processes=False,
        host="tcp://127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(workers=2, threads=1) as running:
        yield running.scheduler_address


def batch(folder, scheduler, videos, **method):
    method = Method(read_plan(folder / "graph.toml"), **method)
    outcomes = run_batch(videos, method, folder / "out", lambda waiting: cluster(scheduler, None, waiting))
    return {outcome.video.name: (outcome.status, *outcome.messages) for outcome in outcomes}


def follows_the_square(path, frames, targets=1):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(row["frame"]), int(row["id"])) for row in rows] == [
        (frame, target) for frame in range(frames) for target in range(targets)
    ]
    return all(
        Box(*(float(row[k]) for k in "xywh")).overlap(toys.square_at(int(row["frame"]))) > 0.7 for row in rows
    )


def test_one_failure_stops_no_other_and_leaves_no_file(folder, scheduler):
    (folder / "day/b/0009.png").write_text("not a picture")
    videos = [
        Video("a", folder / "a.mp4", (START, START)),
        Video("broken", folder / "day/b", (START,)),
        Video("missing", folder / "missing.mp4", (START,)),
        Video("outside", folder / "a.mp4", (Box(500, 0, 9, 9),)),
    ]
    outcomes = batch(folder, scheduler, videos)
    assert outcomes.pop("a") == ("tracked",)
    for name, cause in {"broken": "0009.png", "missing": "no such file", "outside": "outside the"}.items():
        assert outcomes[name][0] == "failed" and cause in outcomes[name][1]
    assert follows_the_square(folder / "out/a.csv", frames=20, targets=2)
    assert [path.name for path in (folder / "out").rglob("*") if path.is_file()] == ["a.csv", "a.csv.receipt"]


def test_a_rerun_does_only_what_is_missing_or_has_changed(folder, scheduler):
    a, b = Video("a", folder / "a.mp4", (START,)), Video("day/b", folder / "day/b", (START,))

    def redone(*videos, **method):
        return {
            name
            for name, (status,) in batch(folder, scheduler, videos, **method).items()
            if status == "tracked"
        }

    assert redone(a, b) == {"a", "day/b"}
    (folder / "out/a.csv").write_text("corrected by hand")
    assert redone(a, b) == set()
    assert (folder / "out/a.csv").read_text() == "corrected by hand"
    (folder / "out/a.csv").unlink()
    assert redone(a, b) == {"a"}
    labelled.write_pictures(folder / "day/b", count=14)
    assert redone(a, b) == {"day/b"}
    assert follows_the_square(folder / "out/day/b.csv", frames=14)
    assert redone(Video("a", a.source, (START, START)), b) == {"a"}
    assert redone(b, seed=1) == {"day/b"}
    (folder / "graph.toml").write_text(GRAPH + "stages.particles.params.count = 150")
    assert redone(b, seed=1) == {"day/b"}


def test_a_file_that_no_batch_wrote_is_kept(folder, scheduler):
    (folder / "out").mkdir()
    (folder / "out/a.csv").write_text("mine")
    ((status, cause),) = batch(folder, scheduler, [Video("a", folder / "a.mp4", (START,))]).values()
    assert status == "failed" and "no batch wrote it" in cause
    assert (folder / "out/a.csv").read_text() == "mine"


def test_a_warning_on_a_worker_reaches_the_user(folder, scheduler):
    (folder / "day/b/preview.png").touch()
    ((status, warning),) = batch(folder, scheduler, [Video("b", folder / "day/b", (START,))]).values()
    assert status == "tracked" and "preview.png" in warning


def write_cut_short(path):
    write_video(path, 30, opening={"options": {"movflags": "faststart"}}, bf="0")
    with av.open(path) as container:
        packet = list(container.demux())[20]
    path.write_bytes(path.read_bytes()[: packet.pos])
    return path


def test_a_damaged_video_is_reported_on_every_run(folder, scheduler):
    videos = [Video("cut", write_cut_short(folder / "cut.mp4"), (START,))]
    ((status, warning),) = batch(folder, scheduler, videos).values()
    assert status == "tracked" and "cut.mp4 is cut short: it gave 20 frames" in warning
    for _ in range(2):
        assert batch(folder, scheduler, videos) == {"cut": ("skipped", warning)}
    write_video(folder / "cut.mp4", 30)
    assert batch(folder, scheduler, videos) == {"cut": ("tracked",)}
    assert batch(folder, scheduler, videos) == {"cut": ("skipped",)}


class InStep:
    """Keeps four videos under way together, from their first frame until they are closed."""

    barrier = threading.Barrier(4, timeout=60)

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> PerTarget[Track]:
        if frame.step == 0:
            self.barrier.wait()
        return tracks

    def close(self):
        self.barrier.wait()


def test_videos_on_the_threads_of_one_worker_get_only_their_own_warnings(folder):
    (folder / "graph.toml").write_text(GRAPH.replace("support.mishaps.Fragile", f"{__name__}.InStep"))
    cut, similar = write_cut_short(folder / "cut.mp4"), write_cut_short(folder / "cut.mp4 2.mp4")
    sources = {"whole": folder / "a.mp4", "cut": cut, "again": cut, "similar": similar}
    with local_cluster(workers=1, threads=4) as running:
        videos = [Video(name, source, (START,)) for name, source in sources.items()]
        outcomes = batch(folder, running.scheduler_address, videos)
    assert outcomes.pop("whole") == ("tracked",)
    for name, (status, warning) in outcomes.items():
        assert status == "tracked" and warning.startswith(f"{sources[name]} is cut short")


def test_a_receipt_of_version_1_marks_a_batchs_table_whose_video_must_be_checked_again(folder, scheduler):
    (folder / "out/.haartrack").mkdir(parents=True)
    (folder / "out/cut.csv").write_text("an earlier table")
    receipt = folder / "out/.haartrack/cut.csv.receipt"
    receipt.write_text("version 1\n3b1f6c0d9e8a47d2b5c4f1a09e7d6c5b4a39281706f5e4d3c2b1a09876543210\n")
    videos = [Video("cut", write_cut_short(folder / "cut.mp4"), (START,))]
    ((status, warning),) = batch(folder, scheduler, videos).values()
    assert status == "tracked" and "cut short" in warning
    assert batch(folder, scheduler, videos) == {"cut": ("skipped", warning)}
    heading, digest, _ = receipt.read_text().splitlines()
    assert heading == "version 2"
    receipt.write_text(f"version 1\n{digest}\n")  # of this very job, but silent about the damage
    assert batch(folder, scheduler, videos) == {"cut": ("tracked", warning)}


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("role", ["manifest", "keyframes", "video", "graph"])
def test_an_output_never_replaces_an_input_even_if_it_has_a_receipt(folder, scheduler, role, linked):
    assert batch(folder, scheduler, [Video("a", folder / "a.mp4", (START,))]) == {"a": ("tracked",)}
    path = output = folder / "out/a.csv"
    if linked:
        (path := folder / "link.csv").symlink_to(output)
    videos = [Video("a", folder / "a.mp4", (START, START))]
    if role == "manifest":
        path.write_text(f"source,x,y,w,h,name\n{folder / 'a.mp4'},{START},a\n")
        videos = read_manifest(path)
    elif role == "keyframes":
        (folder / "graph.toml").write_text(GRAPH + f"stages.source.params.keyframes = '{path}'")
    elif role == "video":
        path.write_bytes((folder / "a.mp4").read_bytes())
        videos.append(Video("other", path, (START,)))
    else:
        path.write_text(GRAPH)
        (folder / "graph.toml").write_text(f"extends = '{path}'")
    before = output.read_bytes()
    status, cause = batch(folder, scheduler, videos, seed=1)["a"]
    assert status == "failed" and "would overwrite the input" in cause
    assert output.read_bytes() == before


@pytest.mark.slow
def test_the_command_reports_and_counts_a_damaged_video_each_time(folder):
    write_cut_short(folder / "cut.mp4")
    (folder / "videos.csv").write_text(f"source,x,y,w,h\na.mp4,{START}\ncut.mp4,{START}\n")
    for counts in "2 tracked, 0 skipped", "0 tracked, 2 skipped":
        done = spawn.haartrack("batch", "videos.csv", "--pipeline", "graph.toml", "--workers", 1, cwd=folder)
        assert done.stdout.startswith(f"{counts}, 0 failed; 1 damaged or with other warnings;")
        (line,) = done.stderr.splitlines()
        assert line.startswith("haartrack: warning: cut: ") and "cut short" in line and done.returncode == 0


@pytest.mark.slow
def test_the_command_tracks_on_a_local_cluster_and_then_skips(folder):
    (folder / "videos.csv").write_text(f"source,x,y,w,h\na.mp4,{START}\nday/b,{START}\ngone.mp4,{START}\n")
    done = spawn.haartrack("batch", "videos.csv", "--pipeline", "graph.toml", "--workers", 2, cwd=folder)
    assert done.stdout.startswith("2 tracked, 0 skipped, 1 failed; 32 frames")
    (line,) = done.stderr.splitlines()
    assert line.startswith("haartrack: error: gone: ") and done.returncode == 1
    assert follows_the_square(folder / "tracks/a.csv", 20) and follows_the_square(
        folder / "tracks/day/b.csv", 12
    )

    (folder / "videos.csv").write_text(f"source,x,y,w,h\na.mp4,{START}\nday/b,{START}\n")
    done = spawn.haartrack("batch", "videos.csv", "--pipeline", "graph.toml", cwd=folder)
    assert done.stdout.startswith("0 tracked, 2 skipped, 0 failed") and done.returncode == 0


@pytest.mark.slow
def test_a_video_that_kills_its_worker_fails_alone(folder):
    rows = [f"a.mp4,{START},{name}" for name in ("fatal", "fatal", "fatal", "one", "two")]
    (folder / "videos.csv").write_text("\n".join(["source,x,y,w,h,name", *rows]))
    done = spawn.haartrack("batch", "videos.csv", "--pipeline", "graph.toml", "--workers", 1, cwd=folder)
    assert done.stdout.startswith("2 tracked, 0 skipped, 1 failed")
    assert done.stderr.startswith("haartrack: error: fatal: its worker died")
    assert sorted(path.name for path in (folder / "tracks").glob("*.csv")) == ["one.csv", "two.csv"]
    spawn.haartrack(
        "run", "a.mp4", "--box", START, "--pipeline", "graph.toml", "--out", "run.csv", cwd=folder
    )
    assert (folder / "tracks/one.csv").read_bytes() == (folder / "run.csv").read_bytes()


@pytest.mark.slow
def test_a_local_cluster_is_on_loopback_behind_tls_and_serves_no_page():
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {it.laddr for process in family for it in process.net_connections() if it.status == "LISTEN"}

    before = listening()
    with cluster(None, 1, tasks=1) as client:
        opened = listening() - before
        assert opened and {address.ip for address in opened} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://") and client.security.require_encryption
        pages = client.scheduler_info()["services"]["dashboard"]
        for page in "status", "metrics", "json/identity.json":
            with pytest.raises(HTTPError, match="404"):
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{pages}/{page}")
    assert listening() <= before
