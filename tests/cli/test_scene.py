import av
import numpy as np
import pytest

from haartrack.tools.scene import Scene


def test_a_seed_fixes_every_pixel_whatever_the_order():
    forwards = list(Scene((160, 90), 4, seed=3))
    assert np.array_equal(Scene((160, 90), 4, seed=3).frame(3), forwards[3])
    assert not np.array_equal(Scene((160, 90), 4, seed=4).frame(3), forwards[3])


@pytest.mark.parametrize("size", [(320, 180), (161, 121), (90, 200), (32, 18)])
def test_the_story_is_the_same_at_any_size(size):
    scene = Scene(size, lap=100)
    assert scene.frame(0).shape == (size[1], size[0], 3)
    assert scene.box(0).overlap(scene.lookalike(0)) == 0 < scene.box(25).overlap(scene.lookalike(25))
    assert max(map(scene.hidden, range(60))) == 0
    assert any(0.2 < scene.hidden(index) < 0.8 for index in range(60, 75))
    assert scene.truth(75) is None
    assert scene.truth(95) == scene.box(195)


@pytest.mark.parametrize("index", [0, 40])
def test_the_true_box_fits_the_target(index):
    scene = Scene()
    x, y, w, h = scene.box(index).rounded()
    around = np.s_[y - 8 : y + h + 8, x - 8 : x + w + 8]
    change = np.abs(scene.frame(index)[around].astype(int) - scene.frame(225)[around]).max(axis=2)
    rows, columns = np.nonzero(change > 30)
    found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert found == pytest.approx((8, 8, w + 8, h + 8), abs=1)


def test_the_video_holds_the_frames(tmp_path):
    scene = Scene((160, 90), 12, rate=25)
    with av.open(scene.write(tmp_path / "scene.mp4")) as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 25)
    assert np.abs(frames[11].to_ndarray(format="bgr24").astype(int) - scene.frame(11)).mean() < 4
