import pytest

from haartrack.errors import InputError
from haartrack.tools.batch import Video, read_manifest


def read(folder, text):
    (path := folder / "videos.csv").write_bytes(text.encode())
    return read_manifest(path)


@pytest.mark.parametrize(
    "text",
    [
        "source,x,y,w,h\na b.mp4,1,2,3,4.5\nday/c.mov,5,6,7,8\n./a b.mp4,9,9,9,9\n",
        "\ufeffClips\r\n\r\nVideo;Left;Top;Width;Height;Notes\r\na b.mp4;1;2;3;4,5\r\n"
        "day/c.mov;5;6;7;8;fine\r\n;;;;\r\na b.mp4;9;9;9;9\r\n",
    ],
    ids=["clean", "from a spreadsheet"],
)
def test_rows_of_one_source_are_the_targets_of_one_video(tmp_path, text):
    assert read(tmp_path, text) == [
        Video("a b", tmp_path / "a b.mp4", ((1, 2, 3, 4.5), (9, 9, 9, 9))),
        Video("day/c", tmp_path / "day/c.mov", ((5, 6, 7, 8),)),
    ]


@pytest.mark.parametrize(
    ("source", "name"),
    [("0001", "0001"), ("take.2", "take.2"), ("take.2/*.png", "take.2"), ("../far/x.mp4", "x")],
)
def test_an_output_is_named_after_its_source(tmp_path, source, name):
    for folder in "0001", "take.2":
        (tmp_path / folder).mkdir()
    assert read(tmp_path, f"source,x,y,w,h\n{source},1,2,3,4")[0].name == name


def test_names_split_one_source_into_several_outputs(tmp_path):
    videos = read(tmp_path, "source,x,y,w,h,name\na.mp4,1,2,3,4,left\na.mp4,1,2,3,4,right\na.mp4,1,2,3,4,")
    assert [video.name for video in videos] == ["left", "right", "a"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no videos"),
        (",1,2,3,4", "line 2: source is empty"),
        ("a.mp4,1,2,3", "line 2: h is empty"),
        ("a.mp4,1,2,3,4\nA.mov,1,2,3,4", "line 3: .*a.mp4 has the output 'A' too"),
        ("a.mp4,1,2,3,4,../b", "must stay in the output folder"),
        ("a.mp4,1,2,3,4,b\0", "control character"),
        ("a.mp4,1,2,3,4,/b", "must stay in the output folder"),
        ("rtsp://me:secret@127.0.0.1/a,1,2,3,4", r"rtsp://\*\*\*@127.0.0.1/a is a camera or a stream"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"source,x,y,w,h,name\n{rows}")
