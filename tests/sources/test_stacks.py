"""Files of many pages: TIFF stacks and animations."""

import random
import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image  # matplotlib brings it

from haartrack.errors import InputError
from haartrack.stages.source import read_frames, stacks
from support.videos import number_in, picture


def save(path, numbers=range(40), deep=False, **options):
    images = [picture(number)[..., ::-1] for number in numbers]
    pages = [Image.fromarray(8000 + it[..., 1].astype(np.uint16) if deep else it) for it in images]
    pages[0].save(path, save_all=True, append_images=pages[1:], **options)
    return path


def seen(*arguments, **options):
    frames = read_frames(*arguments, **options)
    return [(frame.index, number_in(frame.image), round(frame.time, 6), frame.total) for frame in frames]


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw", "strip_size": 2000}, {"big_tiff": True}])
def test_a_tiff_gives_every_page(tmp_path, caplog, deep, options):
    path = save(tmp_path / "a.tif", deep=deep, **options)
    assert seen(path, rate=10) == [(n, n, n / 10, 40) for n in range(40)]
    assert seen(path, 30, "3.2s", rate=10) == [(30, 30, 3.0, 2), (31, 31, 3.1, 2)]
    assert not caplog.messages


def test_pages_keep_their_pixels_in_either_byte_order_and_with_a_predictor(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [picture(n).astype(np.uint16) * 257 for n in range(3)])
    grey = [Image.fromarray((picture(n)[..., 1].astype(np.uint16) * 257).astype(">u2")) for n in range(3)]
    grey[0].save(tmp_path / "b.tif", save_all=True, append_images=grey[1:])
    assert (tmp_path / "b.tif").read_bytes().startswith(b"MM")
    assert np.array_equal(
        [it.image for it in read_frames(tmp_path / "a.tif")], [picture(n) for n in range(3)]
    )
    assert np.array_equal(list(read_frames(tmp_path / "b.tif"))[2].image[..., 0], picture(2)[..., 1])


def test_imagej_stacks_keep_their_interval_and_need_tags_for_one_page_only(tmp_path):
    text = "ImageJ=1.54\nimages=5\nframes=5\nfinterval=250\ntunit=ms\n"
    expected = [(n, n, n / 4, 5) for n in range(5)]
    assert seen(save(tmp_path / "a.tif", range(5), description=text)) == expected
    path = save(tmp_path / "b.tif", [0], description=text)
    first = picture(0)[..., ::-1].tobytes()
    head = path.read_bytes().partition(first)[0]
    path.write_bytes(head + b"".join(picture(n)[..., ::-1].tobytes() for n in range(5)))
    assert seen(path) == expected
    with pytest.raises(InputError, match="interleaves channels=2 and frames=3"):
        seen(save(tmp_path / "c.tif", range(6), description="ImageJ=1.54\nimages=6\nchannels=2\nframes=3\n"))


@pytest.mark.parametrize(("name", "deep"), [("a.png", False), ("a.apng", True), ("a.webp", False)])
def test_an_animation_keeps_its_own_times(tmp_path, name, deep):
    path = save(tmp_path / name, range(4), deep, duration=[100, 50, 200, 40], loop=0)
    assert seen(path) == [(0, 0, 0, 4), (1, 1, 0.1, 4), (2, 2, 0.15, 4), (3, 3, 0.35, 4)]
    assert seen(path, "0.1s", "0.3s") == [(1, 1, 0.1, 2), (2, 2, 0.15, 2)]
    assert seen(path, "1s", rate=2) == [(2, 2, 1, 2), (3, 3, 1.5, 2)]


def test_a_folder_joins_the_pages_of_its_files(tmp_path):
    for name, numbers in {"1.tif": [0, 1, 2], "2.png": [3], "3.png": [4, 5], "4.webp": [6, 7]}.items():
        save(tmp_path / name, numbers)
    assert seen(tmp_path, rate=1) == seen(tmp_path / "*", rate=1) == [(n, n, n, 8) for n in range(8)]
    assert seen(tmp_path, 5, 7, rate=1) == [(5, 5, 5, 2), (6, 6, 6, 2)]


def test_a_stack_takes_flat_memory_and_as_many_reads_for_each_page(tmp_path, monkeypatch):
    reads, read = [0], stacks._Tiff._read
    monkeypatch.setattr(stacks._Tiff, "_read", lambda *it: reads.append(reads.pop() + 1) or read(*it))
    cv2.imwritemulti(
        str(path := tmp_path / "a.tif"), [picture(n) for n in range(200)], [cv2.IMWRITE_TIFF_COMPRESSION, 1]
    )
    tracemalloc.start()
    assert sum(1 for _ in read_frames(path)) == 200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10
    assert reads[0] < 200 * 30


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_a_file_that_is_cut_short_never_loses_pages_silently(tmp_path, caplog, name):
    content = (path := save(tmp_path / name, range(6))).read_bytes()
    for size in random.Random(0).sample(range(len(content) * 4 // 5), 12):
        path.write_bytes(content[:size])
        caplog.clear()
        try:
            frames = seen(path)
        except InputError as error:
            assert name in str(error)
        else:
            assert [number for _, number, _, _ in frames] == list(range(len(frames)))
            assert "cut short" in caplog.text
