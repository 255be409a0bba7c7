import cv2
import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.tools.evaluation import find_clips
from support import labelled

BOX = [11, 21, 30, 40]
FROM_ONE = [10, 20, 30, 40]


def pictures(folder, numbers, pattern="{:04d}.png"):
    """Each picture holds its own number."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cv2.imwrite(
            str(folder / pattern.format(number)), np.full((4, 4, 3), (*divmod(number, 256), 0), np.uint8)
        )


def truth(path, rows=3):
    labelled.write_truth(path, [BOX] * rows)


def found(root, *only):
    """For each clip: the numbers of its pictures, and its first box."""
    return {
        clip.name: (
            [256 * int(image[0, 0, 0]) + int(image[0, 0, 1]) for image in clip.images()],
            clip.truth.boxes[0].tolist(),
        )
        for clip in find_clips(root, only)
    }


def test_otb(tmp_path):
    for name in "Bolt", "Jogging", "Human4":
        pictures(tmp_path / name / "img", [1, 2, 3])
    for name in (
        "Bolt/groundtruth_rect",
        *(f"{n}/groundtruth_rect.{i}" for n in ("Jogging", "Human4") for i in "12"),
    ):
        truth(tmp_path / f"{name}.txt")
    (tmp_path / "Human4/groundtruth_rect.1.txt").write_text("")
    assert found(tmp_path) == dict.fromkeys(
        ["Bolt", "Human4", "Jogging.1", "Jogging.2"], ([1, 2, 3], FROM_ONE)
    )


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([1, 2, 299, 300, 301, 302], [300, 301, 302]),
        ([300, 301, 302], [300, 301, 302]),
        ([1, 2, 3], [1, 2, 3]),
    ],
    ids=["whole folder", "trimmed", "trimmed and renumbered"],
)
def test_otb_david_starts_at_picture_300(tmp_path, numbers, expected):
    pictures(tmp_path / "David/img", numbers)
    truth(tmp_path / "David/groundtruth_rect.txt")
    assert found(tmp_path) == {"David": (expected, FROM_ONE)}


@pytest.mark.parametrize(
    ("labels", "folder", "pattern"),
    [
        ("sequences/bag/groundtruth.txt", "sequences/bag/color", "{:08d}.png"),
        ("bag/groundtruth.txt", "bag", "{:08d}.png"),
        ("luggage/bag/groundtruth.txt", "luggage/bag/img", "{:08d}.png"),
        ("bag/bag_gt.txt", "bag/imgs", "img{:05d}.png"),
    ],
    ids=["VOT", "early VOT and GOT-10k", "LaSOT", "DSST"],
)
def test_layouts_with_pixels_from_zero(tmp_path, labels, folder, pattern):
    pictures(tmp_path / folder, [1, 2, 3], pattern)
    truth(tmp_path / labels)
    assert found(tmp_path) == found((tmp_path / labels).parent) == {"bag": ([1, 2, 3], BOX)}


def test_tld_is_known_by_its_init_file(tmp_path):
    pictures(tmp_path / "06_car", [1, 2, 3])
    truth(tmp_path / "06_car/gt.txt")
    with pytest.raises(InputError, match="may hold corners"):
        find_clips(tmp_path)
    truth(tmp_path / "06_car/init.txt", rows=1)
    assert found(tmp_path) == {"06_car": ([1, 2, 3], [10, 20, 20, 20])}


@pytest.mark.parametrize(("rate", "start"), [("", 577), ("_10fps", 193)])
def test_uav123_parts_share_a_folder(tmp_path, caplog, rate, start):
    pictures(tmp_path / f"data_seq/UAV123{rate}/truck4", [1, 2, 3, start, start + 1, start + 2])
    for name in (
        f"UAV123{rate}/truck4_1",
        f"UAV123{rate}/truck4_2",
        f"UAV123{rate}/att/truck4_1",
        "UAV20L/truck4",
    ):
        truth(tmp_path / f"anno/{name}.txt")
    later = [start, start + 1, start + 2]
    assert found(tmp_path) == {"truck4_1": ([1, 2, 3], FROM_ONE), "truck4_2": (later, FROM_ONE)}
    assert not caplog.records
    if not rate:
        assert list(found(tmp_path / "anno/UAV20L")) == ["truck4"]


@pytest.mark.parametrize(("rows", "frames"), [(3, 5), (5, 3)])
def test_unequal_counts_are_cut_to_the_shorter_with_a_warning(tmp_path, caplog, rows, frames):
    pictures(tmp_path / "car/img", range(1, frames + 1))
    truth(tmp_path / "car/groundtruth.txt", rows)
    assert found(tmp_path) == {"car": ([1, 2, 3], BOX)}
    assert f"car has {rows} rows for {frames} pictures" in caplog.text


def test_a_clip_starts_where_its_target_first_shows(tmp_path):
    pictures(tmp_path / "late", [1, 2, 3, 4])
    labelled.write_truth(tmp_path / "late/groundtruth.txt", [[np.nan] * 4, [0] * 4, BOX, BOX])
    assert found(tmp_path) == {"late": ([3, 4], BOX)}


def test_a_video_wins_over_a_snapshot_beside_it(tmp_path):
    labelled.write_video(tmp_path / "a/video.mp4", count=5)
    labelled.write_video(tmp_path / "a/recording.mp4", count=2)
    pictures(tmp_path / "a", [1])
    truth(tmp_path / "a/groundtruth.txt", rows=5)
    (clip,) = find_clips(tmp_path)
    assert [image.shape for image in clip.images()] == [(72, 96, 3)] * 5


def test_clips_of_one_name_are_told_apart_and_links_followed_once(tmp_path):
    for name in "day/car", "night/car":
        pictures(tmp_path / name, [1, 2, 3])
        truth(tmp_path / name / "groundtruth.txt")
    (tmp_path / "day/up").symlink_to(tmp_path)
    (tmp_path / "favourite").symlink_to(tmp_path / "day/car")
    assert list(found(tmp_path)) == ["day/car", "favourite", "night/car"]
    assert list(found(tmp_path, "night/car")) == ["night/car"]
    with pytest.raises(InputError, match="did you mean 'favourite'"):
        find_clips(tmp_path, ["favorite"])


def test_folders_with_nothing_to_score_are_refused(tmp_path, caplog):
    with pytest.raises(InputError, match="is not a folder"):
        find_clips(tmp_path / "missing")
    truth(tmp_path / "test_000001/groundtruth.txt", rows=1)
    with pytest.raises(InputError, match="has no frames"):
        find_clips(tmp_path)
    pictures(tmp_path / "test_000001", [1, 2, 3])
    pictures(tmp_path / "blank", [1, 2, 3])
    (tmp_path / "blank/groundtruth.txt").touch()
    with pytest.raises(InputError, match="has no clips"):
        find_clips(tmp_path)
    assert "test_000001 is left out" in caplog.text and "blank is left out" in caplog.text
