import csv
import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from distributed import LocalCluster

from haartrack.graph import read_plan
from haartrack.tools.batch import Method, Video, cluster, run_batch
from haartrack.values import Box
from support import labelled, spawn, toys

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


@pytest.fixture(scope="module")
def scheduler():
    """Two workers, reached over TCP as a cluster of someone else's is."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        host="tcp://127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:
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
