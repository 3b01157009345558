"""Every way in which a question can be asked gives the same choice, and opens its reply with it."""

import json

import pytest
import torch

from tests.question_sets import rows_of
from tests.serving.rig import clip, serving, turn
from tricd_hf import TriCD, TriCDProcessor, read_video

QUESTIONS = {
    "plain": ("Is it raining?", []),
    "crossed": ("Is the dog left of the man?", []),
    "presence": ("Is there a dog?", []),
    "rivals": ("Are there three dogs?", []),
    "plain in Chinese": ("视频里在下雨吗？", []),
    "plain as true or false": ("True or false: is it raining?", []),
    "options": ("Who runs?", ["a man", "a dog", "None of the above"]),
}
REPLIES = {
    "plain in Chinese": {"Yes": "是", "No": "不"},
    "plain as true or false": {"Yes": "True", "No": "False"},
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return clip(tmp_path_factory.mktemp("choice") / "clip.mp4", 0)


@pytest.fixture(scope="module")
def wrapped(tiny):
    return TriCD.from_pretrained(tiny.model, "auto", dtype="float32")


@pytest.fixture(scope="module")
def server(tiny):
    with serving(tiny.model) as running:
        yield running


@pytest.fixture(scope="module")
def rows(tricd, tiny, video):
    file, out = video.with_name("questions.json"), video.with_name("run")
    asked = [
        {"id": rule, "video": video.name, "question": text, "answer": "A" if options else "yes"}
        | ({"options": options} if options else {})
        for rule, (text, options) in QUESTIONS.items()
    ]
    file.write_text(json.dumps(asked))
    assert (
        tricd("eval", file, *tiny.flags, "--frames", 2, "--method", "auto", "--out", out).code == 0
    )
    return rows_of(out / "auto.jsonl")


def generated(wrapped, video, text, **options):
    frames, processor = read_video(video, 2), wrapped.processor
    content = [{"type": "video"}, {"type": "text", "text": text}]
    inputs = processor(
        text=processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        ),
        videos=[[frames.frames]],
        video_metadata=[frames.metadata],
        do_sample_frames=False,
        return_tensors="pt",
    )
    with TriCDProcessor(wrapped.model, processor, inputs, "auto") as tricd:
        output = wrapped.model.generate(
            **inputs, logits_processor=tricd, max_new_tokens=6, **options
        )
        return processor.decode(output[0, inputs["input_ids"].shape[1] :]).strip(), vars(
            tricd.trace[0]
        )


@pytest.mark.parametrize("rule", QUESTIONS)
@pytest.mark.parametrize("way", ["ask", "command", "server", "generate", "sampling", "beams"])
def test_the_choice_is_evals(way, rule, rows, wrapped, server, video, tricd, tiny):
    question, options = QUESTIONS[rule]
    typed = " ".join(
        [question, *(f"({a}) {text}" for a, text in zip("ABC", options, strict=False))]
    )
    if way == "ask":
        answer = wrapped.ask(
            video,
            question,
            options=options,
            num_frames=2,
            **({} if options else {"max_new_tokens": 6}),
        )
        text, told = answer.text, vars(answer)
    elif way == "command":
        told = tricd(
            "ask", video, typed, *tiny.flags, "--frames", 2, "--max-new-tokens", 6, "--json"
        ).json
        text = told["answer"]
    elif way == "server":
        reply = server.chat(turn(typed, video), max_tokens=6)
        text, told = reply.choices[0].message.content, reply.tricd
    else:
        how = {"sampling": {"do_sample": True, "temperature": 2.0}, "beams": {"num_beams": 2}}
        text, told = generated(wrapped, video, typed, **how.get(way, {}))
    row = rows[rule]
    assert told["rule"] == row["rule"] == rule.split()[0]
    words = REPLIES.get(rule, {})
    assert text.startswith(words.get(row["prediction"], row["prediction"]))
    assert not words or list(told["probabilities"]) == list(words.values())
    expected = torch.tensor(row["mixed"]).softmax(-1).tolist()
    assert list(told["probabilities"].values()) == pytest.approx(expected, abs=1e-3)
    assert {"times", "missing", "notes"} <= row.keys() and {"missing", "notes"} <= told.keys()
