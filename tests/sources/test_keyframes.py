import numpy as np
import pytest

import haartrack
from haartrack.errors import InputError
from haartrack.stages.source.keyframes import Keyframes
from haartrack.values import Box, Command, Frame
from support.toys import square_at
from support.videos import toy_graph, write_video

IMAGE = np.zeros((100, 200, 3), np.uint8)
A, B = Box(10, 20, 30.5, 40), Box(50, 5, 8, 9)


def commands(tmp_path, text, indices=range(8), boxes=()):
    (tmp_path / "boxes.csv").write_text(text, encoding="utf-8", newline="")
    keyframes = Keyframes(tmp_path / "boxes.csv", boxes)
    return {index: due for index in indices if (due := keyframes.due(Frame(IMAGE, index, index / 25)))}


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,x,y,w,h\n0,0,10,20,30.5,40\n3,4,50,5,8,9\n5,0,,,,\n",
        "\ufeffMy boxes\r\n\r\nTrack ID;Frame;Left;Top;Width;Height\r\n"
        "0;5\r\n4;3;50;5;8;9\r\n0;0;10;20;30,5;40",
        "frame\tid\tx1\ty1\tx2\ty2\n0\t0\t10\t20\t40.5\t60\n3\t4\t50\t5\t58\t14\n5\t0\tnan\tnan\tnan\tnan\n",
        "frame,id,x,y,w,h,state\n0,0,10,20,30.5,40,Tracked\n1,0,,,,,LOST\n3,4,50,5,8,9,\n5,0\n6,0\n",
    ],
)
def test_rows_add_and_remove_however_they_are_saved(tmp_path, text):
    assert commands(tmp_path, text) == {0: (Command(A, 0),), 3: (Command(B, 4),), 5: (Command(None, 0),)}


def test_a_motchallenge_file_counts_from_one(tmp_path):
    text = "1,1,11,21,30.5,40,1,-1,-1,-1\n2,1,1,1,5,5,0,-1,-1,-1\n4,5,51,6,8,9,0.7,-1,-1,-1\n"
    assert commands(tmp_path, text) == {0: (Command(A, 0),), 3: (Command(B, 4),)}


def test_a_dropped_frame_passes_its_commands_on_and_a_skipped_one_does_not(tmp_path):
    text = "frame,id,x,y,w,h,label\n0,7,1,1,5,5,\n3,,50,5,8,9,bird\n4,7,,,,,\n"
    assert commands(tmp_path, text, [2, 6], [A]) == {2: (Command(A),), 6: (Command(B, None, "bird"),)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id,x,y,w,h\n", "has no boxes"),
        ("frame,id,x,y\n0,0,1,1\n", "needs the columns w and h, or x2 and y2"),
        ("1,1,5,5\n", "line 1: it has 4 values"),
        ("frame,x,y,w,h\n0,1,1,5,5\n1,2,1,5,5\n", "needs an id column"),
        (
            "frame,id,x,y,w,h\n0,0,1,1,5,5\n900,0,300,1,5,5\n",
            "line 3: box 300,1,5,5 lies outside the 200x100",
        ),
        ("frame,id,x,y,w,h\n0,0,1,1,5,5\n900,1\n", "line 3: there is no target 1"),
        ("frame,id,x,y,w,h\n0,0,1,1,5,5\n0,0,2,1,5,5\n", "line 3: line 2 already has this target"),
        ("frame,id,x,y,w,h\n0,0,1,1,5\n", "line 2: h is empty"),
        ("frame,id,x,y,w,h\n0,0,1,nan,5,5\n", "line 2: .* four finite numbers"),
        ("frame,id,x,y,w,h\n-1,0,1,1,5,5\n", "frames count from 0"),
        ("frame,id,x,y,w,h\n0,,,,,\n", "neither a box to add nor an id to remove"),
        ("frame,id,x,y,w,h,state\n0,0,1,1,5,5,lsot\n", "did you mean 'lost'"),
        ("frame,x,y,w,h\n" + "0,1,1,5,5\n" * 1001, "line 1002: too many targets"),
    ],
)
def test_a_wrong_row_is_refused_at_the_first_frame(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        commands(tmp_path, text, [0])


def test_a_run_follows_its_keyframes_and_mentions_those_past_the_end(tmp_path, caplog):
    rows = "frame,id,x,y,w,h\n2,,100,50,12,12\n4,1,24,30,12,12\n6,0\n50,1\n"
    (path := tmp_path / "boxes.csv").write_text(rows)
    video = write_video(tmp_path / "a.mp4", 8)
    steps = [
        tracks
        for _, tracks in haartrack.track(video, square_at(0), keyframes=path, pipeline=toy_graph(tmp_path))
    ]
    assert [list(tracks) for tracks in steps] == [[0]] * 2 + [[0, 1]] * 4 + [[1]] * 2
    assert steps[3][1].box.overlap(square_at(3)) == 0
    assert steps[7][1].box.overlap(square_at(7)) > 0.7
    assert "line 5: frame 50 lies beyond the end" in caplog.text
