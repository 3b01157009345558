"""Our own endpoint backend, a server in front of another, and inspect-ai."""

import json

import openai
import pytest

from tests.backends.test_endpoint_backend import LIT_LEFT, RIGHT, fond_of_yes
from tests.chat_server import Response, chat_server, failure
from tests.serving.rig import LEFT, data_url, png, serving, turn, until
from tricd_hf import TriCD
from tricd_hf.serving.output import ReplyBuffer


def text_of(reply):
    return reply.choices[0].message.content


def test_a_proxy_corrects_closed_questions_and_says_when_it_does_not():
    with chat_server(fond_of_yes) as other, serving("served", endpoint=other.url) as proxy:
        closed = proxy.chat(turn(RIGHT, images=[LIT_LEFT]))
        assert (text_of(closed), closed.tricd["rule"]) == ("No", "crossed")
        drawn = [proxy.chat(turn(RIGHT, images=[LIT_LEFT]), top_p=0.5, seed=s) for s in range(3)]
        assert list(map(text_of, drawn)) == ["No"] * 3
        opened = proxy.chat(turn("Describe the video.", images=[LIT_LEFT]), temperature=0.5, seed=7)
        assert (text_of(opened), opened.tricd["rule"]) == ("Yes, it is.", "plain")
        assert all("sampling did not apply" in each.tricd["notes"][-1] for each in drawn)
        assert [other.requests[-1].body[name] for name in ("temperature", "seed")] == [0.5, 7]
        assert proxy.chat(turn(RIGHT)).tricd["notes"] == []
        body = {"video_url": {"url": data_url(png(LIT_LEFT))}, "text": "There is a dog."}
        (claim,) = proxy.http.post("check", json=body).json()["claims"]
        (own,) = TriCD.from_endpoint(other.url, "served").check(LIT_LEFT, body["text"]).claims
        assert claim["support"] == pytest.approx(own.support, abs=1e-3)
        with pytest.raises(openai.BadRequestError, match="inside the model"):
            proxy.chat(turn(RIGHT), tricd={"method": "blank"})


@pytest.mark.parametrize("written", ["<think>Hm.</think>Fine.", "Hm.</think>Fine."])
def test_reasoning_is_asked_for_by_a_request_and_has_its_own_field(written):
    with chat_server(lambda _: written) as other, serving("served", endpoint=other.url) as proxy:
        whole = proxy.chat(turn("Hi"), reasoning_effort="low").choices[0].message
        chunks = proxy.chat(turn("Hi"), tricd={"thinking": True}, stream=True)
        deltas = [chunk.choices[0].delta.model_dump() for chunk in chunks]
        proxy.chat(turn("Hi"))
    joined = ["".join(each.get(key) or "" for each in deltas) for key in ("reasoning", "content")]
    assert [whole.reasoning, whole.content] == joined == ["Hm.", "Fine."]
    asked = [each.body["chat_template_kwargs"]["enable_thinking"] for each in other.requests]
    assert asked == [True, True, False]


def test_what_would_end_a_run_ends_one_request_of_a_proxy():
    with chat_server() as other, serving("served", endpoint=other.url) as proxy:
        with pytest.raises(openai.InternalServerError, match="no log-probabilities"):
            proxy.chat(turn(RIGHT, images=[LIT_LEFT]))
        other.respond = lambda request: failure(400, "At most 0 image(s) may be provided.")
        with pytest.raises(openai.BadRequestError, match="At most 0"):
            proxy.chat(turn("Why?", images=[LIT_LEFT]))
        other.respond = fond_of_yes
        assert text_of(proxy.chat(turn(RIGHT, images=[LIT_LEFT]))) == "No"


def test_a_proxy_passes_on_settings_that_equal_its_defaults():
    """vLLM would take the checkpoint's own values for those that are left out."""
    given = {"top_p": 1, "top_k": 0, "repetition_penalty": 1}
    with chat_server() as other, serving("served", endpoint=other.url) as proxy:
        proxy.post(turn("Hi"), temperature=1, **given).raise_for_status()
    (request,) = other.requests
    assert request.body.items() >= given.items() and "min_p" not in request.body


def test_a_refused_temperature_fails_its_own_request_and_changes_no_other():
    def respond(request):
        too_hot = request.body.get("temperature", 1) > 1
        return failure(400, "temperature must be at most 1") if too_hot else "Yes"

    with chat_server(respond) as other, serving("served", endpoint=other.url) as proxy:
        with pytest.raises(openai.BadRequestError, match="at most 1"):
            proxy.chat(turn("Hi"), temperature=1.5)
        proxy.chat(turn("Hi"))
    assert other.requests[-1].body["temperature"] == 0


@pytest.mark.parametrize(("code", "status"), [(400, 400), (500, 502)])
def test_a_refusal_inside_a_stream_keeps_its_status(code, status):
    event = json.dumps(failure(code, "Too many logprobs.", code).body)
    stream = Response(200, f"data: {event}\n\n", {"Content-Type": "text/event-stream"})
    with chat_server(lambda _: stream) as other, serving("served", endpoint=other.url) as proxy:
        response = proxy.post(turn("Hi"), logprobs=True, top_logprobs=50)
    assert response.status_code == status and "Too many logprobs" in response.text


def test_a_proxy_to_our_own_server_applies_the_method_once(server, tiny, wrap, monkeypatch):
    grey = LIT_LEFT // 2  # JPEG keeps flat blocks as they are.
    asked = turn(f"{LEFT}\nAnswer Yes or No.", images=[grey])
    plain = server.chat(asked, tricd={"method": "plain"}, logprobs=True, top_logprobs=1000)
    top = plain.choices[0].logprobs.content[0].top_logprobs
    yes, no = (max(e.logprob for e in top if e.token in starts) for starts in ({*"Yy"}, {*"Nn"}))
    with serving(tiny.model, endpoint=server.url) as proxy:
        about = proxy.chat(turn(LEFT, images=[grey])).tricd
        assert about["rule"] == "crossed"
        assert about["margins"]["original"] == pytest.approx(yes - no, abs=1e-3)
        options = {
            "logprobs": True,
            "top_logprobs": 2,
            "temperature": 1,
            "seed": 2,
            "max_tokens": 6,
        }
        direct, relayed = (each.chat(turn("Hi"), **options) for each in (server, proxy))
        assert (relayed.choices, relayed.usage) == (direct.choices, direct.usage)

        outputs, update = set(), ReplyBuffer.update
        monkeypatch.setattr(ReplyBuffer, "update", lambda o, *a: outputs.add(o) or update(o, *a))
        (letter,) = wrap("plain").processor.tokenizer.encode("a")
        with proxy.sent(
            {"messages": [turn("Hi")], "max_tokens": 4000, "logit_bias": {letter: 100}}
        ):
            until(lambda: len(outputs) == 2)
        until(lambda: all(output.left.done() for output in outputs))
        assert max(len(output.message["content"]) for output in outputs) < 4000


def test_an_inspect_task(server, wrap, tmp_path, monkeypatch):
    # Beside the oldest openai, pip picks an Inspect that cannot connect through it.
    pytest.importorskip("inspect_ai", minversion="0.3.298")
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
    from inspect_ai.scorer import includes

    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("TRICD_API_KEY", "any")
    (image := tmp_path / "frame.png").write_bytes(png(LIT_LEFT))
    expected = wrap("auto").ask([LIT_LEFT] * 2, LEFT, max_new_tokens=6).text
    asked = ChatMessageUser(content=[*[ContentImage(image=str(image))] * 2, ContentText(text=LEFT)])
    (log,) = eval(
        Task([Sample([asked], target=target) for target in (expected, "never")], scorer=includes()),
        model="openai-api/tricd/tricd",
        model_base_url=server.url,
        max_tokens=6,
        log_dir=str(tmp_path),
        display="none",
    )
    assert log.status == "success", log.error
    assert [sample.output.completion for sample in log.samples] == [expected] * 2
    assert log.results.scores[0].metrics["accuracy"].value == 0.5
