import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from tests.chat_server import chat_server, failure
from tests.serving.rig import LEFT, clip, data_url, frames, png, serving, turn, until
from tricd_hf.driver.footage import Footage
from tricd_hf.errors import TriCDError
from tricd_hf.serving import limits, running
from tricd_hf.serving.media import MediaFetcher
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.running import bind
from tricd_hf.video.container import VideoFile
from tricd_hf.video.interruption import frame_pixel_limit, interruptibly


@contextmanager
def file_host(data):
    """Serves `data`, or redirects to what follows "?"."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.asked += 1
            target = self.path.partition("?")[2]
            self.send_response(302 if target else 200)
            self.send_header("Location", target)
            self.end_headers()
            self.wfile.write(b"" if target else data)

        def log_message(self, *unused):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.asked, host.name = 0, f"127.0.0.1:{host.server_port}"
        host.url = f"http://{host.name}/clip.mp4"
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def test_only_data_urls_are_taken_by_default(server, clips):
    with file_host(clips[0].read_bytes()) as host:
        for url in (host.url, str(clips[0]), clips[0].as_uri()):
            status, message = refusal(server.post(turn(LEFT, url)))
            assert status == 400 and "Send a data URL" in message
    assert not host.asked


def test_only_named_hosts_are_asked_also_after_a_redirect(monkeypatch):
    with file_host(b"one") as allowed, file_host(b"two") as also, file_host(b"no") as other:
        media = MediaFetcher(hosts=[allowed.name, also.name])
        assert media.fetch([allowed.url, f"{allowed.url}?{also.url}"]) == [b"one", b"two"]
        disguised = f"http://{allowed.name}@{other.name}/clip.mp4"
        for url in (other.url, f"{allowed.url}?{other.url}", disguised):
            with pytest.raises(TriCDError, match="--allow-host"):
                media.fetch([url])
        assert not other.asked
        assert MediaFetcher(hosts=["127.0.0.1"]).fetch([other.url]) == [b"no"]
        monkeypatch.setattr(limits, "MEDIA_BYTES", 5)
        with pytest.raises(TriCDError, match="over the limit") as raised:
            media.fetch([allowed.url, also.url])
        assert raised.value.status == 413
    for name in (allowed.url, "*", ""):
        with pytest.raises(TriCDError, match="takes a name"):
            MediaFetcher(hosts=[name])


def test_only_files_under_the_root_are_read(tiny, clips, tmp_path):
    (root := tmp_path / "media").mkdir()
    for file in (root / "a b.mp4", outside := tmp_path / "media-other.mp4"):
        file.write_bytes(clips[0].read_bytes())
    (root / "in.mp4").symlink_to(root / "a b.mp4")
    (root / "out.mp4").symlink_to(outside)
    (root / "loop.mp4").symlink_to(root / "loop.mp4")
    (root / "list.mp4").write_text("ffconcat version 1.0\nfile out.mp4\n")
    with serving(tiny.model, media=MediaFetcher(root)) as server:
        for url in ("a b.mp4", "in.mp4", str(root / "in.mp4"), (root / "a b.mp4").as_uri()):
            assert server.post(turn(LEFT, url)).status_code == 200
        for url in ("out.mp4", "../media-other.mp4", outside.as_uri(), "loop.mp4", ".", "a\0"):
            assert "not a file under" in refusal(server.post(turn(LEFT, url)))[1]
        assert server.post(turn(LEFT, "list.mp4")).status_code == 400


def test_a_key_guards_all_but_health(tiny):
    with serving(tiny.model, key="secret") as server:
        assert server.chat(turn("Hi")).choices
        assert server.http.get(server.url.replace("/v1", "/health")).status_code == 200
        assert server.post(turn("Hi")).status_code == 401
        for given in (b"Bearer wrong", b"secret", b"Bearer \xe9"):
            assert server.http.get("models", headers={"Authorization": given}).status_code == 401


def test_a_web_page_cannot_drive_the_server_unless_it_is_trusted():
    page = "http://localhost:3000"
    with (
        chat_server() as other,
        serving("served", origins=[page], hosts=["Proxy.example"], endpoint=other.url) as server,
    ):

        def post(**headers):
            body = {"messages": [turn("Hi")]}
            return server.http.post("chat/completions", json=body, headers=headers)

        for origin in ("https://page.example", "null", page + "1"):
            assert post(Origin=origin).status_code == 403
        for host in ("page.example", "localhost.page.example", "127.0.0.1.page.example:80", ""):
            assert post(Host=host).status_code == 403
        for kind in ("text/plain", "text/plain; application/json", "multipart/form-data", ""):
            assert post(**{"Content-Type": kind}).status_code == 415
        assert not other.requests
        for host in ("localhost:80", "[::1]:80", "[::1]", "proxy.example:443"):
            assert post(Host=host).status_code == 200
        assert post(Origin=page).headers["access-control-allow-origin"] == page
        preflight = {"Origin": page, "Access-Control-Request-Method": "POST"}
        assert server.http.options("chat/completions", headers=preflight).status_code == 200


def test_a_network_is_served_only_with_a_key_or_a_flag(tricd, monkeypatch):
    monkeypatch.delenv("TRICD_API_KEY", raising=False)
    monkeypatch.setattr("tricd_hf.serving.admission.is_loopback", lambda address: False)
    flags = ("serve", "--port", 0, "--method", "nope")
    assert "or pass --no-key" in tricd(*flags).err
    assert "Unknown method" in tricd(*flags, "--no-key").err
    assert "such as http" in tricd(*flags, "--no-key", "--trust-origin", "*").err


def test_decoding_ends_when_time_is_up_or_the_client_leaves(server, tmp_path, monkeypatch):
    body = {"messages": [turn(LEFT, clip(tmp_path / "new.mp4", 78))]}
    with monkeypatch.context() as patch:
        patch.setattr(limits, "DECODE_SECONDS", -1)
        assert "took over" in refusal(server.post(**body))[1]
    monkeypatch.setattr("tricd_hf.driver.footage.DECODING", threading.Semaphore(1))
    decoding, finished = threading.Event(), threading.Event()

    def endless(*unused):
        decoding.set()
        for _ in interruptibly(iter(lambda: finished.wait(0.01), True)):
            yield from ()

    with monkeypatch.context() as patch:
        patch.setattr(limits, "DECODE_SECONDS", 999)
        patch.setattr(VideoFile, "pictures", endless)
        with server.sent(body):
            assert decoding.wait(60)
    try:
        assert server.post(**body).status_code == 200
    finally:
        finished.set()


def test_limits_of_size(server, clips, monkeypatch):
    monkeypatch.setattr(limits, "FRAMES", 3)
    assert "4 frames" in refusal(server.post(turn(LEFT, clips[0]), tricd={"fps": 99}))[1]
    monkeypatch.setattr(limits, "PIXELS", 2 * 32 * 32 - 1)
    assert "2 frames of 32x32" in refusal(server.post(turn(LEFT, images=frames(77, 2))))[1]
    small_then_large = turn(LEFT, images=[frames(0)[0, :1, :1], frames(0)[0].repeat(2, 0)])
    large = data_url(png(frames(0)[0].repeat(2, 0)))
    for shown in (small_then_large, turn(LEFT, large)):
        assert "2,047 pixels" in refusal(server.post(shown, tricd={"max_pixels": 16}))[1]
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    for body in (b" " * 2**20, iter([b" " * 600] * 2)):
        assert server.http.post("chat/completions", content=body).status_code == 413


def test_a_full_queue_refuses_at_once(server, clips, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE", 3)
    monkeypatch.setattr(limits, "HELD_BYTES", 1)
    with ThreadPoolExecutor(3) as pool:
        with server.paused():
            waiting = [pool.submit(server.post, turn(LEFT, clips[0])) for _ in range(2)]
            until(lambda: server.waiting == 2)
            assert refusal(server.post(turn(LEFT, clips[1])))[0] == 429
            waiting.append(pool.submit(server.post, turn("Hi")))
            until(lambda: server.waiting == 3)
            full = server.post(turn("Hi"))
            assert (full.status_code, full.headers["retry-after"]) == (429, "1")
            assert server.http.get("models").status_code == 200
        assert [each.result().status_code for each in waiting] == [200] * 3


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_generation(server, wrap, monkeypatch, stream):
    steps, update = [], ReplyBuffer.update

    def held_at_the_third(output, *arguments):
        steps.append(output)
        if len(steps) == 3:
            output.left.result(60)
        update(output, *arguments)

    monkeypatch.setattr(ReplyBuffer, "update", held_at_the_third)
    (letter,) = wrap("plain").processor.tokenizer.encode("a")
    body = {"messages": [turn("Hi")], "max_tokens": 50, "logit_bias": {letter: 100}}
    with server.sent(body | {"stream": stream}):
        until(lambda: len(steps) == 3)
    server.chat(turn("Hi"), max_tokens=1)
    assert len(steps) == 3 + 1


def test_a_client_that_leaves_gives_up_its_place(server):
    with server.paused():
        with server.sent({"messages": [turn("Hi")]}):
            until(lambda: server.waiting)
        until(lambda: not server.waiting)


def test_a_description_waits_like_any_request_and_ends_with_its_client(server, clips):
    body = {"video_url": data_url(clips[0].read_bytes()), "every": 0.5}
    with server.paused():
        with server.sent(body, "describe"):
            until(lambda: server.waiting)
        until(lambda: not server.waiting)


def test_finding_the_length_of_a_described_video_is_limited_too(server, clips, monkeypatch):
    limited, stretches = [], Footage.stretches
    monkeypatch.setattr(
        Footage, "stretches", lambda *a: limited.append(frame_pixel_limit.get()) or stretches(*a)
    )
    body = {"video_url": data_url(clips[0].read_bytes()), "max_tokens": 1}
    assert server.http.post("describe", json=body).is_success and limited == [limits.PIXELS]


def test_a_client_that_leaves_ends_the_pause_of_its_premise_check(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE", 1)
    slow_down = failure(429, "Slow down.", headers={"Retry-After": 500})
    with (
        chat_server(lambda request: slow_down if request.images else "Hi") as other,
        serving("served", endpoint=other.url) as proxy,
    ):
        with proxy.sent({"messages": [turn("What is the dog eating?", images=frames(0, 1))]}):
            until(lambda: other.requests)
        assert other.requests[0].body["logprobs"]
        until(lambda: proxy.post(turn("Hi")).is_success)


def test_a_port_in_use_is_refused_before_the_model_loads(tricd):
    with bind("127.0.0.1", 0) as taken:
        taken.listen()
        outcome = tricd("serve", "--port", taken.getsockname()[1], "--model", "absent")
    assert outcome.code == 1 and "Choose another --port" in outcome.err


def test_the_command_finishes_running_requests_on_sigterm(tricd, monkeypatch):
    listeners, url_of = [], running.url_of
    monkeypatch.setattr(running, "url_of", lambda each: listeners.append(each) or url_of(each))
    monkeypatch.setenv("TRICD_API_KEY", "secret")

    def respond(request):
        signal.raise_signal(signal.SIGTERM)
        until(lambda: listeners[0].fileno() < 0)
        return "Done"

    def client():
        until(lambda: listeners)
        with httpx2.Client(base_url=url_of(listeners[0]), timeout=120) as http:
            asked = partial(http.post, "chat/completions", json={"messages": [turn("Hi")]})
            return asked(), asked(headers={"Authorization": "Bearer secret"})

    with chat_server(respond) as other, ThreadPoolExecutor(1) as pool:
        replies = pool.submit(client)
        outcome = tricd("serve", "--port", 0, "--endpoint", other.url, "--model", "served")
    without_key, finished = replies.result()
    assert outcome.code == 0 and "with auto at http://127.0.0.1:" in outcome.err
    assert without_key.status_code == 401
    assert finished.json()["choices"][0]["message"]["content"] == "Done"
