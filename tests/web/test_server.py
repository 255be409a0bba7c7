"""The viewer's guards and flow control, with the sink stepped by hand."""

import io
import json
import logging
import re
import socket
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp
import cv2
import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.stages.sinks.formats import FORMATS, Step, write_all
from haartrack.stages.web import WebParams, WebViewer, params, session
from haartrack.stages.web.address import Address
from haartrack.stages.web.connection import WINDOW
from haartrack.stages.web.server import MAX_PAGES
from haartrack.values import Box, Command, Frame, Playback, State, Track
from support import videos
from support.pages import Client, get

TRACKS = {0: Track(Box(1.0, 2.0, 30.0, 40.0), 0.9, State.TRACKED)}
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
PATHS = ["", "main.js", "socket", "tracks/csv"]


def frame(step, **fields):
    return Frame(videos.picture(step), step, step / 25, step=step, **({"labels": {0: ""}} | fields))


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def viewer(capsys):
    requests = []
    with closing(WebViewer(WebParams(pace=False, names=("Robot.example",)), requests.append)) as viewer:
        viewer.requests, viewer.url = requests, re.search(r"http\S+", capsys.readouterr().err)[0]
        yield viewer


@pytest.fixture
def client(viewer):
    viewer.step(frame(0, paused=True, preview=True), TRACKS)
    with closing(Client(viewer.url)) as client:
        client.until("picture")
        yield client


def test_it_listens_on_loopback_behind_a_fresh_token(viewer, capsys):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{24}/", viewer.url)
    with closing(WebViewer(WebParams())):
        assert urlsplit(viewer.url).path not in capsys.readouterr().err
    assert get(viewer.url.rstrip("/")).status == 302


@pytest.mark.parametrize("path", PATHS)
def test_every_request_needs_the_token_and_the_right_host_and_origin(viewer, path):
    root, token, _ = viewer.url.rsplit("/", 2)
    headers = UPGRADE if path == "socket" else {}
    for wrong in "", "/", f"{token[:-1]}/", f"{token}x/", "%C3%A9/", f"x/{token}/":
        assert get(f"{root}/{wrong}{path}", **headers).status == 403
    for wrong in (
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "["},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert get(viewer.url + path, **headers, **wrong).status == 403
    for right in (
        {"Origin": root},
        {"Host": "localhost:9", "Origin": "http://localhost:9"},
        {"Host": "robot.example"},
    ):
        assert get(viewer.url + path, **headers, **right).status in (200, 101)


@pytest.mark.parametrize(("ip", "served"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_other_numbers_are_hosts_only_of_a_viewer_that_listens_beyond_loopback(ip, served):
    address = Address(ip, 8000, "token", frozenset({"localhost"}))
    assert (address.refusal("/token/", "192.0.2.7:8000", None) is None) == served
    assert address.refusal("/token/", "other.example:8000", None)


def test_only_the_pages_own_files_are_served_and_they_load_nothing_else(viewer):
    for path in "../server.py", "..%2Fserver.py", "tracks/exe":
        assert get(viewer.url + path).status == 404
    assert "default-src 'self'" in get(viewer.url).headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("{", "malformed"),
        ("[" * 60_000, "malformed"),
        ({"do": "dance"}, "malformed"),
        ({"do": "pace", "on": "yes"}, "malformed"),
        ({"do": "layers", "names": ["masks"]}, "did you mean 'mask'"),
        ({"do": "close"}, "has not ended"),
        ([{"box": [1, 2, 3]}], "malformed"),
        ([{"box": [1, 2, 3, float("nan")]}], "malformed"),
        ([{"box": [1, 2, 3, 4], "label": "x" * 201}], "malformed"),
        ([{"box": [1, 2, 3, 4]}, {"box": [900, 2, 3, 4]}], "outside the 160x96 frame"),
        ([{"box": [1, 2, 3, 4], "target": 7}], "no target 7"),
        ([{"box": None}], "no target"),
        ([{"box": [1, 2, 3, 4]}] * 1000, "too many targets"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_command_is_refused_whole_and_the_next_is_obeyed(viewer, client, order, cause):
    order = {"do": "play", "seen": 0, "edits": order} if isinstance(order, list) else order
    client.send_text(order if isinstance(order, str) else json.dumps(order))
    assert cause in client.until("refused")["refused"]
    client.send(do="play", seen=0, edits=[{"box": [1, 2, 3, 4], "target": 0}])
    client.until("accepted")
    assert viewer.requests == [Command(Box(1, 2, 3, 4), 0), Playback.RESUME]


def test_an_oversized_command_ends_only_its_connection(viewer, client):
    client.send(do="pause", padding="x" * 100_000)
    while client.receive(shown=False):
        pass
    viewer.step(frame(1), TRACKS)
    with closing(Client(viewer.url)) as another:
        assert another.until("picture")["picture"]["step"] == 1
    assert not viewer.requests


def test_a_connection_that_speaks_no_http_leaves_no_traceback(viewer, caplog):
    with (
        caplog.at_level(logging.WARNING),
        socket.create_connection(("127.0.0.1", urlsplit(viewer.url).port)) as line,
    ):
        line.sendall(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
        assert b" 400 " in line.recv(100)
    assert not caplog.records


def test_a_box_counts_only_on_the_frame_that_the_pause_ends_on(viewer, client):
    viewer.step(frame(1), TRACKS)
    client.send(do="pause")
    client.until("phase", "pausing")
    edits = [{"box": [1, 2, 3, 4]}]
    for step, paused, seen in (2, False, 2), (3, True, 2):  # a frame in flight, then a page that lags
        viewer.step(frame(step, paused=paused, preview=paused), TRACKS)
        client.send(do="play", seen=seen, edits=edits)
        assert "moved on" in client.until("refused")["refused"]
    client.send(do="play", seen=3, edits=edits, once=True)
    client.until("accepted")
    assert viewer.requests == [Playback.PREVIEW, Command(Box(1, 2, 3, 4)), Playback.PREVIEW]


def test_a_frame_that_another_program_stepped_to_takes_no_box(viewer, client):
    """The run does not track that frame again, so the box would land on the next one."""
    viewer.step(frame(1, paused=True), TRACKS)
    client.until("phase", "held")
    client.send(do="play", seen=1, edits=[{"box": [1, 2, 3, 4]}])
    assert "moved on" in client.until("refused")["refused"]
    client.send(do="pause")
    client.until("phase", "pausing")
    assert viewer.requests == [Playback.PREVIEW]


def test_a_long_pause_is_no_silence_but_a_wait_for_a_frame_is(viewer, client, monkeypatch):
    monkeypatch.setattr(session, "time", clock := SimpleNamespace(monotonic=lambda: 1e9))
    client.send(do="play")
    assert client.until("accepted")["silence"] == 0
    clock.monotonic = lambda: 1e9 + 7
    assert client.until("silence", 7)["phase"] == "running"
    viewer.step(frame(1), TRACKS)
    assert client.until("picture")["silence"] == 0


def test_a_frozen_page_holds_up_nobody_and_wakes_to_the_newest_frame(viewer, client):
    with closing(Client(viewer.url)) as frozen:
        for step in range(1, 20):
            viewer.step(frame(step), TRACKS)
            jpeg = client.until("picture")["jpeg"]
            assert videos.number_in(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)) == step
        for _ in range(WINDOW):
            frozen.receive()
        assert frozen.receive()["picture"]["step"] == 19


@pytest.mark.parametrize("layer", ["threats", "mask"])
def test_a_layer_reaches_only_the_page_that_asks_for_it(viewer, client, layer):
    track = replace(TRACKS[0], mask=np.eye(3) > 0, threats=(Box(80, 10, 30, 40),))
    viewer.step(frame(1), {0: track})
    plain = client.until("picture")["jpeg"]
    client.send(do="layers", names=[layer])
    assert client.until("picture")["jpeg"] != plain
    with closing(Client(viewer.url)) as another:
        assert another.until("picture")["jpeg"] == plain


def test_pages_are_limited(viewer):
    pages = [Client(viewer.url) for _ in range(MAX_PAGES)]
    try:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            Client(viewer.url)
    finally:
        for page in pages:
            page.close()


def test_a_large_frame_is_shrunk_and_its_boxes_are_not(viewer, client):
    viewer.step(replace(frame(1), image=np.zeros((2160, 3840, 3), np.uint8)), TRACKS)
    update = client.until("picture")
    assert cv2.imdecode(np.frombuffer(update["jpeg"], np.uint8), cv2.IMREAD_COLOR).shape == (1080, 1920, 3)
    assert (update["picture"]["size"], update["picture"]["targets"][0]["box"]) == (
        [3840, 2160],
        [1, 2, 30, 40],
    )


@pytest.mark.parametrize("name", FORMATS)
def test_a_download_is_what_the_table_sink_would_write(viewer, name):
    viewer.step(frame(0, preview=True, paused=True, labels={}), {})
    hidden = Track(Box(np.float32(0.125), 2 / 3, 3.005, 4), np.float32(0.4445), State.OCCLUDED, np.eye(3) > 0)
    tracks = [TRACKS, {0: hidden}, {0: Track(None, 0.1, State.LOST)}, {}]
    steps = [(frame(n + 1, labels={0: '=é,"<\n\udc80'}), it) for n, it in enumerate(tracks)]
    for step in steps:
        viewer.step(*step)
    write_all(name, [Step.of(*step) for step in steps], expected := io.StringIO(newline=""))
    response = get(f"{viewer.url}tracks/{name}")
    assert response.body == expected.getvalue().encode()
    assert response.headers["Content-Disposition"].endswith(f'{FORMATS[name].suffix}"')


def test_otb_refuses_two_targets(viewer):
    viewer.step(frame(0), {0: TRACKS[0], 1: TRACKS[0]})
    response = get(f"{viewer.url}tracks/otb")
    assert (response.status, b"one target" in response.body) == (409, True)


def test_missed_frames_are_owned_up_to(viewer):
    viewer.step(frame(5, paused=True, preview=True), TRACKS)
    for step in 5, 6, 10:
        viewer.step(frame(step), TRACKS)
    with closing(Client(viewer.url)) as client:
        assert "missed 3 frames" in client.until("report")["report"]["caveat"]


def test_a_port_in_use_and_a_missing_extra_are_explained(viewer, monkeypatch):
    with pytest.raises(InputError, match=r"on 127\.0\.0\.1, port \d+: Address already in use$"):
        WebViewer(WebParams(urlsplit(viewer.url).port))
    monkeypatch.setattr(params, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"pip install '\.\[web\]'"):
        WebParams()
