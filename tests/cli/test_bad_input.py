"""Each is refused in one line, and no file changes."""

import shlex

import cv2
import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.graph import read_plan, set_source
from haartrack.tools.cli.launch import prepare
from haartrack.tools.cli.options import parse_box, parse_settings
from haartrack.tools.cli.sinks import SinkOptions, add_sinks
from support.runs import assert_one_line, finished, write_graph

BOX = "--box 30,60,30,38"
COMMON = {
    f"missing.mp4 {BOX}": "missing.mp4",
    f"junk.mp4 {BOX}": "junk.mp4",
    "clip.mp4 --box 10,10,0,20": "is empty",
    "clip.mp4 --box 400,10,20,20": "outside the 320x180 frame",
    f"clip.mp4 {BOX} --pipeline defualt": "did you mean 'default'",
    f"clip.mp4 {BOX} --pipeline wrong.toml": "no stage has the output 'best.trakcs'",
    f"clip.mp4 {BOX} --out nowhere/a.csv": "there is no folder",
    f"clip.mp4 {BOX} --record clip.mp4": "would overwrite the input clip.mp4",
    f"clip.mp4 {BOX} --view": "--record FILE",
    "clip.mp4": "--box X,Y,W,H",
    f"clip.mp4 {BOX} --recrod a.mp4": "--record",
}
RARER = {
    BOX: "no video was given",
    "clip.mp4 --box 1,2,3": "four numbers",
    "clip.mp4 --box nan,2,30,30": "finite",
    "clip.mp4 --boxes missing.csv": "missing.csv",
    "-": "can be read only once",
    f"'two\nlines\x1b.mp4' {BOX}": r"two lines\x1b.mp4",
    f"clip.mp4 rtsp://me:secret@127.0.0.1/a {BOX}": "rtsp://***@127.0.0.1/a",
    f"clip.mp4 {BOX} --start 500": "500",
    f"clip.mp4 {BOX} --set particles.cuont=5": "did you mean 'count'",
    f"clip.mp4 {BOX} --set particles.count": "STAGE.PARAM=VALUE",
    f"clip.mp4 {BOX} --out a.txt": "does not tell its format",
    f"clip.mp4 {BOX} --format cvs": "no format 'cvs'",
    f"clip.mp4 {BOX} {BOX} --format otb": "one target",
    f"clip.mp4 {BOX} --record a.avi": "must end in .mp4",
    f"clip.mp4 {BOX} --layers masks": "did you mean 'mask'",
    f"clip.mp4 {BOX} --web-host 127.0.0.1": "needs --web",
    f"clip.mp4 {BOX} --workers 2 --in-process": "leave out --in-process",
    f"clip.mp4 {BOX} --workers 0": "--listen",
    f"clip.mp4 {BOX} --workers 100000": "limit",
    f"clip.mp4 {BOX} --seed -1": "--seed",
    f"clip.mp4 {BOX} --view --in-process": "--record FILE",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("words", "cause"),
    [*COMMON.items(), *(pytest.param(*it, marks=pytest.mark.slow) for it in RARER.items())],
)
def test_run_refuses(words, cause, folder):
    for name in "earlier.csv", "earlier.mp4", "junk.mp4":
        (folder / name).write_text("earlier")
    write_graph(folder / "wrong.toml", '[stages.particles]\ninputs.tracks = "best.trakcs"')
    before = contents(folder)
    usual = ["--pipeline", "toy.toml", "--out", "earlier.csv", "--record", "earlier.mp4"]
    no_screen = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
    assert_one_line(finished("run", *usual, *shlex.split(words), cwd=folder, environment=no_screen), cause)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("source", "settings", "victim"),
    [
        ({}, {"record.path": "soft.mp4"}, "the input clip.mp4"),
        ({}, {"record.path": "hard.mp4"}, "the input clip.mp4"),
        ({}, {"record.path": "frames/../clip.mp4"}, "the input clip.mp4"),
        ({"path": "soft.mp4"}, {"out.path": "clip.mp4"}, "the input soft.mp4"),
        ({"stream": "file://{folder}/clip.mp4"}, {"out.path": "clip.mp4"}, "the input"),
        ({"keyframes": "a.csv"}, {}, "the input a.csv"),
        ({"path": "frames"}, {"out.path": "frames/1.png"}, "the input frames/1.png"),
        ({"path": "frames/*.png"}, {"out.path": "frames/1.png"}, "the input frames/1.png"),
        ({}, {"out.path": "top.toml"}, "the graph file top.toml"),
        ({}, {"out.path": "toy.toml"}, "the graph file toy.toml"),
        ({}, {"out.path": "a.mp4"}, "another output"),
        ({}, {"out.path": "dangling.csv"}, "another output"),
    ],
)
def test_no_output_replaces_another_file_of_the_run(source, settings, victim, folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "top.toml").write_text('extends = "toy.toml"\nstages.source.params.path = "clip.mp4"')
    (folder / "soft.mp4").symlink_to("clip.mp4")
    (folder / "hard.mp4").hardlink_to("clip.mp4")
    (folder / "dangling.csv").symlink_to("a.mp4")
    (folder / "frames").mkdir()
    cv2.imwrite("frames/1.png", np.zeros((8, 8), np.uint8))
    plan = read_plan("top.toml")
    add_sinks(plan, SinkOptions(out="a.csv", format="csv", record="a.mp4"))
    prepare(plan)
    set_source(plan, {name: value.format(folder=folder) for name, value in source.items()})
    for key, value in settings.items():
        plan.set(key, value)
    with pytest.raises(InputError, match="would overwrite") as refusal:
        prepare(plan)
    assert victim in str(refusal.value).replace(f"{folder}/", "")


def test_no_output_replaces_the_file_on_standard_input(folder):
    with (folder / "clip.mp4").open() as clip:
        words = ["-", *BOX.split(), "--pipeline", "toy.toml", "--record", "clip.mp4"]
        assert_one_line(finished("run", *words, cwd=folder, stdin=clip), "standard input")


@pytest.mark.parametrize(
    "text", ["1,2,3.5,4", " 1, 2, 3.5, 4 ", "(1, 2, 3.5, 4)", "[ 1.   2.   3.5  4. ]", "1;2;3.5;4"]
)
def test_a_box_is_read_as_programs_print_it(text):
    assert parse_box(text) == [1, 2, 3.5, 4]


@pytest.mark.parametrize("text", ["", "1,2,3", "1,2,3,4,5", "1,,2,3,4", "a,b,c,d"])
def test_anything_else_is_no_box(text):
    with pytest.raises(InputError, match="four numbers"):
        parse_box(text)


def test_a_setting_is_text_or_a_json_list():
    settings = parse_settings(["a.b=007", "a.c=[[1, 2]]", "a.d=[old] x=1.csv"])
    assert settings == {"a.b": "007", "a.c": [[1, 2]], "a.d": "[old] x=1.csv"}
