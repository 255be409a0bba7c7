import io
import pickle
import zipfile

import numpy as np
import pytest

from haartrack import Tracker
from haartrack.errors import InputError
from haartrack.stages.papers.woodley.storage import read_model
from haartrack.tools.scene import Scene
from haartrack.values import State
from support import labelled, spawn

SCENE = Scene((320, 180), length=12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    SCENE.write(folder / "scene.mp4")
    labelled.write_truth(folder / "truth.txt", [[np.nan] * 4, *map(SCENE.box, range(1, 12))])
    done = spawn.haartrack(
        "learn", "scene.mp4", "--truth", "truth.txt", "--updates", 5, "--out", "model.npz", cwd=folder
    )
    assert done.returncode == 0 and "from 11 frames" in done.stderr, done.stderr
    return folder


def assert_masks_at_once(pipeline, settings=None):
    tracker = Tracker(pipeline, settings=settings)
    tracker.init(SCENE.frame(0), SCENE.box(0))
    tracker.update(SCENE.frame(1))
    assert tracker.result.state is State.TRACKED
    image, (x, y, w, h) = SCENE.frame(2), SCENE.box(2).rounded()
    image[y : y + h // 3, x : x + w] = 0
    tracker.update(image)
    assert tracker.result.mask[:10].mean() > 0.7 > 0.3 > tracker.result.mask[20:].mean()


def test_a_graph_file_loads_the_model_beside_it(folder):
    (folder / "mine.toml").write_text('extends = "woodley2007"\nstages.occlusion.params.model = "model.npz"')
    assert_masks_at_once(folder / "mine.toml")


@pytest.mark.slow
def test_learning_from_one_box(folder):
    done = spawn.haartrack(
        "learn",
        "scene.mp4",
        "--box",
        SCENE.box(2),
        "--start",
        2,
        "--frames",
        8,
        "--out",
        "box.npz",
        cwd=folder,
    )
    assert done.returncode == 0 and "from 8 frames" in done.stderr, done.stderr
    assert_masks_at_once("woodley2007", {"occlusion.model": folder / "box.npz"})


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("scene.mp4 --out model.npz", "either --box or --truth"),
        ("scene.mp4 --truth truth.txt --out scene.mp4", "must end in .npz"),
        ("scene.mp4 --truth truth.txt --end 1 --out model.npz", "has no box in the chosen frames"),
        ("gone.mp4 --truth truth.txt --out model.npz", "gone.mp4"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(folder, arguments, complaint):
    files = {path: path.read_bytes() for path in folder.iterdir()}
    done = spawn.haartrack("learn", *arguments.split(), cwd=folder)
    assert done.returncode and complaint in done.stderr and done.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


def changed(data, **changes):
    arrays = {
        name: array
        for name, array in (dict(np.load(io.BytesIO(data))) | changes).items()
        if array is not None
    }
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def oversized(_):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bases.npy", bytes(8 << 20))
    return file.getvalue()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: data[:-100], "is damaged"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "Bad CRC"),
        (lambda data: pickle.dumps({"bases": np.ones((1600, 81))}), "not a model"),
        (oversized, "unpacks to over 4 MiB"),
        (lambda data: changed(data, bases=np.array([None])), "Object arrays cannot be loaded"),
        (lambda data: changed(data, haartrack_lnmf_version=None), "not a model from `haartrack learn`"),
        (lambda data: changed(data, haartrack_lnmf_version=2), "version 2; this haartrack reads version 1"),
        (lambda data: changed(data, means=None), "it has no means"),
        (
            lambda data: changed(data, bases=np.ones((900, 49), np.float32)),
            r"\(900, 49\), not float32 \(1600, 81\)",
        ),
        (lambda data: changed(data, variances=np.zeros((3, 81), np.float32)), "variances hold impossible"),
        (lambda data: changed(data, means=np.full((3, 81), np.nan, np.float32)), "means hold impossible"),
    ],
)
def test_a_bad_model_file_is_refused_with_its_cause(folder, tmp_path, spoil, complaint):
    (path := tmp_path / "bad.npz").write_bytes(spoil((folder / "model.npz").read_bytes()))
    with pytest.raises(InputError, match=complaint) as refusal:
        read_model(path)
    assert str(path) in str(refusal.value)


def test_a_missing_model_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read the model .*gone\.npz"):
        Tracker("woodley2007", settings={"occlusion.model": tmp_path / "gone.npz"}).init(
            SCENE.frame(0), SCENE.box(0)
        )
