import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.tools.evaluation.truth import read_truth

NOWHERE = [np.nan] * 4


def read(folder, text, **options):
    (path := folder / "groundtruth.txt").write_bytes(text.encode())
    return read_truth(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "10,20,30,40\n11,21,30.5,40\n",
        "10\t20\t30\t40\n11\t21\t30.5\t40",
        "10 \t20\t 30\t40\n11\t21 30.5\t40\n",
        "10,20,30,40\r\n11,21,30.5,40\r\n\r\n",
        "10,20,30,40\r11,21,30.5,40\r",
        "\ufeff10;20;30;40\n11;21;30,5;40\n",
        "My clip\nHeight,Width,Left,Top\n40,30,10,20\n40,30.5,11,21\n",
        "10,20,40,20,40,60,10,60\n11,40,20,21,41.5,45,30,61\n",
    ],
    ids=["commas", "tabs", "spaces among tabs", "CRLF", "CR", "spreadsheet", "header", "four corners"],
)
def test_every_spelling_gives_the_same_boxes(tmp_path, text):
    assert read(tmp_path, text).boxes.tolist() == [[10, 20, 30, 40], [11, 21, 30.5, 40]]


@pytest.mark.parametrize("options", [{}, {"origin": 1}, {"corners": True, "origin": 1}])
def test_nan_is_absent_and_zeros_are_unlabelled(tmp_path, options):
    truth = read(tmp_path, "1,2,30,40\nNaN,NaN,NaN,NaN\n0,0,0,0\n", **options)
    assert truth.present.tolist() == [True, False, False]
    assert truth.labelled.tolist() == [True, True, False]


def test_corners_include_their_last_pixel(tmp_path):
    assert read(tmp_path, "142,125,232,164", corners=True, origin=1).boxes.tolist() == [[141, 124, 91, 40]]


def test_masks_that_the_vot_toolkit_writes_become_their_bounds(tmp_path):
    shapes = pytest.importorskip("vot.region")
    diamond = np.zeros((40, 50), np.uint8)
    diamond[10:15, 22] = diamond[12, 19:26] = 1
    text = "\n".join(str(shapes.Mask(mask, optimize=True)) for mask in (diamond, 0 * diamond))
    truth = read(tmp_path, text)
    np.testing.assert_equal(truth.boxes, [[19, 10, 7, 5], NOWHERE])
    assert truth.labelled.all()


def test_flags_make_a_boxed_target_absent(tmp_path):
    (tmp_path / "full_occlusion.txt").write_text("0,1,0,0,0")
    (tmp_path / "out_of_view.txt").write_text("0,0,1,0,1")
    truth = read(tmp_path, "1,2,3,4\n1,2,3,4\n1,2,3,4\n1,1,-1,-1\n0,0,0,0\n")
    np.testing.assert_equal(truth.boxes, [[1, 2, 3, 4], *[NOWHERE] * 4])
    assert truth.labelled.all()


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1,2,3,4\n1,2,3\n", {}, "line 2: it has 3 values"),
        ("1,2,3,4\n1,2,3,inf\n", {}, "line 2: a box must be finite"),
        ("1,2,3,4\n1,2,3,4o\n", {}, "line 2: h is '4o'"),
        ("m1,2,3,4,0,12\n1,2,3,4\n", {}, "some of its rows are VOT masks"),
        ("x1,y1,x2,y2\n1,2,3,4\n", {}, "header that names x, y, w, h"),
        ("100,100,20,20\n", {"corners": True}, "line 1: the second corner comes before the first"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, **options)


def test_too_few_flags_are_refused(tmp_path):
    (tmp_path / "absence.label").write_text("0\n")
    with pytest.raises(InputError, match=r"absence\.label: it has 1 flags for 2 boxes"):
        read(tmp_path, "1,2,3,4\n1,2,3,4\n")
