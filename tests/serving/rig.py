"""A server on loopback in the test's own process, and what its clients send."""

import base64
import io
import json
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import httpx2
import numpy as np
import openai
from PIL import Image

from tricd_hf import defaults
from tricd_hf.cli.model_flags import DecodingFlags
from tricd_hf.serving.admission import AccessRules
from tricd_hf.serving.app import create_app
from tricd_hf.serving.model_queue import QueuedRequest
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.running import in_background
from tricd_hf.serving.service import ChatService
from tricd_hf.video.writing import write_video

LEFT = "Is the dog on the left?"
JSON = {"Content-Type": "application/json"}


def frames(seed, count=4):
    blocks = np.random.default_rng(seed).integers(0, 256, (count, 4, 4, 3), np.uint8)
    return blocks.repeat(8, 1).repeat(8, 2)


def clip(path, seed):
    write_video(path, frames(seed), 4)
    return path


def data_url(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def png(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "PNG")
    return file.getvalue()


def turn(text, video=None, images=()):
    """`video` is a file or a URL, and `images` are arrays."""
    url = video if isinstance(video, str | None) else data_url(video.read_bytes())
    parts = [{"type": "video_url", "video_url": {"url": url}}] if url else []
    parts += [{"type": "image_url", "image_url": {"url": data_url(png(each))}} for each in images]
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}]}


def captioned(*captions, text=LEFT):
    """A turn with a text before each frame."""
    *images, question = turn(text, images=frames(0, len(captions)))["content"]
    texts = [{"type": "text", "text": caption} for caption in captions]
    pairs = zip(texts, images, strict=True)
    return {"role": "user", "content": [*(part for pair in pairs for part in pair), question]}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@dataclass
class Server:
    url: str
    service: object
    client: openai.OpenAI
    http: httpx2.Client

    def chat(self, *messages, tricd=None, **options):
        options = {"model": "tricd", "max_tokens": 4, "extra_body": {"tricd": tricd}} | options
        return self.client.chat.completions.create(messages=messages, **options)

    def post(self, *messages, **body):
        return self.http.post(
            "chat/completions", json={"messages": messages, "max_tokens": 2} | body
        )

    @contextmanager
    def sent(self, body, route="chat/completions"):
        """A request whose client leaves when the block ends."""
        connection = HTTPConnection("127.0.0.1", self.http.base_url.port)
        with closing(connection):
            connection.request("POST", f"/v1/{route}", json.dumps(body), JSON)
            yield

    @property
    def waiting(self):
        return len(self.service.queue.waiting)

    @contextmanager
    def paused(self):
        """The model is busy inside the block, so that requests wait."""
        begun, done = threading.Event(), threading.Event()
        busy = QueuedRequest(lambda: (begun.set(), done.wait()))
        threading.Thread(target=self.service.queue.run, args=(busy, ReplyBuffer())).start()
        begun.wait()
        try:
            yield
        finally:
            done.set()


@contextmanager
def serving(model, key="", saliency_model=None, origins=(), hosts=(), media=None, **flags):
    endpoint = flags.pop("endpoint", None)
    place = {"endpoint": endpoint} if endpoint else {"dtype": "float32", "device": "cpu"}
    decoding = DecodingFlags(str(model), frames=2, saliency_model=saliency_model, **place)
    flags = {"concurrency": 64, "cache_bytes": defaults.CACHE_BYTES} | flags
    service = ChatService(*decoding.load(["auto"], **flags), decoding.resolvers, media)
    with (
        in_background(create_app(service, AccessRules(key, origins, hosts))) as url,
        openai.OpenAI(base_url=url, api_key=key or "any", max_retries=0) as client,
        httpx2.Client(base_url=url, timeout=300, headers=JSON) as http,
    ):
        yield Server(url, service, client, http)
