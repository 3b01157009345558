import base64
import json
import math
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate

import numpy as np
import pytest

from tests.chat_server import Response, chat_server, completion, failure, likeliest
from tricd_hf.backends.endpoint import failures as module
from tricd_hf.backends.endpoint.address import Address
from tricd_hf.backends.endpoint.client import OPTIONAL, Client
from tricd_hf.backends.endpoint.failures import EndpointError, RequestError
from tricd_hf.backends.endpoint.labels import NoLabelError
from tricd_hf.backends.endpoint.messages import Conversation, image_parts
from tricd_hf.errors import TriCDError

KEY = "sk-test/0123456789abcdef"


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setenv("TRICD_ENDPOINT_KEY", KEY)
    monkeypatch.setattr(module, "FIRST_WAIT", 0.001)


def in_turn(*responses):
    remaining = iter(responses)
    return lambda request: next(remaining)


def ask(client, text="Is it?", **fields):
    return client.complete(Conversation([("user", text)]), 16, **fields).text


def test_passing_failures_are_retried():
    passing = [failure(503, "busy"), None, Response(200, {"choices": []}), failure(429, "slow")]
    with chat_server(in_turn(*passing, "Yes")) as server:
        assert ask(Client(server.url, "served")) == "Yes"
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("header", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
def test_a_rate_limit_pauses_every_thread(header):
    with chat_server(in_turn(failure(429, "slow", headers=header), "Yes", "Yes")) as server:
        client = Client(server.url, "served")
        with ThreadPoolExecutor(1) as pool:
            limited = pool.submit(ask, client)
            while not (client.retries._paused_until or limited.done()):
                time.sleep(0.005)
            assert [ask(client), limited.result()] == ["Yes", "Yes"]
    first, *later = (request.time for request in server.requests)
    assert min(later) - first >= 0.3


@pytest.mark.parametrize(
    ("response", "told"),
    [
        (failure(401, "Incorrect API key: sk-test****cdef"), "refused the key.*TRICD_ENDPOINT_KEY"),
        (failure(400, "API key not valid."), "refused the key"),
        (failure(403, "Not in your region"), "Not in your region"),
        (failure(404, "The model `gone` does not exist."), "no model 'gone'.*It lists served"),
        (Response(404, {"detail": "Not Found"}), "end in /v1"),
        (Response(200, "<html>Welcome</html>"), "not an OpenAI-compatible API"),
        (failure(429, "You ran out", "insufficient_quota"), "Add credit"),
        (failure(400, "gone is not a multimodal model"), "a model that takes images"),
        (failure(400, "Too many images in request. Max is 10."), "fewer --frames"),
        (failure(400, "Exceeded maximum number of images (50) allowed."), "fewer --frames"),
        (failure(429, "Free allocated quota exceeded.", "insufficient_quota"), "Add credit"),
        (failure(429, "", headers={"Retry-After": "3600"}), "pause of 60 minutes"),
        (failure(429, "", headers={"Retry-After": formatdate(2**33, usegmt=True)}), "pause of"),
    ],
)
def test_what_dooms_all_requests_stops_after_the_first(response, told):
    with chat_server(lambda request: response) as server:
        client = Client(server.url, "gone")
        for _ in range(2):
            with pytest.raises(EndpointError, match=told) as raised:
                ask(client)
    assert len(server.requests) == 1
    assert "cdef" not in str(raised.value)


@pytest.mark.parametrize(
    "told",
    ["Allocated quota exceeded.", "Check your plan. See model-studio/error-code#token-limit"],
)
def test_dashscopes_quota_of_tokens_a_minute_is_a_rate_limit(told):
    with chat_server(in_turn(failure(429, told, "insufficient_quota"), "Yes")) as server:
        assert ask(Client(server.url, "served")) == "Yes"


def test_nothing_listening():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", "served")
        with pytest.raises(EndpointError, match=r"Cannot connect to http://127.*check the URL"):
            ask(client)


@pytest.mark.parametrize(
    ("response", "told", "sent"),
    [
        (failure(400, "max_tokens is too large for the context"), "too large", 1),
        (failure(413, "Too big"), "HTTP 413: Too big", 1),
        (failure(500, "Oops"), r"Oops \(tried 5 times\)", 5),
        (completion(None, "length"), "Raise --max-new-tokens", 1),
        (completion(None, "content_filter"), "content filter", 1),
    ],
)
def test_other_failures_cost_one_request(response, told, sent):
    with chat_server(lambda request: response if request.text == "bad" else "Yes") as server:
        client = Client(server.url, "served")
        with pytest.raises(RequestError, match=told):
            ask(client, "bad")
        assert ask(client) == "Yes"
    assert len(server.requests) == sent + 1


def test_a_server_that_only_fails_is_given_up(monkeypatch):
    monkeypatch.setattr(module, "RETRIES", 0)
    with chat_server(lambda request: failure(500, "Oops")) as server:
        client = Client(server.url, "served")
        for _ in range(module.FAILURES_IN_A_ROW - 1):
            with pytest.raises(RequestError):
                ask(client)
        with pytest.raises(EndpointError, match=r"10 requests in a row.*Oops"):
            ask(client)


def test_stop_ends_a_long_wait():
    asked = threading.Event()

    def respond(request):
        asked.set()
        return failure(429, "slow", headers={"Retry-After": "500"})

    with chat_server(respond) as server, ThreadPoolExecutor(1) as pool:
        client = Client(server.url, "served")
        waiting = pool.submit(ask, client)
        asked.wait(60)
        client.retries.stop()
        assert isinstance(waiting.exception(60), EndpointError)


def test_refused_parameters_are_learnt_once(capsys):
    def respond(request):
        if "max_tokens" in request.body:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "temperature" in request.body:
            return failure(400, "Unsupported value: 'temperature' does not support 0.")
        return str(request.body["max_completion_tokens"])

    with chat_server(respond) as server:
        client = Client(server.url, "served")
        assert [ask(client), ask(client)] == ["16", "16"]
    assert len(server.requests) == 4
    assert capsys.readouterr().err.count("takes no temperature") == 1


def test_a_length_that_vllm_refuses_is_no_refused_parameter():
    too_many = failure(400, "max_tokens=16 cannot be greater than max_model_len=8.")
    with chat_server(in_turn(too_many, "Yes")) as server:
        client = Client(server.url, "served")
        with pytest.raises(RequestError, match="max_model_len"):
            ask(client)
        assert ask(client) == "Yes"
    assert server.requests[-1].body["max_tokens"] == 16


def test_a_retried_draft_does_without_a_refused_temperature():
    def respond(request):
        return failure(400, "No temperature.") if "temperature" in request.body else "Yes"

    with chat_server(respond) as server:
        client = Client(server.url, "served")
        assert [ask(client, temperature=each) for each in (0, 0.7)] == ["Yes"] * 2


def test_echoed_secrets_are_removed():
    def respond(request):
        echo = f"{request.headers['authorization']} {request.path} {KEY}"
        return echo if request.text == "reply" else failure(400, f"{'x' * 215} {echo} p@ss")

    with chat_server(respond) as server:
        client = Client(server.url.replace("//", "//ann:p%40ss@") + "?key=query-secret", "served")
        with pytest.raises(RequestError) as raised:
            ask(client)
        shown = f"{client.url} {raised.value} {ask(client, 'reply')}"
    login = base64.b64encode(b"ann:p@ss").decode()
    assert server.requests[0].headers["authorization"] == f"Basic {login}"
    assert server.requests[0].path == "/v1/chat/completions?key=query-secret"
    assert client.url == server.url
    assert not [part for part in ("sk-test", "query-secret", "p@ss", login) if part in shown]


def test_half_an_emoji_can_be_stored():
    with chat_server(lambda request: "Yes \ud83d") as server:
        assert ask(Client(server.url, "served")).encode() == b"Yes ?"


def test_a_stand_in_key_does_not_eat_answers(monkeypatch):
    monkeypatch.setenv("TRICD_ENDPOINT_KEY", "no\n")
    with chat_server(lambda request: "no") as server:
        assert ask(Client(server.url + "/chat/completions/", "served")) == "no"
    assert server.requests[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ann:secret@127.0.0.1", "http://ann:secret/x@127.0.0.1"]
)
def test_a_malformed_url_is_not_repeated(url):
    with pytest.raises(TriCDError, match="must be a URL") as raised:
        Client(url, "served")
    assert "secret" not in str(raised.value)


@pytest.fixture
def openai_variables(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private-header")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def test_openais_variables_go_only_to_the_server_that_they_name(openai_variables, monkeypatch):
    monkeypatch.delenv("TRICD_ENDPOINT_KEY")
    with chat_server(lambda request: failure(401, "Who?")) as other, chat_server() as named:
        monkeypatch.setenv("OPENAI_BASE_URL", named.url)
        with pytest.raises(EndpointError, match=r"needs a key.*Set TRICD_ENDPOINT_KEY"):
            ask(Client(other.url, "served"))
        ask(Client(named.url, "served"))
    assert "private" not in str(other.requests[0].headers)
    assert {value for value in named.requests[0].headers.values() if "private" in value} == {
        "Bearer private-API_KEY",
        "private-ORG_ID",
        "private-PROJECT_ID",
    }


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "private-API_KEY"),
        ("https://EU.api.openai.com:443/v1", "private-API_KEY"),
        ("http://api.openai.com/v1", KEY),
        ("https://api.openai.com.example/v1", KEY),
        ("https://example.test/api.openai.com:443", KEY),
    ],
)
def test_which_key_a_url_gets(openai_variables, url, key):
    assert Address(url).key == key  # An address sends nothing.


def test_a_redirect_is_followed_only_within_the_server():
    with chat_server() as other, chat_server() as server:
        server.respond = in_turn(
            Response(307, "", {"Location": "/v2/chat/completions"}),
            "Yes",
            Response(307, "", {"Location": f"{other.url}/chat/completions"}),
        )
        client = Client(server.url, "served")
        assert ask(client) == "Yes"
        with pytest.raises(EndpointError, match=f"redirects to .*{other.server_port}"):
            ask(client)
    assert not other.requests


def showing(video, count=1, text="Is it?"):
    frames = np.full((count, 8, 8, 3), 20 * video, np.uint8)
    parts = image_parts(frames, [30 * index for index in range(count)])
    return Conversation([("user", text)], parts)


def test_each_frame_follows_its_time():
    parts = [part.get("text", "image") for part in showing(0, 2).messages()[0]["content"]]
    assert parts == ["<0.0 seconds>", "image", "<30.0 seconds>", "image", "Is it?"]


def test_thinking_is_off_unless_asked_for_and_always_for_labels():
    with chat_server(lambda request: likeliest({"Yes": 0.0})) as server:
        ask(Client(server.url, "served"))
        ask(thinker := Client(server.url, "served"), thinking=True)
        thinker.label_logits(showing(0), ["Yes", "No"])
    assert [
        (body["chat_template_kwargs"]["enable_thinking"], body.get("reasoning_effort"))
        for body in (request.body for request in server.requests)
    ] == [(False, "none"), (True, None), (False, "none")]


@pytest.mark.parametrize(
    ("refused", "told", "kept"),
    [
        ("chat_template_kwargs", "Unknown parameter: 'chat_template_kwargs'.", "reasoning_effort"),
        ("reasoning_effort", "This model only works in thinking mode.", "chat_template_kwargs"),
    ],
)
def test_a_refused_switch_of_thinking_is_dropped_for_good(refused, told, kept):
    with chat_server(lambda r: failure(400, told) if refused in r.body else "Yes") as server:
        client = Client(server.url, "served")
        assert [ask(client), ask(client)] == ["Yes", "Yes"]
    assert len(server.requests) == 3 and kept in server.requests[-1].body


def test_retries_end_although_every_field_is_refused_in_between():
    def respond(request):
        fields = [name for name in OPTIONAL if name in request.body]
        is_due = fields and len(server.requests) % 5 == 0
        return failure(400, f"Unknown field {fields[0]}.") if is_due else failure(503, "busy")

    with chat_server(respond) as server, pytest.raises(RequestError, match="tried 5 times"):
        ask(Client(server.url, "served"))
    assert len(server.requests) == 5 * (len(OPTIONAL) + 1)


def test_a_refusal_that_only_quotes_a_field_does_not_drop_it():
    with chat_server(lambda r: failure(400, str(r.body)) if r.text == "bad" else "Yes") as server:
        client = Client(server.url, "served")
        with pytest.raises(RequestError):
            ask(client, "bad")
        ask(client)
    assert server.requests[-1].body.keys() == server.requests[0].body.keys()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "pieces",
    [
        [{"reasoning": "A cat?"}, {"content": "\nA dog."}],
        [{"reasoning_content": "A cat?"}, {"content": "A dog."}],
        [{"content": "A cat?</th"}, {"content": "ink>\nA dog."}],
    ],
)
def test_reasoning_is_kept_apart(pieces, streamed):
    names = {name for piece in pieces for name in piece}
    message = {name: "".join(piece.get(name, "") for piece in pieces) for name in names}
    response = Response(200, {"choices": [{"message": message}]})
    if streamed:
        choices = [*({"delta": piece} for piece in pieces), {"delta": {}, "finish_reason": "stop"}]
        events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        text = "".join(f"data: {event}\n\n" for event in events)
        response = Response(200, text, {"Content-Type": "text/event-stream"})
    heard = []
    with chat_server(lambda request: response) as server:
        reply = Client(server.url, "served").complete(showing(0), 16, heard.append)
    assert (reply.reasoning, reply.text, len(heard)) == ("A cat?", "A dog.", 3 if streamed else 1)


@pytest.mark.parametrize(
    ("top", "refused"),
    [
        ({"The": 0.999, "No": 1e-4, "Yes": 1e-5}, True),
        ({"The": 0.4, "Based": 0.3, "In": 0.29, "No": 1e-4}, True),
        ({"The": 0.9, "No": 0.04, " no": 0.04}, False),
        ({"The": 0.004, "No": 0.003, "Yes": 0.002}, False),
    ],
)
def test_labels_that_the_model_would_not_say_are_refused(top, refused):
    response = likeliest({token: math.log(share) for token, share in top.items()})
    with chat_server(lambda request: response) as server:
        client = Client(server.url, "served")
        if not refused:
            assert client.label_logits(showing(0), ["Yes", "No"])[1] == math.log(top["No"])
            return
        for error in [NoLabelError] * 7 + [EndpointError]:
            with pytest.raises(error, match="would open its reply with 'The'"):
                client.label_logits(showing(0), ["Yes", "No"])


@pytest.mark.parametrize(
    ("told", "videos", "stops"),
    [
        ("Nur Text, bitte.", [1, 2, 3], True),
        ("Nur Text, bitte.", [1, 1, 1, 2, 2], False),
        ("Nur Text, bitte.", [1, 0, 2, 3, 4], False),
        ("Blocked by the content filter.", [1, 2, 3], False),
    ],
)
def test_a_refusal_that_the_first_videos_share_stops_the_run(told, videos, stops):
    def respond(request):
        return failure(400, told) if request.images and request.frames.any() else "Yes"

    with chat_server(respond) as server:
        client = Client(server.url, "served")
        ask(client)  # A success without frames proves nothing.
        for video in videos:
            with suppress(RequestError, EndpointError):
                client.complete(showing(video), 1)
    assert client.retries.stopped.is_set() == stops


def test_frames_that_ollama_drops_are_noticed():
    def respond(request):
        """Each part is a message, and those at the start go until the rest fit."""
        costs = [len(part.get("text", "x" * 700)) for part in request.parts]
        while sum(costs) > 4096:
            costs.pop(0)
        response = completion("Yes")
        response.body |= {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": sum(costs)}}
        return response

    with chat_server(respond) as server:
        client = Client(server.url, "served")
        assert [client.complete(showing(video, 5), 4).text for video in (0, 1)] == ["Yes"] * 2
        assert len(server.requests) == 3
        with pytest.raises(EndpointError, match="drops the first of the 8 frames"):
            client.complete(showing(0, 8), 4)
