import csv
import io
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haartrack.errors import InputError
from haartrack.io import tables
from haartrack.io.tables import read_numbers, read_table

XYWH = ("x", "y", "w", "h")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "track_id,x,label\n3,1.5,red car\n4,20,\n",
        "\ufeffTrack ID;X;LABEL\r\n3;1,5;red car\r\n4;20\r\n;;\r\n",
        "track_id\tx\tlabel\r3\t1.5\tred car\r\r4\t2e1\t",
        'Boxes for x and "y\n\n# Exported: today\nlabel, x, notes, track-id,\n'
        '"red car", 1.5, ok, 3.0,\n  \n,20,,4\n',
        'sep=;\n"track_id";"x";"label"\n"3";"1.5";" red car "\n# checked\n"4";"20";""\n',
        '# track_id x label\n3  1.5\t"red car"\n4 20\n',
        "track_id|left|label\n3|1.5|red car\n4|20|\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(saved, content):
    rows = read_table(saved(content), ["track_id", "x"], ["label"], aliases={"left": "x"})
    found = [(row.integer("track_id"), row.number("x"), row.text("label")) for row in rows]
    assert found == [(3, 1.5, "red car"), (4, 20, "")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs a header that names id, x"),
        ("id,y\n1,2\n", "needs a header that names x"),
        ("id,x,X\n1,2,3\n", "line 1: two columns mean x"),
        ("id,x\n\n1,2,5\n", "line 3: it has 3 values under 2 headings"),
        ('id,x\n1,2\n2,"3\n3,4\n', "line 3: its quotes are out of place"),
        ("id,x\n1,n/a\n", "line 2: x is 'n/a', not a number"),
        ("id,x\n1,1_0\n", "not a number"),
        ("id,x\n1\n", "line 2: x is empty"),
        ("id,x\n1.5,2\n", "id is '1.5', not a whole number"),
        ("id\tx\n1\t1,234\n", "x is '1,234', not a number like"),
        ("id;x\n1;2,5\n2;1.234\n", "line 3: x is '1.234' among decimal commas"),
        ("id,x\n1,2\n".encode("utf-16"), "saved as UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        [(row.integer("id"), row.number("x")) for row in read_table(saved(content), ["id", "x"])]


def test_a_title_that_mentions_a_column_is_not_the_header(saved):
    rows = read_table(saved("Source list\nsource\nmy clip.mp4\n"), ["source"], ["box"])
    assert [(row.line, row.text("source")) for row in rows] == [(3, "my clip.mp4")]


def test_a_missing_or_huge_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv: No such file"):
        read_numbers(tmp_path / "none.csv")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_numbers(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    "content",
    [
        "1,2.5,3,4\nNaN,NaN,NaN,NaN\n",
        "1\t2.5\t3\t4\r\nnan\tnan\tnan\tnan",
        "\ufeff1 \t2.5  3 4 \rnan nan nan nan\r\r",
        "1;2,5;3;4;\n\nnan;nan;nan;nan;\n;;;;\n",
        "1\t2,5\t3\t4\nnan\tnan\tnan\tnan\n",
        'David 2024,,,\n,,,\n"1", "2.5", "3", "4"\nnan, nan, nan, nan\n',
        "x,y,w,h\n1,2.5,3,4\n# gone\nnan,nan,nan,nan\n",
        "# Exported: 2024-01-02 10:00\n1,2.5,3,4\nnan,nan,nan,nan\n",
    ],
)
def test_bare_numbers_read_the_same_however_they_are_saved(saved, content):
    path = saved(content)
    named = [tuple(map(row.number, XYWH)) for row in read_table(path, XYWH, bare={4: XYWH})]
    for first, second in (named, [row.values for row in read_numbers(path)]):
        assert first == (1, 2.5, 3, 4)
        assert all(map(math.isnan, second))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,z,3,4\n5,6,7,8\n", "line 1: y is 'z'"),
        ("1,about 2,3,4\n5,6,7,8\n", "line 1: y is 'about 2'"),
        ("1,2,3,4\n,,,\n5,6,7,8\n", "line 2: it has only separators"),
        ("1,2,3,4\n5,6,7\n", "line 2: it has 3 values; without a header, a row is x,y,w,h"),
        ("x1,y1,x2,y2\n1,2,3,4\n", "line 1: it needs a header that names x, y, w, h"),
        ("just words\n", "it needs a header"),
    ],
)
def test_doubtful_bare_numbers_are_refused(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        [tuple(map(row.number, XYWH)) for row in read_table(saved(content), XYWH, bare={4: XYWH})]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False), st.text('aé車 ,;|"\t#').map(str.strip)), max_size=5),
    separator=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_whatever_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, separator, newline):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline).writerows([("x", "label"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert [(row.number("x"), row.text("label")) for row in read_table(path, ["x", "label"])] == rows
