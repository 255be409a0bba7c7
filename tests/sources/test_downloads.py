"""Recordings that state no length: over HTTP, through pipes, and as playlists behind certificates."""

import os
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from itertools import islice, pairwise

import pytest

from haartrack.errors import InputError
from haartrack.stages.source import SourceParams, VideoSource, first_frame, read_frames
from haartrack.tools.dev.loopback import HOST, Broadcast, http_server
from support.streaming import Body, begin_answer, frames_of, wait_until
from support.videos import number_in, write_video

COUNT = 30
CONTAINERS = {
    "mpegts": {},
    "flv": {"opening": {"options": {"flvflags": "no_duration_filesize"}}},
    "matroska": {"opening": {"options": {"live": "1"}}},
    "mp4": {"opening": {"options": {"movflags": "frag_keyframe+empty_moov"}}, "g": "5"},
    "h264": {},
    "mpjpeg": {"codec": "mjpeg", "pixels": "yuvj420p"},
}
either_body = pytest.mark.parametrize("chunked", [True, False], ids=["chunked", "close-delimited"])


def recording(folder, kind, count=COUNT):
    options = CONTAINERS[kind]
    opening = {"format": kind, **options.get("opening", {})}
    return write_video(folder / f"clip.{kind}", count, **options | {"opening": opening})


@contextmanager
def reading(stream=None, **params):
    with closing(VideoSource(SourceParams(stream=stream, **params))) as source:
        yield frames_of(source)


def slowly(frames):
    """Stall once for long enough that a live source would drop frames."""
    return [
        time.sleep(0.15 * (frame.index == 1))
        or (frame.index, number_in(frame.image), round(frame.time, 6), frame.live)
        for frame in frames
    ]


def every_frame(count=COUNT):
    return [(n, n, n / 25, False) for n in range(count)]


def sending(content, chunked):
    def answer(request):
        with Body(request, chunked) as body:
            body.write(content)

    return answer


@either_body
@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_clip_without_a_length_is_read_once_and_whole(tmp_path, caplog, kind, chunked):
    content = recording(tmp_path, kind).read_bytes()
    with http_server(sending(content, chunked)) as address, reading(f"http://{address}/") as frames:
        assert slowly(frames) == every_frame()
    assert not caplog.messages


def test_a_long_clip_is_asked_for_only_once(tmp_path):
    answer, asked = sending(recording(tmp_path, "mpegts", 700).read_bytes(), True), []
    with (
        http_server(lambda it: asked.append(it) or answer(it)) as address,
        reading(f"http://{address}/") as frames,
    ):
        assert slowly(frames) == every_frame(700)
    assert len(asked) == 1


def test_a_clip_that_is_served_only_once_ends_the_run(tmp_path):
    answers = [
        lambda request: request.send_error(410),
        sending(recording(tmp_path, "flv").read_bytes(), True),
    ]
    with (
        http_server(lambda request: answers.pop()(request)) as address,
        reading(f"http://{address}/") as frames,
    ):
        assert slowly(frames) == every_frame()


@pytest.mark.slow
@either_body
def test_a_clip_that_is_sent_at_its_own_pace_ends_when_it_repeats(tmp_path, caplog, chunked):
    content = recording(tmp_path, "mpegts", 50).read_bytes()

    def answer(request):
        with Body(request, chunked) as body:
            for part in range(50):
                body.write(content[len(content) * part // 50 : len(content) * (part + 1) // 50])
                time.sleep(0.05)

    with http_server(answer) as address, reading(f"http://{address}/") as frames:
        got = [(frame.index, number_in(frame.image)) for frame in frames]
    assert got[-1] == (49, 49)
    assert "repeats what it has sent" in caplog.text


@pytest.mark.parametrize(
    ("kind", "chunked"),
    [
        ("flv", True),
        *(
            pytest.param(*it, marks=pytest.mark.slow)
            for it in [("flv", False), ("mpegts", True), ("mpegts", False)]
        ),
    ],
)
def test_a_camera_stays_live_and_is_said_to_be_back(tmp_path, caplog, kind, chunked):
    clip, cameras = write_video(tmp_path / "a.mp4", 500, bf="0", g="5", preset="veryfast"), []

    def answer(request):
        cameras.append(Broadcast(clip))
        with Body(request, chunked) as body:
            cameras[-1].send(body, kind)

    with http_server(answer) as address, reading(f"http://{address}/") as frames:
        got, stalled_at = [next(frames)], len(cameras[0].sent)
        wait_until(lambda: len(cameras[0].sent) > stalled_at + 15)
        got.append(next(frames))
        assert number_in(got[-1].image) > stalled_at
        cameras[0].stopped.set()
        while "is back at frame" not in caplog.text:
            got.append(next(frames))
        got += islice(frames, 3)
        cameras[1].stopped.set()
    assert all(frame.live for frame in got)
    assert all(one.index < other.index and one.time < other.time for one, other in pairwise(got))
    assert [record.levelname for record in caplog.records if "is back" in record.message] == ["WARNING"]


def test_a_camera_that_drops_right_after_its_backlog_is_followed_on(tmp_path):
    camera = Broadcast(write_video(tmp_path / "a.mp4", 40, bf="0"))
    answers = [
        lambda request: camera.send(begin_answer(request), "flv"),
        sending(recording(tmp_path, "flv").read_bytes(), False),
    ]
    with (
        http_server(lambda request: answers.pop()(request)) as address,
        reading(f"http://{address}/") as frames,
    ):
        got = list(islice(frames, COUNT + 1))
        camera.stopped.set()
    assert (got[-1].index, got[-1].live) == (COUNT, True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("live", [None, True])
def test_a_named_pipe_gives_every_frame_unless_it_is_live(tmp_path, live):
    content = recording(tmp_path, "matroska").read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    with reading(path=pipe, live=live) as frames:
        got = slowly(frames)
    if live:
        assert len(got) < COUNT and got[-1] == (29, 29, 29 / 25, True)
    else:
        assert got == every_frame()


def test_raw_h264_is_not_live_as_a_file_or_at_a_url(tmp_path):
    content = (path := recording(tmp_path, "h264")).read_bytes()
    with http_server(lambda it: begin_answer(it, Content_Length=len(content)).write(content)) as address:
        for source in ({"path": path}, {"stream": f"file://{path}"}, {"stream": f"http://{address}/"}):
            with reading(**source) as frames:
                assert slowly(frames) == every_frame()


def test_a_given_rate_sets_the_times_of_files_and_streams(tmp_path):
    path = write_video(tmp_path / "a.mkv", 300, g="20", preset="ultrafast")
    expected = [(n, n / 4000, 4) for n in range(280, 284)]
    span = {"start": "0.07s", "end": "0.071s", "rate": 4000}
    assert [(number_in(it.image), it.time, it.total) for it in read_frames(path, **span)] == expected
    with (
        http_server(sending(path.read_bytes(), True)) as address,
        reading(f"http://{address}/", **span) as frames,
    ):
        assert [(number_in(it.image), it.time, it.total) for it in frames] == expected


def certified(folder, name):
    """A server's TLS settings, and the file of the authority that signed its certificate."""
    authority, server = folder / f"{name}-ca.pem", folder / f"{name}.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for path, rest in {
        authority: f"-subj /CN={name} -addext keyUsage=keyCertSign",
        server: f"-subj /CN={HOST} -addext subjectAltName=IP:{HOST} "
        f"-addext basicConstraints=CA:FALSE -CA {authority.name}",
    }.items():
        command = [*request.split(), *rest.split(), "-keyout", path, "-out", path]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(server)
    return tls, str(authority)


def playlist(folder, **options):
    options = {"hls_time": "0.4", "hls_playlist_type": "vod"} | options
    return write_video(folder / "a.m3u8", COUNT, g="10", opening={"options": options})


def serving_folder(folder):
    def answer(request):
        if request.path.startswith("/moved/"):
            request.send_response(302)
            request.send_header("Location", "/a.m3u8")
            return request.end_headers()
        content = (folder / request.path[1:]).read_bytes()
        first, _, last = request.headers.get("Range", "bytes=0-")[6:].partition("-")
        part = content[int(first) : int(last) + 1 if last else None]
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}"
        return begin_answer(request, 206, Content_Length=len(part), Content_Range=span).write(part)

    return answer


needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")


@needs_openssl
@pytest.mark.parametrize("form", ["plain", "fmp4", "ranges", "encrypted", "moved", "system"])
def test_a_playlist_is_read_over_https_with_a_trusted_certificate(tmp_path, monkeypatch, caplog, form):
    tls, authority = certified(tmp_path, "ours")
    (tmp_path / "key.bin").write_bytes(bytes(range(16)))
    (tmp_path / "key.txt").write_text(f"key.bin\n{tmp_path / 'key.bin'}\n")
    forms = {
        "fmp4": {"hls_segment_type": "fmp4"},
        "ranges": {"hls_flags": "single_file"},
        "encrypted": {"hls_key_info_file": str(tmp_path / "key.txt")},
    }
    playlist(tmp_path, **forms.get(form, {}))
    options = {"ca_file": authority}
    if form == "system":
        monkeypatch.setenv("SSL_CERT_FILE", options.pop("ca_file"))
    with http_server(serving_folder(tmp_path), tls) as address:
        url = f"https://{address}/{'moved/' * (form == 'moved')}a.m3u8"
        with reading(url, options=options) as frames:
            assert slowly(frames) == every_frame()
    assert not caplog.messages


@needs_openssl
@pytest.mark.parametrize("segment", ["a0.ts", "a2.ts"])
def test_a_segment_with_an_untrusted_certificate_is_refused_by_name(tmp_path, segment):
    (tls, authority), (strange, _) = certified(tmp_path, "ours"), certified(tmp_path, "theirs")
    path, answer = playlist(tmp_path), serving_folder(tmp_path)
    with http_server(answer, tls) as address, http_server(answer, strange) as other:
        path.write_text(path.read_text().replace(segment, f"https://{other}/{segment}?token=s3cret"))
        with (
            pytest.raises(InputError, match=rf"{other}/{segment}\?\*\*\* has an untrusted certificate"),
            reading(f"https://{address}/a.m3u8", options={"ca_file": authority}) as frames,
        ):
            list(frames)
        with pytest.raises(InputError, match=r"a\.m3u8 has an untrusted certificate"):
            first_frame(SourceParams(stream=f"https://{address}/a.m3u8"))


def test_a_page_that_is_no_video_is_still_called_so():
    with (
        http_server(sending(b"<html>Log in</html>", True)) as address,
        pytest.raises(InputError, match="not a video"),
    ):
        first_frame(SourceParams(stream=f"http://{address}/"))


@needs_openssl
@pytest.mark.slow
def test_a_live_playlist_is_followed_until_its_broadcast_ends(tmp_path, caplog):
    tls, authority = certified(tmp_path, "ours")
    whole = (path := playlist(tmp_path)).read_text().replace("#EXT-X-PLAYLIST-TYPE:VOD\n", "")
    path.write_text(whole.rpartition("#EXTINF")[0])
    with (
        http_server(serving_folder(tmp_path), tls) as address,
        reading(f"https://{address}/a.m3u8", options={"ca_file": authority}) as frames,
    ):
        assert next(frames).live
        (new := tmp_path / "new").write_text(whole)
        new.replace(path)
        *_, last = frames
    assert (last.index, number_in(last.image)) == (COUNT - 1, COUNT - 1)
