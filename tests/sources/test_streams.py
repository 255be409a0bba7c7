import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, contextmanager
from itertools import islice, pairwise
from pathlib import Path
from urllib.parse import quote

import av
import cv2
import psutil
import pytest

import haartrack
from haartrack.errors import InputError
from haartrack.stages.source import SourceParams, VideoSource, first_frame, locate, redact
from haartrack.stages.source.network import streams
from haartrack.tools.cli.exits import explain
from haartrack.tools.dev.loopback import HOST, Broadcast, http_server, publishing, rtsp_server
from support import toys
from support.streaming import begin_answer, frames_of, wait_until
from support.videos import number_in, picture, toy_graph, write_video

PASSWORD = "s3cret!"
needs_mediamtx = pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not on PATH")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "a.mp4", 1000, bf="0", g="5", preset="veryfast")


@contextmanager
def reading(stream, **params):
    with closing(VideoSource(SourceParams(stream=stream, **params))) as source:
        yield frames_of(source)


def serving(content):
    return lambda request: begin_answer(request, Content_Length=len(content)).write(content)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        *[(text, "stream") for text in ("-", "0", "camera", "camera:2", "/dev/video1", f"RTSP://{HOST}/a")],
        *[
            (text, "path")
            for text in ("a.mp4", "12:30.mp4", r"C:\a.mp4", "C://a.mp4", "a/*.png", "001", "./0")
        ],
    ],
)
def test_a_source_is_told_by_its_text(tmp_path, monkeypatch, text, key):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "001").mkdir()
    assert locate(text) == {key: text if key == "stream" else Path(text)}


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:pw@HOST:554/live", "rtsp://***@HOST:554/live"),
        ("rtsp://admin:p@w/#x@HOST/live", "rtsp://***@HOST/live"),
        ("rtsp://admin:p?w@HOST/live", "rtsp://***@***"),
        ("http://HOST/video?user=a&token=pw", "http://HOST/video?***"),
        ("http://HOST/video?password=p@w", "http://***@***"),
        ("rtsp://HOST/user=a_password=pw_channel=1", "rtsp://HOST/user=a_password=***"),
        ("/home/rtsp:/admin:pw@HOST/live", "/home/rtsp:/***@HOST/live"),
        ("admin:pw@HOST/cam", "***@HOST/cam"),
        ("me@example.org:p/w@x@HOST:554/cam?token=pw", "***@HOST:554/cam?***"),
        ("/home/admin:pw@HOST", "/home/***@HOST"),
        ("rtsp//admin:pw@HOST/cam", "rtsp//***@HOST/cam"),
        ("source.stream=admin:pw@HOST/cam", "source.stream=***@HOST/cam"),
        ("HOST/video?user=a&password=pw", "HOST/video?user=a&password=***"),
        *[
            (name, name)
            for name in (
                "C:/clips/me@home?.mp4",
                r"C:\me@home.mp4",
                "clip@2x.mp4",
                "12:30@2x.mp4",
                "a@b/1:2.mp4",
            )
        ],
    ],
)
def test_secrets_are_taken_out_of_an_address(address, shown):
    assert redact(address) == shown


def test_a_file_that_exists_keeps_its_name(tmp_path):
    (tmp_path / "12:30").mkdir()
    (path := tmp_path / "12:30" / "take:1@home.mp4").touch()
    assert redact(path) == str(path)


def test_an_address_without_a_scheme_keeps_its_password_out_of_errors():
    address = f"me:{PASSWORD}@{HOST}/cam"
    for params in ({"stream": address}, locate(address)):
        with pytest.raises(InputError, match=rf"\*\*\*@{HOST}/cam") as caught:
            first_frame(SourceParams(**params))
        assert PASSWORD not in str(caught.value)
    assert (
        explain(InputError(f"extra argument '{address}' at 12:30"))
        == f"extra argument '***@{HOST}/cam' at 12:30"
    )


def test_a_slow_consumer_gets_the_newest_frame_and_drops_are_counted(clip, caplog):
    camera = Broadcast(clip)
    with http_server(lambda request: camera.send(begin_answer(request), "mpegts")) as address:
        with reading(f"http://{address}/") as frames:
            got = [next(frames)]
            for _ in range(3):
                stalled_at = len(camera.sent)
                wait_until(lambda: len(camera.sent) > stalled_at + 15)  # noqa: B023
                got.append(next(frames))
                assert number_in(got[-1].image) > stalled_at
        camera.stopped.set()
    assert [(frame.index, frame.total) for frame in got] == [(number_in(frame.image), None) for frame in got]
    assert [frame.time for frame in got] == pytest.approx([frame.index / 25 for frame in got])
    assert int(caplog.messages[-1].split()[1]) >= got[-1].index + 1 - len(got) > 30


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_recording_at_a_url_loses_no_frame_to_a_slow_consumer(tmp_path, caplog, name):
    opening = {"options": {"movflags": "faststart"}} if name == "a.mp4" else {}
    content = write_video(tmp_path / name, 8, opening=opening).read_bytes()
    with http_server(serving(content)) as address, reading(f"http://{address}/{name}") as frames:
        assert [time.sleep(0.03) or number_in(frame.image) for frame in frames] == list(range(8))
    assert not caplog.messages


def test_the_simulated_camera_states_its_frame_rate_and_not_its_tick_rate(tmp_path):
    camera = Broadcast(write_video(tmp_path / "a.mp4", stamps=range(0, 480, 40), bf="0"))
    with camera.running(str(tmp_path / "a.flv"), "flv"):
        wait_until(lambda: len(camera.sent) > 2)
    with av.open(tmp_path / "a.flv") as sent:
        assert sent.streams.video[0].average_rate == 25


def test_motion_jpeg_is_timed_by_its_arrival():
    go_on = threading.Event()

    def answer(request):
        out = begin_answer(request, Content_Type="multipart/x-mixed-replace;boundary=frame")
        for number in range(12):
            if number == 10:
                go_on.wait(30)
            data = cv2.imencode(".jpg", picture(number))[1].tobytes()
            out.write(
                b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(data), data)
            )

    with http_server(answer) as address, reading(f"http://{address}/") as frames:
        before = next(frame for frame in frames if frame.index == 9)
        time.sleep(0.3)
        go_on.set()
        after = next(frames)
    assert number_in(after.image) == after.index
    assert after.time - before.time > 0.3


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_silent_server_times_out_and_the_error_hides_the_password(scheme):
    with socket.create_server((HOST, 0)) as server:
        params = SourceParams(
            stream=f"{scheme}://me:{PASSWORD}@{HOST}:{server.getsockname()[1]}/a", timeout=0.2
        )
        with pytest.raises(InputError, match=rf"{scheme}://\*\*\*@.*timed out") as caught:
            first_frame(params)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(params)


def test_a_url_given_as_a_path_keeps_its_password_too():
    with pytest.raises(InputError, match=r"rtsp:/\*\*\*@"):
        first_frame(SourceParams(Path(f"rtsp://me:{PASSWORD}@{HOST}/a")))


def test_a_refusal_is_reported_at_once():
    with (
        http_server(lambda request: request.send_error(404)) as address,
        pytest.raises(InputError, match="404"),
    ):
        first_frame(SourceParams(stream=f"http://{address}/a"))


def test_a_stream_that_falls_silent_is_retried_ever_less_often_and_then_given_up(
    tmp_path, monkeypatch, caplog
):
    content, asked, over = write_video(tmp_path / "a.ts", 20, bf="0").read_bytes(), [], threading.Event()

    def answer(request):
        asked.append(time.monotonic())
        if len(asked) > 1:
            return request.send_error(503)
        begin_answer(request).write(content)
        return over.wait(30)

    monkeypatch.setattr(streams, "FIRST_PAUSE", 0.05)
    got = []
    with (
        http_server(answer) as address,
        reading(f"http://me:{PASSWORD}@{address}/", timeout=1, reconnect=0.75) as frames,
        pytest.raises(InputError, match=r"5XX.*gave up reconnecting after 0\.75s"),
    ):
        got.extend(frame.index for frame in frames)
    over.set()
    assert got[-1] >= 18
    assert 2 <= len(asked) <= 5  # pauses of 0.05, 0.1, 0.2 and 0.4 fill the time
    assert "reconnecting" in caplog.text
    assert PASSWORD not in caplog.text


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_certificate_is_checked(tmp_path):
    pem = tmp_path / "server.pem"
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -addext subjectAltName=IP:{HOST}"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with http_server(serving(write_video(tmp_path / "a.mkv").read_bytes()), tls) as address:
        for scheme in ("https", "rtsps"):
            with pytest.raises(InputError, match="untrusted certificate"):
                first_frame(SourceParams(stream=f"{scheme}://{address}/"))
        assert (
            first_frame(SourceParams(stream=f"https://{address}/", options={"ca_file": str(pem)})).index == 0
        )


def test_a_run_stops_while_its_server_is_silent(tmp_path):
    with socket.create_server((HOST, 0)) as server:
        url = f"rtsp://{HOST}:{server.getsockname()[1]}/a"
        run, clients = haartrack.track(url, pipeline=toy_graph(tmp_path), timeout=3600), []
        threading.Thread(target=lambda: (clients.append(server.accept()[0]), run.stop())).start()
        assert list(run) == []
        clients[0].close()


READ_STDIN = """
import sys, time, haartrack
from support.videos import number_in
print("ready", flush=True)
for frame, _ in haartrack.track("-", pipeline=sys.argv[1], live=True if sys.argv[2:] else None):
    assert frame.live == bool(sys.argv[2:])
    time.sleep(0.02)
    print(number_in(frame.image))
"""


def read_stdin(tmp_path, stdin, *flags):
    command = [sys.executable, "-c", READ_STDIN, toy_graph(tmp_path), *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, stdin=stdin, cwd=toys.GRAPH.parents[1], **pipes)


def test_standard_input_is_read_to_its_end(tmp_path):
    everything = [b"ready", *(b"%d" % number for number in range(12))]
    with write_video(tmp_path / "a.mp4").open("rb") as file:  # its index is at the end, so this must seek
        assert read_stdin(tmp_path, file).communicate()[0].split() == everything
    for name in ("a.ts", "a.h264"):
        content = write_video(tmp_path / name).read_bytes()
        assert read_stdin(tmp_path, subprocess.PIPE).communicate(content)[0].split() == everything
    live = read_stdin(tmp_path, subprocess.PIPE, "live").communicate(content)[0].split()
    assert (live[1], live[-1]) == (b"0", b"11")
    with pytest.raises(InputError, match="only once"):
        first_frame(SourceParams(stream="-"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_wait_for_a_silent_pipe(tmp_path):
    with read_stdin(tmp_path, subprocess.PIPE) as child:
        child.stdout.readline()
        threads = psutil.Process(child.pid).num_threads()
        wait_until(lambda: psutil.Process(child.pid).num_threads() > threads)
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == -signal.SIGINT


def test_a_camera_is_read_through_its_device(monkeypatch):
    with pytest.raises(InputError, match="camera"):
        first_frame(SourceParams(stream="camera:999"))
    monkeypatch.setattr(
        streams, "camera", lambda number: ("testsrc=size=64x48:rate=50,realtime", "lavfi", {})
    )
    with reading("camera:0", end="0.1s") as frames:
        got = list(frames)
    assert (got[0].image.shape, got[-1].index, got[-1].time) == ((48, 64, 3), 4, pytest.approx(0.08))


@needs_mediamtx
def test_tracking_resumes_after_an_rtsp_stream_drops(tmp_path, caplog):
    box = toys.square_at(0)
    still = write_video(tmp_path / "a.mp4", images=[picture(0)] * 10, bf="0", g="5")
    with rtsp_server(tmp_path, "me", PASSWORD) as address:
        url = f"rtsp://me:{quote(PASSWORD)}@{address}/camera"
        with haartrack.track(url, box, pipeline=toy_graph(tmp_path)) as run:
            with publishing(Broadcast(still), url, tmp_path):
                steps = list(islice(run, 5))
            wait_until(lambda: "reconnecting" in caplog.text)
            time.sleep(0.5)  # the outage
            with publishing(Broadcast(still), url, tmp_path):
                steps += islice(run, 5)
    assert [frame.step for frame, _ in steps] == list(range(len(steps)))
    assert all(tracks[0].box.overlap(box) > 0.7 for _, tracks in steps)
    gaps = [later.time - earlier.time for (earlier, _), (later, _) in pairwise(steps)]
    assert min(gaps) > 0
    assert max(gaps) > 0.5
    assert "s3cret" not in caplog.text


@pytest.mark.slow
@needs_mediamtx
def test_rtsp_gives_the_newest_frame_and_names_a_wrong_password(tmp_path, clip):
    camera = Broadcast(clip)
    with rtsp_server(tmp_path, "me", PASSWORD) as address:
        url = f"rtsp://me:{PASSWORD}@{address}/camera"
        with publishing(camera, url, tmp_path), reading(url) as frames:
            first, stalled_at = next(frames), len(camera.sent)
            wait_until(lambda: len(camera.sent) > stalled_at + 20)
            later = next(frames)
            with pytest.raises(InputError, match=r"rtsp://\*\*\*@.*401"):
                first_frame(SourceParams(stream=url.replace(PASSWORD, "wrong")))
    assert number_in(later.image) > stalled_at
    assert later.index == number_in(later.image) - number_in(first.image)
    assert later.time == pytest.approx(later.index / 25, abs=0.05)
