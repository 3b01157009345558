import math
import random
from collections import Counter
from functools import partial

import openai
import pytest
import tokenizers
import torch
from transformers import PreTrainedTokenizerFast

from tests.serving.rig import LEFT, captioned, data_url, frames, serving, turn
from tests.tiny_models import save_tiny_model
from tests.video.colours import use_colour_encoder, write_events
from tricd_hf.backbones.registry import family_of
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.serving import limits
from tricd_hf.serving.output import ReplyBuffer
from tricd_hf.serving.sampling import GenerationHooks, token_bytes
from tricd_hf.serving.schema import ChatRequest
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.video.search import SearchLimits

DESCRIBE = "Describe the video."


def text_of(reply):
    return reply.choices[0].message.content


def tokens_of(reply):
    return [(entry.token, entry.logprob) for entry in reply.choices[0].logprobs.content]


def text_inputs(processor, text):
    messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
    prompt = processor.apply_chat_template(messages, add_generation_prompt=True)
    return processor.tokenizer(prompt, return_tensors="pt")


@pytest.mark.parametrize(
    ("method", "question", "rule"),
    [
        (None, LEFT, "crossed"),
        (None, "Are there three dogs?", "rivals"),
        (None, "Why?", "plain"),
        ("blank", DESCRIBE, "blank"),
        ("tcd", DESCRIBE, "tcd"),
    ],
)
def test_a_reply_is_pythons(server, wrap, clips, method, question, rule):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    system = {"role": "developer", "content": "Be brief."}
    reply = server.chat(system, *history, turn(question, clips[0]), tricd={"method": method})
    own = wrap(method or "auto").ask(
        clips[0], question, system="Be brief.", history=history, num_frames=2, max_new_tokens=4
    )
    assert (text_of(reply), reply.usage.completion_tokens) == (own.text, own.new_tokens)
    assert reply.tricd["probabilities"] == pytest.approx(own.probabilities)
    about = [reply.tricd[name] for name in ("method", "rule", "abstained", "frames")]
    assert about == [method or "auto", rule, False, 2]


@pytest.mark.parametrize(("count", "asked", "used"), [(1, None, 1), (3, None, 3), (4, 2, 2)])
def test_images_are_the_frames(server, wrap, count, asked, used):
    reply = server.chat(turn(LEFT, images=frames(5, count)), tricd={"frames": asked})
    own = wrap("auto").ask(frames(5, count), LEFT, num_frames=used, max_new_tokens=4)
    assert reply.tricd["frames"] == used
    assert reply.tricd["probabilities"] == pytest.approx(own.probabilities)


def test_plain_text_has_the_models_own_logprobs_and_usage(server, wrap):
    plain = wrap("plain")
    inputs = text_inputs(plain.processor, "Hello")
    with torch.no_grad():
        expected = plain.model(**inputs).logits[0, -1].log_softmax(-1).topk(30).values.tolist()
    options = {"max_tokens": None, "max_completion_tokens": 2, "logprobs": True, "top_logprobs": 30}
    reply = server.chat({"role": "user", "content": "Hello"}, **options)
    first, _ = reply.choices[0].logprobs.content
    assert [entry.logprob for entry in first.top_logprobs] == pytest.approx(expected, abs=1e-4)
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + 2 == inputs.input_ids.numel() + 2
    assert (reply.choices[0].finish_reason, reply.tricd["rule"]) == ("length", "plain")
    assert server.chat(turn("Hi"), reply.choices[0].message, turn("And?")).choices


def test_the_bytes_of_tokens_add_up_to_the_text(wrap):
    vocabulary = {"▁a": 0, **{f"<0x{byte:02X}>": 1 + byte for byte in range(256)}}
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    steps = [tokenizers.decoders.ByteFallback(), tokenizers.decoders.Metaspace()]
    pieces.decoder = tokenizers.decoders.Sequence(steps)
    text, byte_level = " a犬é", wrap("plain").processor.tokenizer
    for tokenizer, ids in (
        (byte_level, byte_level.encode(text, add_special_tokens=False)),
        (PreTrainedTokenizerFast(tokenizer_object=pieces), [0, *pieces.encode(text[2:]).ids]),
    ):
        assert len(ids) > len(text)
        assert b"".join(token_bytes(tokenizer, token) for token in ids) == text.encode()


@pytest.mark.parametrize("end", ["end token", "stop", "length"])
def test_a_step_past_the_end_adds_nothing(wrap, end):
    """On MPS, transformers notices the end one step late."""
    plain = wrap("plain")
    a, b = plain.processor.tokenizer.encode("ab")
    last = plain.processor.tokenizer.eos_token_id if end == "end token" else b
    output = ReplyBuffer()
    output.stop = ["b"] if end == "stop" else []
    request = ChatRequest(messages=[turn("Hi")], logprobs=True)
    family = family_of(plain.model, plain.processor)
    hooks = GenerationHooks(family, request, output, 2 if end == "length" else 9).options()
    ids = torch.tensor([[a, a, last, a]])
    for length in (1, 2, 3):
        hooks["logits_processor"][0](ids[:, :length], torch.zeros(1, max(a, b, last) + 1))
        hooks["stopping_criteria"][0](ids[:, : length + 1], None)
    assert len(output.logprobs) == 2
    assert output.message["content"] == ("ab" if end == "length" else "a")


def test_logprobs_are_mixed_and_cut_off(server, clips):
    def top(**choice):
        options = {"max_tokens": 1, "logprobs": True, "top_logprobs": 5000, "tricd": choice}
        (entry,) = server.chat(turn(DESCRIBE, clips[0]), **options).choices[0].logprobs.content
        return [each.logprob for each in entry.top_logprobs]

    plain, mixed = top(method="plain"), top(method="blank", plausibility=0.5)
    kept = [value for value in mixed if value != -9999.0]
    assert 1 <= len(kept) == sum(value >= plain[0] + math.log(0.5) for value in plain) < len(mixed)
    assert sum(map(math.exp, kept)) == pytest.approx(1, abs=1e-4)


def test_a_stream_adds_up_to_the_whole_reply(server, clips):
    options = {"max_tokens": 12, "logprobs": True, "temperature": 1.5, "seed": 3}
    whole = server.chat(turn("Why?", clips[0]), **options)
    options |= {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, end, usage = server.chat(turn("Why?", clips[0]), **options)
    pieces = [chunk.choices[0] for chunk in chunks[1:]]
    assert len(pieces) > 2 and "".join(piece.delta.content for piece in pieces) == text_of(whole)
    assert [e for p in pieces for e in p.logprobs.content] == whole.choices[0].logprobs.content
    assert (end.choices[0].finish_reason, end.tricd) == ("length", whole.tricd)
    assert (usage.choices, usage.usage) == ([], whole.usage)


def test_a_stop_string_ends_the_reply_before_it(server, wrap):
    letters = wrap("plain").processor.tokenizer.encode("abcdefgh")
    options = {"logit_bias": dict.fromkeys(letters, 100), "frequency_penalty": 2, "max_tokens": 8}
    whole = text_of(server.chat(turn("Hi"), **options))
    assert set(whole) <= set("abcdefgh") and len(set(whole)) > 2
    reply = server.chat(turn("Hi"), stop=["zz", whole[3:6]], **options)
    assert (text_of(reply), reply.choices[0].finish_reason) == (whole.split(whole[3:6])[0], "stop")
    assert reply.usage.completion_tokens <= 6


def streamed(pieces, stop=()):
    """What a buffer sends of a reply that is written in these pieces."""
    sent, output = [], ReplyBuffer()
    output.stop, output.send = stop, lambda delta: sent.append(delta[0])
    for written in pieces:
        output.update(written)
        if output.stop_at is not None:
            break
    output.finish(*split_reasoning(written))
    return sent, output.message


def test_nothing_is_sent_that_may_have_to_be_taken_back():
    sent, whole = streamed((" ", " a ", " a E", " a En\ufffd", " a Ené E", " a Ené END."), ["END"])
    assert ([each["content"] for each in sent], whole["content"]) == (["a", " En", "é"], "a Ené")


def test_the_pieces_of_any_reply_add_up_to_its_reasoning_and_its_text():
    rng = random.Random(0)
    for _ in range(500):
        thought, text = ("".join(rng.choices("ab <\n", k=rng.randrange(9))) for _ in range(2))
        stop, whole = rng.choice(["b\n", "ab", "a<b"]), f"<think>{thought}</think>{text}"
        sent, message = streamed((whole[: n + 1] for n in range(len(whole))), [stop])
        expected = {"reasoning": thought.strip(), "content": text.split(stop)[0].strip()}
        assert {key: "".join(each.get(key, "") for each in sent) for key in expected} == expected
        assert message == expected


def test_a_forced_label_has_the_methods_probabilities(server, clips):
    reply = server.chat(turn(LEFT, clips[0]), logprobs=True, top_logprobs=5)
    first, shares = reply.choices[0].logprobs.content[0], reply.tricd["probabilities"]
    assert {e.token: math.exp(e.logprob) for e in first.top_logprobs} == pytest.approx(shares)
    assert math.exp(first.logprob) == pytest.approx(max(shares.values()))
    assert text_of(reply).startswith(max(shares, key=shares.get))


def test_the_drivers_options_are_the_servers(server, wrap, clips):
    given = {"start": 0.25, "end": 0.9, "sampling": "middle", "options": ["A dog", "A cat"]}
    reply = server.chat(turn("What is it?", clips[0]), tricd=given)
    own = wrap("auto").ask(clips[0], "What is it?", num_frames=2, **given)
    assert reply.tricd.keys() == {"method", "frames", *own.to_dict()}
    assert (text_of(reply), reply.tricd["times"]) == (own.text, [0.25, 0.5])
    assert reply.tricd["probabilities"] == pytest.approx(own.probabilities)
    timed = server.chat(captioned("<30.0 seconds>", "<31.5 seconds>"))
    assert timed.tricd["times"] == [30.0, 31.5]


def test_a_model_that_thinks_by_default_does_so_only_when_asked(tmp_path):
    opening = [{"role": "system", "content": "Be brief."}, {"role": "developer", "content": "Ok."}]
    with serving(save_tiny_model("qwen3_5_moe", tmp_path)) as server:
        asked = [*opening, turn(LEFT, images=frames(0, 2).repeat(2, 1).repeat(2, 2))]
        direct = server.post(*asked).json()
        thinking = server.post(*asked, chat_template_kwargs={"enable_thinking": True}).json()
        chunks = server.chat(turn("Hi"), tricd={"thinking": True}, stream=True)
        deltas = [chunk.choices[0].delta.model_dump() for chunk in chunks]
    assert "reasoning" not in direct["choices"][0]["message"]
    assert (direct["tricd"]["rule"], thinking["tricd"]["rule"]) == ("crossed", "plain")
    message = thinking["choices"][0]["message"]
    assert (message["content"], message["reasoning"]) == ("", thinking["tricd"]["reasoning"])
    assert any(each.get("reasoning") for each in deltas)
    assert not any(each["content"] for each in deltas)


def test_checked_streams_only_its_final_text(server, wrap, clips):
    own = wrap("checked").ask(clips[0], DESCRIBE, num_frames=2, max_new_tokens=4)
    *chunks, end = server.chat(turn(DESCRIBE, clips[0]), tricd={"method": "checked"}, stream=True)
    assert [each.choices[0].delta.content for each in chunks[1:]] == [own.text][: len(own.text)]
    assert end.tricd["claims"] == own.to_dict()["claims"]


def test_a_long_video_is_searched_within_the_servers_limits(server, tmp_path, monkeypatch):
    use_colour_encoder(monkeypatch)
    long = write_events(tmp_path / "long.mp4", 100, red=(51, 56))

    def times(**choice):
        return server.chat(turn("Is there a red ball?", long), tricd=choice).tricd["times"]

    assert any(51 <= time < 56 for time in times())
    assert not any(51 <= time < 56 for time in times(sampling="ends"))
    body = {"video_url": data_url(long.read_bytes()), "text": "There is a red ball."}
    assert 51 <= server.http.post("check", json=body).json()["claims"][0]["time"] < 56
    assert (
        "at most 16 sentences"
        in server.http.post("check", json=body | {"text": "A dog. " * 17}).text
    )
    monkeypatch.setattr(limits, "SEARCH", SearchLimits(seconds=90, disk_bytes=0))
    with pytest.raises(openai.BadRequestError, match="limit of 90 s"):
        times()
    assert any(51 <= time < 56 for time in times(start=20))


def test_sampling_follows_the_seed_and_the_settings(server, wrap):
    def drawn(**options):
        return tokens_of(server.chat(turn("Hi"), logprobs=True, max_tokens=5, **options))

    assert drawn(temperature=2, seed=1) == drawn(temperature=2, seed=1)
    assert drawn(temperature=2, seed=1) != drawn(temperature=2, seed=2)
    assert drawn(temperature=2) != drawn(temperature=2)
    greedy = drawn()
    assert greedy == drawn(temperature=2, top_p=1e-6) == drawn(extra_body={"top_k": 1})
    assert greedy == drawn(temperature=1e-30) == drawn(extra_body={"min_p": 1})


def test_a_presence_penalty_counts_each_token_once(server, wrap):
    letters = wrap("plain").processor.tokenizer.encode("ab")

    def most(**penalty):
        bias = dict(zip(letters, (100, 85), strict=True))
        reply = server.chat(turn("Hi"), logit_bias=bias, max_tokens=20, **penalty)
        return Counter(text_of(reply))["a"]

    assert most(presence_penalty=2) == 20 > most(frequency_penalty=2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"n": 2}, "n: "),
        ({"tools": [{"type": "function"}], "tool_choice": "required"}, "tool_choice: "),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice: "),
        ({"response_format": {"type": "json_schema"}}, "response_format.type"),
        ({"guided_choice": ["A"]}, "does not support guided_choice"),
        ({"temperature": 3}, "temperature: "),
        ({"top_logprobs": 2}, "needs logprobs"),
        ({"messages": [captioned("Frame 1:", "Frame 2:")]}, "'Frame 2:' stands between images"),
        ({"messages": [captioned("<2 seconds>", "<1 seconds>")]}, "in order"),
        ({"messages": [captioned("<2 seconds>", " ")]}, "before every image"),
        ({"logit_bias": {"-1": 1}, "stream": True}, "token ids below"),
        ({"tricd": {"method": "nope"}}, "Unknown method"),
        ({"tricd": {"method": "checked"}, "logprobs": True}, "no logprobs"),
        ({"tricd": {"alpha_positive": 1}}, "no effect on auto"),
        ({"tricd": {"threshold": 0.5}}, "no effect on auto"),
        ({"tricd": {"method": "checked", "threshold": 2}}, "threshold"),
        ({"tricd": {"saliency_model": "other"}}, "does not support tricd.saliency_model"),
        ({"messages": []}, "messages: "),
        ({"messages": [turn(" ")]}, "empty"),
        ({"messages": [turn("a" * 100_001)]}, "100,000"),
        ({"messages": [turn("a" * 40_000)]}, "this model takes"),
        ({"messages": [turn("Hi"), {"role": "assistant", "content": "A"}]}, "last message"),
        ({"messages": [turn("Hi", images=frames(0, 1))] * 2}, "one video"),
        ({"messages": [turn("Hi", images=frames(0, 65))]}, "Too many images"),
        ({"messages": [turn("Hi", data_url(b"no video"))]}, "damaged"),
        ({"messages": [turn("Hi", "data:video/mp4;base64,???")]}, "must be base64"),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, body, message):
    response = server.post(turn("Hi"), **body)
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error")
    assert message in error["message"]


def test_other_errors_have_openais_form(server, tiny):
    (model,) = server.client.models.list()
    assert (model.id, model.owned_by) == (str(tiny.model), "tricd")
    assert (
        server.client.models.retrieve(model.id) == model == server.client.models.retrieve("tricd")
    )
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        server.client.models.retrieve("gpt-4o")
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        server.chat(turn("Hi"), model="gpt-4o")
    assert "under /v1" in server.http.get("nothing").json()["error"]["message"]
    with pytest.raises(openai.NotFoundError, match="only chat completions"):
        server.client.responses.create(model="tricd", input="Hi")
    for body in (b"{", b"[" * 10_000, b'{"messages": [{"role": "user", "content": "\\ud800"}]}'):
        error = server.http.post("chat/completions", content=body).json()["error"]
        assert "not JSON" in error["message"]


def test_check_gives_what_the_command_prints(server, tricd, tiny, clips):
    text, url = "A man plays a guitar.", data_url(clips[0].read_bytes())
    server.service.driver.model.forget()  # Scores that are packed otherwise round otherwise.
    served = server.http.post("check", json={"video_url": url, "text": text}).json()
    flags = ["--model", tiny.model, "--dtype", "float32", "--frames", 2, "--json"]
    assert served == tricd("check", clips[0], text, *flags).json
    assert [claim["text"] for claim in served["claims"]] == ["man", "plays", "guitar"]
    assert server.http.post("check", json={"video_url": url, "text": ""}).status_code == 400
    body = {"video_url": url, "text": "There is a notion."}
    for vocabulary, kind in ((None, "word"), ({"idea": ["notion"]}, "thing")):
        claims = server.http.post("check", json=body | {"vocabulary": vocabulary}).json()["claims"]
        assert [(claim["text"], claim["kind"]) for claim in claims] == [("notion", kind)]
    refusal = server.http.post("check", json=body | {"vocabulary": str(clips[0])})
    assert refusal.json()["error"]["param"].startswith("vocabulary")


def test_describe_gives_what_python_does(server, wrap, clips):
    def served(**more):
        body = {"video_url": data_url(clips[0].read_bytes()), "max_tokens": 4, "threshold": 0.9}
        return server.http.post("describe", json=body | more).json()

    def gist(each):
        return each["text"], each["times"], each["threshold"]

    describe = partial(wrap("checked").describe, num_frames=2, max_new_tokens=4, threshold=0.9)
    (whole,) = served()["descriptions"]
    assert gist(whole) == gist(describe(clips[0]).to_dict())
    parts = served(every=0.5, prompt="Why?")["descriptions"]
    assert {(each["start"], each["end"]): gist(each) for each in parts} == {
        bounds: gist(each.to_dict())
        for bounds, each in describe(clips[0], "Why?", every=0.5).items()
    }
    assert len(parts) == 2 and "at most 32 stretches" in served(every=0.01)["error"]["message"]
    (moment,) = served(tricd={"start": 0.5, "end": 0.5})["descriptions"]
    assert moment["times"] == [0.5]


@pytest.mark.parametrize("threshold", [0, 1])
def test_a_calibration_abstains_for_its_own_method(tiny, wrap, clips, tmp_path, threshold):
    made = Calibration(model=str(tiny.model), method="auto", threshold=threshold, max_error=0.1)
    made.model_copy(update={"frames": 2}).save(file := tmp_path / "calibration.json")
    with serving(tiny.model, calibration=file) as server:
        reply = server.chat(turn(LEFT, clips[0]), logprobs=True, top_logprobs=2)
        assert not server.chat(turn(LEFT, clips[0]), tricd={"method": "crossed"}).tricd["abstained"]
        (note,) = server.chat(turn(LEFT, clips[0]), tricd={"frames": 3}).tricd["notes"]
    own = wrap("auto", calibration=file).ask(clips[0], LEFT, num_frames=2)
    assert (text_of(reply), reply.tricd["abstained"]) == (own.text, bool(threshold))
    top = reply.choices[0].logprobs.content[0].top_logprobs
    assert {e.token: math.exp(e.logprob) for e in top} == pytest.approx(own.probabilities)
    assert "frames 2 (now 3)" in note and reply.usage.prompt_tokens > 32
