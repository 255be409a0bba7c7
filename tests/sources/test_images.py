import cv2
import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.stages.source import list_images, read_frames
from support.videos import number_in, picture


def save(folder, names, images=None):
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        image = picture(number) if images is None else images[number]
        cv2.imencode((folder / name).suffix, image)[1].tofile(folder / name)
    return folder


def numbers(source, *span):
    return [number_in(frame.image) for frame in read_frames(source, *span)]


@pytest.mark.parametrize(
    "names",
    [
        ["1.jpg", "2.jpg", "10.jpg", "100.jpg"],
        ["0300.jpg", "0301.JPG", "0302.jpeg", "0303.PNG"],
        ["Img9.png", "img10.bmp", "IMG11.tif", "img12.webp"],
        ["a.png", "B.png", "c.png", "D.png"],
        ["кадр 1%.png", "кадр 2%.png", "кадр 3%.png", "кадр 10%.png"],
    ],
)
def test_a_folder_is_read_in_natural_order(tmp_path, names):
    folder = save(tmp_path / "clip [1] 100% 動画", names)
    frames = list(read_frames(folder, rate=10))
    assert [(f.index, number_in(f.image), f.time, f.total) for f in frames] == [
        (n, n, n / 10, 4) for n in range(4)
    ]
    assert numbers(folder, 1, 3) == numbers(folder / "*", "0.03s", "0.1s") == [1, 2]


def test_stray_files_are_left_out(tmp_path, caplog):
    save(tmp_path, ["1.jpg", "2.jpg", "3.jpg", "preview.png", "1 copy.jpg", "._1.jpg"])
    (tmp_path / "groundtruth.txt").touch()
    (tmp_path / "Thumbs.db").touch()
    assert numbers(tmp_path) == [0, 1, 2]
    assert "left out 2 named unlike the other images" in caplog.text


def test_a_glob_chooses_between_sequences(tmp_path):
    folder = save(tmp_path / "take [2]", ["left1.png", "left02.PNG", "right1.png", "right2.png"])
    with pytest.raises(InputError, match=r"several sequences; choose by a glob like (left|right)\*"):
        list_images(folder)
    assert numbers(folder / "left*.png") == numbers(folder / "left%02d.png") == [0, 1]
    assert numbers(tmp_path / "**" / "right[0-9].png") == [2, 3]
    assert numbers(folder / "right2.png") == [3]


def test_masks_beside_frames_are_not_mixed_in(tmp_path):
    with pytest.raises(InputError, match="claim the same place"):
        list_images(save(tmp_path, ["1.jpg", "1.png", "2.jpg", "2.png"]))


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bits_keep_their_contrast_and_one_mapping(tmp_path, suffix):
    names = [f"{number}.{suffix}" for number in range(3)]
    full = save(tmp_path / "full", names, [picture(number).astype(np.uint16) * 257 for number in range(3)])
    assert all(np.array_equal(frame.image, picture(frame.index)) for frame in read_frames(full))

    thermal = [8000 + picture(number)[..., 1].astype(np.uint16) for number in range(3)]
    thermal[2][:8, :8] = 20000
    frames = list(read_frames(save(tmp_path / "thermal", names, thermal)))
    assert [number_in(frame.image) for frame in frames] == [0, 1, 2]
    assert len({int(frame.image[60, 100, 0]) for frame in frames}) == 1


def test_a_bad_image_is_named_after_the_good_ones_are_given(tmp_path):
    save(tmp_path, ["1.png", "2.png"], [picture(0), picture(1, (200, 100))])
    frames = read_frames(tmp_path)
    assert next(frames).index == 0
    with pytest.raises(InputError, match=r"2\.png is 200x100, but the first was 160x96"):
        next(frames)
    for content in (b"", b"not a picture"):
        (tmp_path / "2.png").write_bytes(content)
        with pytest.raises(InputError, match=r"2\.png cannot be decoded"):
            numbers(tmp_path)


def test_a_folder_without_images_points_to_the_one_inside(tmp_path):
    save(tmp_path / "img", ["1.png"])
    assert list_images(tmp_path) == []
    with pytest.raises(InputError, match=r"holds no images; did you mean .*img"):
        read_frames(tmp_path)
    with pytest.raises(InputError, match="no image matches"):
        read_frames(tmp_path / "img" / "*.jpg")
