import subprocess
import sys
import threading
from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from haartrack.errors import InputError
from haartrack.stages.source import SourceParams, VideoSource, first_frame, read_frames
from haartrack.stages.source.decoding import Video
from support.streaming import frames_of
from support.videos import number_in, picture, write_video

KINDS = [
    ("a.mp4", "libx264", "yuv420p"),
    ("a.MOV", "libx265", "yuv420p10le"),
    ("a.mkv", "libx264", "yuv444p10le"),
    ("a.webm", "libvpx-vp9", "yuv420p"),
    ("a.avi", "libx264", "yuv420p"),
    ("b.avi", "mpeg4", "yuv420p"),
    ("a.ts", "libx264", "yuv420p"),
    ("a.h264", "libx264", "yuv420p"),
    ("a.gif", "gif", "rgb8"),
]


def seen(frames):
    return [(frame.index, number_in(frame.image), round(frame.time, 6)) for frame in frames]


def steady(numbers):
    return [(number, number, number / 25) for number in numbers]


@pytest.mark.parametrize(("name", "codec", "pixels"), KINDS)
def test_every_kind_of_file_gives_its_frames_in_order_and_on_time(tmp_path, caplog, name, codec, pixels):
    path = write_video(tmp_path / name, 20, codec, pixels=pixels, bf="2", g="6")
    frames = list(read_frames(path, threads=0))
    assert seen(frames) == steady(range(20))
    assert frames[3].image.mean((0, 1)) == pytest.approx(picture(3).mean((0, 1)), abs=8)
    assert frames[0].total == (None if name == "a.h264" else 20)
    assert (
        seen(read_frames(path, 7, 11)) == seen(read_frames(path, "0.28s", "0:00.41")) == steady(range(7, 11))
    )
    assert not caplog.messages


def test_an_odd_size_is_kept(tmp_path):
    path = write_video(tmp_path / "a.webm", codec="libvpx-vp9", images=[picture(5, (163, 97))])
    [frame] = read_frames(path)
    assert (frame.image.shape, number_in(frame.image)) == ((97, 163, 3), 5)


@pytest.mark.parametrize("width", [160, 162])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("matrix", ["smpte170m", "bt709"])
def test_colours_are_those_that_a_plain_script_gets(tmp_path, width, pixels, matrix):
    noise = list(np.random.default_rng(0).integers(0, 256, (2, 96, width, 3), np.uint8))
    path = write_video(tmp_path / "a.mp4", images=noise, pixels=pixels, colorspace=matrix)
    with av.open(path) as container:
        plain = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert np.array_equal([frame.image for frame in read_frames(path)], plain)


@pytest.mark.parametrize(
    ("codec", "matrix"), [("libvpx-vp9", "3"), ("libx264", "ycgco"), ("libx264", "bt2020c")]
)
def test_a_colour_matrix_that_ffmpeg_cannot_convert_is_read_as_the_usual_one(tmp_path, codec, matrix):
    plain = write_video(tmp_path / "plain.mp4", 3, codec)
    tagged = write_video(tmp_path / "tagged.mp4", 3, codec, colorspace=matrix)
    with av.open(tagged) as container:
        assert next(container.decode(video=0)).colorspace != 2
    assert np.array_equal(*([frame.image for frame in read_frames(path)] for path in (plain, tagged)))


@pytest.mark.parametrize("name", ["two words.mp4", "100%d [1].mp4", "видео 動画.mp4", "12:30.mp4", "-"])
def test_any_name_is_a_file_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", 2).rename(name)
    assert seen(read_frames(name)) == steady(range(2))


@pytest.mark.parametrize(
    ("mirror", "pixels"), [(False, "yuv420p"), (True, "yuv420p"), (False, "yuv422p10le")]
)
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phone_video_comes_upright(tmp_path, degrees, mirror, pixels):
    upright = picture(5)
    stored = np.rot90(upright[:, ::-1] if mirror else upright, -degrees // 90)
    path = write_video(tmp_path / "a.mp4", images=[stored.copy()], turn=(degrees, mirror), pixels=pixels)
    [frame] = read_frames(path)
    assert np.abs(frame.image - upright.astype(int)).mean() < 5
    if not mirror:  # OpenCV is a second opinion on which way the angle goes
        assert np.abs(cv2.VideoCapture(str(path)).read()[1] - upright.astype(int)).mean() < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_time_is_true_at_a_variable_rate(tmp_path, caplog, name):
    stamps = [0, 10, 50, 60, 400, 433, 1500, 1510]
    path = write_video(tmp_path / name, len(stamps), stamps=stamps)
    assert [frame.time for frame in read_frames(path)] == pytest.approx([stamp / 1000 for stamp in stamps])
    assert [frame.index for frame in read_frames(path, "0.06s", "1.5s")] == [3, 4, 5]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"x264-params": "keyint=20:open-gop=1:bframes=3:b-adapt=0"}),
        ("a.mp4", "libx264", {"x264-params": "keyint=20:intra-refresh=1"}),
        ("a.mkv", "libx265", {"g": "20", "preset": "ultrafast"}),
        ("a.webm", "libvpx-vp9", {"g": "20"}),
    ],
)
def test_a_late_start_is_exact_and_decodes_little(tmp_path, monkeypatch, caplog, name, codec, options):
    stamps = [40 * number + 7 * (number % 3) for number in range(300)]
    path = write_video(tmp_path / name, 300, codec, stamps=stamps, **options)
    whole = [(frame.index, frame.time, frame.image.tobytes()) for frame in read_frames(path)]
    decoded = []
    decode = Video.decode_packet
    monkeypatch.setattr(
        Video, "decode_packet", lambda video, packet: decoded.append(1) or decode(video, packet)
    )
    for start in (239, 240, 241, 258, 299):
        for given in (start, f"{stamps[start] / 1000}s"):
            decoded.clear()
            frames = read_frames(path, given, start + 3)
            assert [(frame.index, frame.time, frame.image.tobytes()) for frame in frames] == whole[start:][:3]
            assert len(decoded) < 100
    with pytest.raises(InputError, match="ends at frame 299"):
        next(read_frames(path, 5000))
    assert not caplog.messages


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", 200, stamps=range(-200, 7800, 40), g="20")
    assert seen(read_frames(path, 0, 1)) == [(0, 5, 0)]
    assert seen(read_frames(path, 193)) == [(193, 198, 7.72), (194, 199, 7.76)]
    assert not caplog.messages


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_truncated_file_gives_the_frames_that_it_has_and_says_so(tmp_path, caplog, name):
    noise = np.random.default_rng(0).integers(0, 255, (30, 24, 160, 3), np.uint8)
    images = [np.vstack([noise[number], picture(number)[24:]]) for number in range(30)]
    opening = {"options": {"movflags": "faststart"}} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, images=images, opening=opening, bf="0")
    with av.open(path) as container:
        packet = list(container.demux())[20]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])
    for threads in (1, 4):
        caplog.clear()
        frames = list(read_frames(path, threads=threads))
        assert seen(frames[:20]) == steady(range(20))
        [message] = caplog.messages
        assert f"cut short: it gave {len(frames)} frames" in message


def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path, caplog):
    with av.open(tmp_path / "a.mkv", "w") as container:
        video, audio = container.add_stream("mpeg4", 25), container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux([*video.encode(av.VideoFrame.from_ndarray(picture(0), "bgr24")), *video.encode()])
        container.mux([*audio.encode(sound), *audio.encode()])
    assert len(list(read_frames(tmp_path / "a.mkv"))) == 1
    assert not caplog.messages


def test_a_tag_in_another_encoding_is_no_obstacle(tmp_path):
    path = write_video(tmp_path / "a.mp4", 3)
    content = path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "café".encode("latin-1")))
    assert seen(read_frames(path)) == steady(range(3))


def test_joined_recordings_keep_one_size_and_a_rising_clock(tmp_path):
    large = [cv2.resize(picture(number), None, fx=2, fy=2) for number in range(6, 12)]
    parts = [write_video(tmp_path / "a.ts", 6), write_video(tmp_path / "b.ts", images=large)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert seen(read_frames(tmp_path / "joined.ts")) == steady(range(12))


def test_a_thermal_video_keeps_its_contrast(tmp_path):
    images = [7000 + picture(number)[..., 1].astype(np.uint16) // 4 for number in range(4)]
    path = write_video(tmp_path / "a.mkv", codec="ffv1", images=images, pixels="gray16le")
    assert seen(read_frames(path)) == steady(range(4))


def test_what_is_no_video_is_refused_with_its_cause(tmp_path):
    whole = write_video(tmp_path / "a.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "truth.txt").write_text("1,2,3,4\n" * 500)
    write_video(tmp_path / "wide.mkv", codec="ffv1", images=[np.zeros((16, 16400, 3), np.uint8)])
    for name, cause in {
        "none.mp4": "no such file",
        "cut.mp4": "cut off before its index",
        "empty.mp4": "not a video",
        "truth.txt": "holds no video",
        "wide.mkv": "16400x16; the limit is 16384",
        "long" * 100: "too long",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            next(read_frames(tmp_path / name))


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        (-1, None, "start is '-1'; give a frame like 120"),
        (None, "soon", "end is 'soon'"),
        (5, 5, r"end \(5\) must come after start \(5\)"),
        ("2s", "1s", "must come after"),
        (12, None, r"ends at frame 11 \(0.440s\), before start 12"),
        (8, "0.1s", "has no frame from 8 to 0.1s"),
    ],
)
def test_a_span_without_frames_is_refused(tmp_path, start, end, cause):
    with pytest.raises(InputError, match=cause):
        next(read_frames(write_video(tmp_path / "a.mp4"), start, end))


def test_the_stage_reads_ahead_but_drops_nothing_and_leaves_no_thread(tmp_path):
    params = SourceParams(write_video(tmp_path / "a.mp4", 30), end=25)
    threads = threading.active_count()
    with closing(VideoSource(params)) as source:
        assert seen(frames_of(source)) == steady(range(25))
    assert seen([first_frame(SourceParams(params.path, start=9))]) == steady([9])
    assert threading.active_count() == threads


def test_importing_the_source_does_not_import_pyav():
    check = "import sys, haartrack.stages.source; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
