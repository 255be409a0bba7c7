import csv
import io
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haartrack.errors import InputError
from haartrack.stages.sinks.formats import Row, Step, write_all
from haartrack.values import Box, State

SEEN = Row(0, Box(10, 20.5, 30, 40), 0.9, State.TRACKED, 0.0, "")
COVERED = Row(0, Box(11.004, 21, 30, 40), 0.5, State.OCCLUDED, 0.25, "")
LOST = Row(0, None, 0.1, State.LOST, 0.0, "")
STORY = [[SEEN], [COVERED], [LOST], [LOST], [SEEN]]


def written(name, rows_by_frame):
    stream = io.StringIO(newline="")
    steps = [Step(index, index / 25, (320, 240), tuple(rows)) for index, rows in enumerate(rows_by_frame)]
    write_all(name, steps, stream)
    return stream.getvalue()


def cvat_boxes(track):
    return [(int(box.get("frame")), box.get("outside"), box.get("occluded")) for box in track]


def test_csv_has_a_row_for_each_frame_and_no_box_when_lost():
    assert written("csv", STORY[:3]) == (
        "frame,time,id,x,y,w,h,score,state,hidden,label\n"
        "0,0.0,0,10.0,20.5,30.0,40.0,0.9,tracked,0.0,\n"
        "1,0.04,0,11.0,21.0,30.0,40.0,0.5,occluded,0.25,\n"
        "2,0.08,0,,,,,0.1,lost,0.0,\n"
    )


def test_json_lines_hold_the_same_values_as_the_csv():
    records = [json.loads(line) for line in written("jsonl", STORY).splitlines()]
    as_text = [{key: "" if value is None else str(value) for key, value in it.items()} for it in records]
    assert as_text == list(csv.DictReader(io.StringIO(written("csv", STORY))))
    assert records[2]["x"] is None


def test_mot_counts_from_one_and_leaves_out_lost_targets():
    assert written("mot", [[SEEN, SEEN._replace(target=1)], [LOST], [SEEN]]).splitlines() == [
        "1,1,11.00,21.50,30.00,40.00,0.900,-1,-1,-1",
        "1,2,11.00,21.50,30.00,40.00,0.900,-1,-1,-1",
        "3,1,11.00,21.50,30.00,40.00,0.900,-1,-1,-1",
    ]


def test_otb_has_a_line_for_every_frame():
    lines = written("otb", [[], [SEEN], [LOST]]).splitlines()
    assert lines == ["NaN,NaN,NaN,NaN", "11.00,21.50,30.00,40.00", "11.00,21.50,30.00,40.00"]


def test_otb_refuses_a_second_target():
    with pytest.raises(InputError, match="one target"):
        written("otb", [[SEEN, SEEN._replace(target=1)]])


def test_cvat_ends_each_visible_run_with_one_outside_keyframe():
    (track,) = ElementTree.fromstring(written("cvat", STORY)).findall("track")
    assert cvat_boxes(track) == [(0, "0", "0"), (1, "0", "1"), (2, "1", "0"), (4, "0", "0")]
    assert {box.get("keyframe") for box in track} == {"1"}
    assert [track[2].get(corner) for corner in ("xtl", "ytl", "xbr", "ybr")] == [
        "11.00",
        "21.00",
        "41.00",
        "61.00",
    ]


def test_cvat_ends_a_removed_target_and_omits_one_never_seen():
    story = [[SEEN, LOST._replace(target=1)], [], []]
    (track,) = ElementTree.fromstring(written("cvat", story)).findall("track")
    assert cvat_boxes(track) == [(0, "0", "0"), (1, "1", "0")]


@pytest.mark.parametrize("label", ["=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "'-x"])
def test_a_label_is_never_a_formula(label):
    (row,) = csv.DictReader(io.StringIO(written("csv", [[SEEN._replace(label=label)]])))
    assert row["label"] == "'" + label.replace("\t", " ").replace("\r", " ")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("<>&\"',\r\n\0"), min_size=1))
def test_any_label_stays_one_piece_of_text(label):
    story = [[SEEN._replace(label=label)]]
    (row,) = csv.DictReader(io.StringIO(written("csv", story).encode().decode(), newline=""))
    document = ElementTree.fromstring(written("cvat", story).encode())
    kept = document.find("track").get("label")
    assert row["label"] in (kept, "'" + kept)
    assert document.findtext("meta/task/labels/label/name") == kept
    assert kept == label if label.isprintable() else len(kept) == len(label)
