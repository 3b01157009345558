"""An OpenAI-compatible server on loopback that answers as a test tells it to."""

import base64
import io
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def parts(self):
        content = next(m for m in self.body["messages"] if m["role"] == "user")["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def text(self):
        return self.parts[-1]["text"]

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self.parts if "image_url" in part]

    @property
    def times(self):
        return [part["text"] for part in self.parts[:-1] if "text" in part]

    @property
    def frames(self):
        files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in self.images]
        return np.stack([Image.open(file) for file in files])


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Response(200, {"choices": [choice], "usage": {"completion_tokens": 1}})


def likeliest(top):
    """A reply of one token, from its top log-probabilities by token."""
    entries = [{"token": token, "logprob": value} for token, value in top.items()]
    response = completion(max(top, key=top.get), "length")
    content = [{**max(entries, key=lambda entry: entry["logprob"]), "top_logprobs": entries}]
    response.body["choices"][0]["logprobs"] = {"content": content}
    return response


def failure(status, message, code=None, headers=None):
    return Response(status, {"error": {"message": message, "code": code}}, headers or {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(Response(200, {"data": [{"id": "served", "owned_by": self.server.owner}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if response is not None:
            self._send(completion(response) if isinstance(response, str) else response)

    def _send(self, response):
        is_page = isinstance(response.body, str)
        data = (response.body if is_page else json.dumps(response.body)).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "text/html" if is_page else "application/json"}
        for name, value in (headers | response.headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *unused):
        pass


@contextmanager
def chat_server(respond=lambda request: "Yes", owner="someone"):
    """`respond` gives a reply's text, a Response, or None to drop the connection."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests, server.owner = respond, [], owner
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
