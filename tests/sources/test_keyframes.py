import io
import json

import numpy as np
import pytest

import haartrack
from haartrack.errors import InputError
from haartrack.stages.sinks.formats import Row, Step, write_all
from haartrack.stages.source.boxes.keyframes import Keyframes
from haartrack.tools.scene import Scene
from haartrack.values import Box, Command, Frame, State
from support.toys import square_at
from support.videos import picture, toy_graph, write_video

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
    assert commands(tmp_path, text, [2, 6], [A]) == {2: (Command(A),), 6: (Command(B, 8, "bird"),)}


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


def test_labels_and_ids_from_before_the_start_stay_with_their_targets(tmp_path, caplog):
    text = (
        "frame,id,x,y,w,h,label\n0,0,1,1,5,5,face\n0,,1,1,5,5,cup\n0,,1,1,5,5,hat\n0,,1,1,5,5,gone\n1,3\n"
        "2,,50,5,8,9,dog\n5,1,50,5,8,9,\n"
    )
    assert commands(tmp_path, text, range(2, 8), [A]) == {
        2: (Command(A, None, "face"), Command(B, 4, "dog")),
        5: (Command(B, 1, "cup"),),
    }
    [message] = caplog.messages
    assert message.endswith(
        "target 1 ('cup') is not tracked until frame 5, target 2 ('hat') is left out; "
        "add a row at frame 2, or start at a frame that has one"
    )
    with pytest.raises(InputError, match="no box at or after frame 6: add a row at frame 6"):
        commands(tmp_path, text, [6])


def test_a_motchallenge_target_is_absent_while_its_rows_are_off_screen(tmp_path, caplog):
    boxes = ["300,6,8,9", "51,6,8,9", "200.5,6,8,9", "-20,6,8,9", "51,6,0,9", "197,6,8,9", "198,6,8,9"]
    text = "".join(f"{frame},1,{box},1,1,1\n" for frame, box in enumerate(boxes, 1))
    assert commands(tmp_path, text) == {
        1: (Command(B, 0),),
        2: (Command(None, 0),),
        5: (Command(Box(196, 5, 4, 9), 0),),
        6: (Command(Box(197, 5, 3, 9), 0),),
    }
    clipped, outside = caplog.messages
    assert "line 6: 50% of box 196,5,8,9" in clipped
    assert "4 rows have almost nothing in the frame" in outside
    with pytest.raises(InputError, match="another video"):
        commands(tmp_path, "1,1,300,6,8,9,1,1,1\n")


def test_corners_get_one_message_through_a_run(tmp_path, caplog):
    (path := tmp_path / "boxes.csv").write_text("frame,id,x,y,w,h\n1,0,100,50,120,70\n")
    video, graph = write_video(tmp_path / "a.mp4", 3), toy_graph(tmp_path)
    for given in ({"boxes": (100, 50, 120, 70)}, {"keyframes": path}):
        caplog.clear()
        list(haartrack.track(video, pipeline=graph, **given))
        [message] = caplog.messages
        assert message.endswith("if those are corners, give 100,50,20,20")
    caplog.clear()
    haartrack.Tracker(graph).init(picture(0), (100, 50, 120, 70))
    assert caplog.messages == ["target 0: " + message.partition("line 2: ")[2]]


def guess(frame):
    return Box(10.25 + frame, 20.75, 30.5, 40.25)


def tracks(kind="csv", label="", lost=(), second=(), sure=False):
    """What a run writes for a target that was given as A, and for one given as B that is then removed."""
    steps = []
    for frame in range(14):
        row = Row(0, guess(frame) if frame else A, 0.8 if frame and not sure else 1, State.TRACKED, 0, label)
        rows = [row._replace(box=None, score=0.1, state=State.LOST) if frame in lost else row]
        rows += [Row(1, B, 1 if frame == second[0] else 0.7, State.TRACKED, 0, "")] if frame in second else []
        steps.append(Step(frame, frame / 25, (200, 100), tuple(rows)))
    write_all(kind, steps, text := io.StringIO())
    return text.getvalue()


def edited(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)


ROW = "13.25,20.75,30.5,40.25,0.8"
TYPED = Box(50.5, 20.75, 30.5, 40.25)


@pytest.mark.parametrize(
    ("text", "box"),
    [
        (edited(tracks(), ROW, "50,5,8,9,0.8"), B),
        (edited(tracks(), ROW, "50.0,5.0,8.0,9.0,0.8"), B),
        (edited(tracks(), ROW, "50,20.75,30.5,40.25,0.8"), TYPED._replace(x=50)),
        (edited(tracks(), ROW, "50.5,20.75,30.5,40.25,"), TYPED),
        (edited(tracks(), ROW, "50.5,20.75,30.5,40.25,1"), TYPED),
        (edited(tracks(), ROW, "50,5,8,9,0.8").replace(".0,", ",").replace(",", ";").replace(".", ","), B),
        (edited(tracks(lost=[3, 4]), "0.12,0,,,,", "0.12,0,50,5,8,9"), B),
        (edited(tracks(sure=True), "13.25,20.75,30.5,40.25", "50,5,8,9"), B),
        (edited(tracks("mot"), "14.25,21.75,30.50,40.25", "51,6,8,9"), B),
        (edited(tracks("jsonl"), '"x": 13.25', '"x": 50'), TYPED._replace(x=50)),
    ],
    ids=[
        "typed",
        "whole",
        "one-cell",
        "no-score",
        "score-1",
        "spreadsheet",
        "lost",
        "all-sure",
        "mot",
        "jsonl",
    ],
)
def test_only_the_corrected_row_of_a_runs_tracks_is_a_correction(tmp_path, caplog, text, box):
    assert commands(tmp_path, text, range(14)) == {0: (Command(A, 0),), 3: (Command(box, 0),)}
    assert "To make a row that you changed hold" in caplog.text


def test_a_changed_row_that_looks_like_a_guess_is_asked_about(tmp_path, caplog):
    text = edited(tracks(), ROW, "50.5,20.75,30.5,40.25,0.8")
    assert commands(tmp_path, text) == {0: (Command(A, 0),)}
    assert caplog.messages[0].endswith("clear its score (did you change line 5?)")


def test_guesses_do_not_silently_become_certain_when_columns_are_deleted(tmp_path, caplog):
    text = tracks().replace(",state", "").replace(",tracked", "")
    assert commands(tmp_path, text) == {0: (Command(A, 0),)}
    assert len(commands(tmp_path, text.replace("hidden", "other"))) == 8
    assert "every row is applied as a certain box" in caplog.messages[-1]


def test_a_runs_tracks_repeat_its_additions_and_removals_from_any_start(tmp_path):
    text = tracks(lost=[3], second=[2, 3, 4])
    assert commands(tmp_path, text) == {0: (Command(A, 0),), 2: (Command(B, 1),), 5: (Command(None, 1),)}
    late = commands(tmp_path, text, range(3, 8))
    assert late == {3: (Command(B, 1),), 4: (Command(guess(4), 0),), 5: (Command(None, 1),)}
    emptied = edited(tracks(), ROW, ",,,,")
    assert commands(tmp_path, emptied) == {0: (Command(A, 0),), 3: (Command(None, 0),)}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("label", ["-x", "=1+1", "@home", "'tis", "a'-b"])
def test_a_label_comes_back_as_it_was_given(tmp_path, kind, label):
    assert commands(tmp_path, tracks(kind, label), [0]) == {0: (Command(A, 0, label),)}


def test_only_one_apostrophe_is_taken_off_and_none_in_json(tmp_path):
    for text in (
        "frame,x,y,w,h,label\n0,50,5,8,9,''-x",
        '{"frame":0,"x":50,"y":5,"w":8,"h":9,"label":"\'-x"}',
    ):
        assert commands(tmp_path, text) == {0: (Command(B, None, "'-x"),)}


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.jsonl"])
def test_a_corrected_table_gives_what_the_correction_alone_would(tmp_path, name):
    scene, out, keys = Scene((320, 180), length=8), tmp_path / name, tmp_path / "keys.csv"
    video = write_video(tmp_path / "a.mp4", images=list(scene))
    first, other = scene.box(0).rounded(), scene.lookalike(3).rounded()
    list(haartrack.track(video, first, settings={"out.path": out}))
    lines = out.read_text().splitlines()
    numbers = iter(other)
    if name.endswith("csv"):
        lines[4] = ",".join(
            str(next(numbers)) if 3 <= n < 7 else it for n, it in enumerate(lines[4].split(","))
        )
    else:
        lines[3] = json.dumps(json.loads(lines[3]) | dict(zip("xywh", other, strict=True)))
    out.write_text("\n".join(lines))
    keys.write_text(f"frame,id,x,y,w,h\n0,0,{Box(*first)}\n3,0,{Box(*other)}\n")
    again, expected = (
        [(found[0].box, found[0].score) for _, found in haartrack.track(video, keyframes=it)]
        for it in (out, keys)
    )
    assert again == expected
    assert again[3] == (pytest.approx(other), 1)
    assert again[7][0].overlap(scene.lookalike(7)) > 0.5
    assert again[7][1] < 1
