"""Every form in which a video can be given."""

import io
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.video.clips import encode, numbered, numbers_in
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import read_video

EIGHT = [0, 7, 13, 20, 27, 34, 40, 47]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("clips") / "clip.mp4")


@pytest.fixture
def server(clip, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    data, finished = clip.read_bytes(), threading.Event()
    replies = {
        "/clip.mp4": (200, {"Content-Length": len(data)}, data),
        "/unsized": (200, {}, data),
        "/moved": (302, {"Location": "/clip.mp4"}, b""),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/to-file": (302, {"Location": clip.as_uri()}, b""),
        "/page": (200, {"Content-Type": "text/html; charset=utf-8"}, b"<html>"),
        "/cut": (200, {"Content-Length": len(data)}, data[:100]),
        "/empty": (200, {}, b""),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/silent":
                finished.wait()
                return
            status, headers, body = replies.get(self.path, (404, {}, b""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, *_):
            self.server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        finished.set()
        running.shutdown()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "a.h264"])
def test_bytes_and_file_objects_give_what_the_path_gives(name, tmp_path):
    path = encode(tmp_path / name)
    expected = read_video(path)
    with path.open("rb") as file:
        for source in (path.read_bytes(), bytearray(path.read_bytes()), file, file):
            video = read_video(source)
            assert np.array_equal(video.frames, expected.frames)
            assert video.timestamps == expected.timestamps


@pytest.mark.parametrize("name", ["a.png", "50%d.png", "a.bmp", "a.tif", "a.jpg", "a.webp"])
def test_a_still_image_is_one_frame(name, tmp_path):
    Image.fromarray(numbered(1)).save(tmp_path / "501.png")
    image = Image.fromarray(numbered(5))
    image.save(path := tmp_path / name)
    for source in (path, str(path), path.read_bytes(), image, image.convert("L"), numbered(5)):
        video = read_video(source)
        assert (numbers_in(video.frames), video.timestamps) == ([5], (0,))


def test_reading_prints_nothing(clip):
    script = "import sys; from tricd_hf import read_video; read_video(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, clip], capture_output=True, check=True)
    assert done.stderr == b""


def test_a_list_of_images_keeps_its_order(tmp_path):
    for number in (9, 2, 4):
        Image.fromarray(numbered(number)).save(tmp_path / f"{number}.png")
    larger = Image.fromarray(numbered(1)).resize((256, 192))
    paths = [tmp_path / "9.png", str(tmp_path / "2.png")]
    video = read_video([*paths, larger, numbered(7), (tmp_path / "4.png").read_bytes()])
    assert numbers_in(video.frames) == [9, 2, 1, 7, 4]
    assert video.timestamps == pytest.approx(np.arange(5) / 3)
    frames = np.stack([numbered(number) for number in range(48)])
    assert np.array_equal(read_video(frames).frames, frames[EIGHT])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"type": "video", "path": "a.mp4"}, "dict.*messages"),
        ([{"role": "user", "content": "Hi"}], "dict.*messages"),
        (3, "type int"),
        (None, "type NoneType"),
        ([], "empty"),
        (b"", "empty"),
        (b"clip.mp4", "not a video"),
        ([numbered(0), 3], "Item 2.*type int"),
        (["gone.png"], "gone.png does not exist"),
        ([b"%!PS-Adobe-3.0 EPSF-3.0"], "Image 1 cannot be read.*format is unknown"),
        (numbered(0) / 255, r"uint8.*not float64 \[96, 128, 3\]"),
        (np.zeros((2, 3, 8, 8), np.uint8), r"not uint8 \[3, 8, 8\]"),
        (io.StringIO("text"), "text mode"),
        ("~no-such-user/x.mp4", "does not exist"),
        pytest.param("data:video/mp4;base64," + "A" * 9000, "does not exist", id="long"),
    ],
)
def test_wrong_sources(source, message):
    with pytest.raises(TriCDError, match=message):
        read_video(source)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_damaged_bytes_are_read_or_refused(kind):
    file, refused = io.BytesIO(), 0
    first, second = (Image.fromarray(numbered(number)).resize((16, 12)) for number in (1, 2))
    first.save(file, kind, save_all=True, append_images=[second])
    for place in range(0, 160, 3):
        data = bytearray(file.getvalue())
        data[place % len(data)] ^= 0x1F
        try:
            read_video(data, max_pixels=100)
        except TriCDError:
            refused += 1
    assert refused


def test_a_url(server):
    for path in ("/clip.mp4", "/moved", "/unsized"):
        assert numbers_in(read_video(server.url + path).frames) == EIGHT
    assert server.asked == ["/clip.mp4", "/moved", "/clip.mp4", "/unsized"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/gone?key=secret", "/gone answered 404 Not Found"),
        ("/page", "web page"),
        ("/cut", "could not be downloaded"),
        ("/loop", "redirects"),
        ("/to-file", "could not be downloaded"),
        ("/empty", "empty"),
    ],
)
def test_bad_urls(server, path, message):
    with pytest.raises(TriCDError, match=message) as caught:
        read_video(server.url.replace("//", "//me:secret@") + path)
    assert "secret" not in str(caught.value)


def test_limits_of_size_and_time(server, clip, monkeypatch):
    monkeypatch.setattr("tricd_hf.video.download.DOWNLOAD_SECONDS", -1)
    with pytest.raises(TriCDError, match="took over"):
        read_video(server.url + "/clip.mp4")
    monkeypatch.setattr("tricd_hf.video.download.MAX_BYTES", 1000)
    data = clip.read_bytes()
    for source in (server.url + "/clip.mp4", server.url + "/unsized", data, io.BytesIO(data)):
        with pytest.raises(TriCDError, match="limit of 1,000 bytes"):
            read_video(source)
    monkeypatch.setattr("tricd_hf.video.download.SILENCE_SECONDS", 0.05)
    with pytest.raises(TriCDError, match="sent nothing"):
        read_video(server.url + "/silent")


@pytest.mark.parametrize("part", [{"start": -1}, {"start": 2, "end": 1}])
def test_bad_times_are_refused_before_a_url_is_fetched(server, tricd, part):
    for use in (read_video, partial(Footage, settings=Settings())):
        with pytest.raises(TriCDError, match="must be"):
            use(server.url + "/clip.mp4", **part)
    flags = [f"--{name}={value}" for name, value in part.items()]
    assert tricd("ask", server.url + "/clip.mp4", "Why?", *flags).code
    assert not server.asked


def test_a_path_object_is_never_fetched(server):
    with pytest.raises(TriCDError, match="local file"):
        read_video(Path(server.url + "/clip.mp4"))
    assert not server.asked


def test_a_playlist_in_memory_opens_nothing(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    segment = encode(tmp_path / "a.ts")
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n".format
    playlists = [
        ("list.ffconcat", "ffconcat version 1.0\nfile a.ts\n"),
        ("local.m3u8", hls(segment)),
        ("remote.m3u8", hls(server.url + "/clip.mp4")),
    ]
    for name, text in playlists:
        Path(name).write_text(text)
        with Path(name).open("rb") as file:
            for source in (text.encode(), file):
                with pytest.raises(TriCDError, match="not a video"):
                    read_video(source)
    assert not server.asked
    for name, _ in playlists[:2]:  # They are sound: as local files, they are read.
        assert numbers_in(read_video(name).frames) == EIGHT
