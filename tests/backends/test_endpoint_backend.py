import math

import numpy as np
import pytest
from PIL import Image

from tests.chat_server import chat_server, failure, likeliest
from tricd_hf import TriCD
from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.backends.endpoint.labels import NoLabelError
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.files import json_lines
from tricd_hf.methods.blank import Black
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import Perturbed
from tricd_hf.video.reading import read_video
from tricd_hf.video.tools import as_tools

LIT_LEFT = np.zeros((32, 32, 3), np.uint8)
LIT_LEFT[:, :16] = 255
YES_NO = Prompt("Is it?", ("Yes", "No"))
RIGHT = "Is the lamp on the right?"


def fond_of_yes(request):
    """A model that sees which side is lit, and says yes all the same."""
    if not request.body.get("logprobs"):
        return "Yes, it is."
    frame = request.frames[0]
    lit = "left" if frame[:, :16].mean() > frame[:, 16:].mean() else "right"
    yes = 0.9 if lit in request.text else 0.6 if "lamp" in request.text else 0.01
    return likeliest({" Yes": math.log(yes), "No": math.log(1 - yes)})


def opened(server, frames=(LIT_LEFT,)):
    with ServedModel(Settings("served", endpoint=server.url), (), 1).open(
        read_video(list(frames))
    ) as backend:
        return backend


def ask(server, question, method="auto"):
    return TriCD.from_endpoint(server.url, "served", method).ask(LIT_LEFT, question)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"yes": -3.0, " Yes": -0.5, "Not": -2.0, "NO": -2.5}, [-0.5, -2.5]),
        ({"Yes": -1.0, "The": -4.0}, [-1.0, -4.0]),
        ({"Yes": math.log(0.99)}, [math.log(0.99), math.log(0.01)]),
        ({"Yes": 0.0, "No": -9999.0}, [0.0, math.log(1e-7)]),
    ],
)
def test_a_label_has_its_best_spelling_or_the_most_that_is_left(top, expected):
    with chat_server(lambda request: likeliest(top)) as server:
        (score,) = opened(server).score([(YES_NO, Variant())])
    assert score.logits.tolist() == pytest.approx(expected)


def test_no_label_at_all_is_no_answer():
    refused = pytest.raises(NoLabelError, match="would open its reply with 'The'")
    with chat_server(lambda request: likeliest({"The": -0.001, "No": -9.0})) as server, refused:
        ask(server, RIGHT)


def test_the_frames_come_first_and_tools_edit_them():
    prompt = Prompt("Is it?", ("Yes", "No"), (("system", "Be brief."), ("user", "Look.")))
    view = Perturbed(as_tools(["reverse", "mirror_horizontal"]), 0)
    with chat_server(fond_of_yes) as server:
        backend = opened(server, [LIT_LEFT, LIT_LEFT // 2])
        backend.score([(prompt, Variant(view))] * 2)
        with pytest.raises(TriCDError, match="Black needs what is inside the model"):
            backend.score([(prompt, Variant(Black()))])
    (request,) = server.requests
    assert [message["role"] for message in request.body["messages"]] == ["system", "user", "user"]
    assert request.text == "Look." and "tricd" not in request.body
    assert request.times == ["<0.0 seconds>", "<0.3 seconds>"]
    assert request.frames[:, 0, [0, -1], 0].tolist() == [[0, 127], [0, 255]]


@pytest.mark.parametrize("response", ["Yes", failure(400, "logprobs are not supported")])
def test_a_server_without_log_probabilities_is_refused(response):
    refused = pytest.raises(EndpointError, match="gives no log-probabilities")
    with chat_server(lambda request: response) as server, refused:
        opened(server).score([(YES_NO, Variant())])


def test_a_server_that_lists_few_tokens_is_asked_for_few():
    def respond(request):
        too_many = failure(400, "Range of top_logprobs should be [0, 5]")
        return too_many if request.body["top_logprobs"] > 5 else fond_of_yes(request)

    with chat_server(respond) as server:
        backend = opened(server)
        for question in ("One?", "Two?"):
            backend.score([(YES_NO, Variant(question=question))])
    assert [request.body["top_logprobs"] for request in server.requests] == [20, 5, 5]


def test_our_own_server_is_asked_for_plain():
    with chat_server(fond_of_yes, owner="tricd") as server:
        ask(server, [RIGHT, "Why?"])
    assert {request.body["tricd"]["method"] for request in server.requests} == {"plain"}


def test_one_call_may_differ_in_thinking():
    with chat_server() as server:
        wrapped = TriCD.from_endpoint(server.url, "served", "plain", thinking=True)
        for thinking in (None, False):
            wrapped.ask(LIT_LEFT, "Why?", thinking=thinking)
    asked = [each.body["chat_template_kwargs"]["enable_thinking"] for each in server.requests]
    assert asked == [True, False]


def test_open_questions_are_answered_plainly_or_not_at_all():
    with chat_server(fond_of_yes) as server:
        answer = ask(server, "Describe the video.")
        with pytest.raises(TriCDError, match="only questions with options"):
            ask(server, "Why?", "motioncd")
    assert (answer.text, answer.rule, len(server.requests)) == ("Yes, it is.", "plain", 1)


def test_ask_and_eval_correct_a_served_model(tricd, tmp_path):
    Image.fromarray(LIT_LEFT).save(tmp_path / "lamp.png")
    row = {"id": "q", "video": "lamp.png", "question": RIGHT, "answer": "no"}
    (tmp_path / "q.jsonl").write_text(json_lines([row]))
    with chat_server(fond_of_yes) as server:
        flags = ["--endpoint", server.url, "--model", "served", "--json"]
        asked = tricd("ask", tmp_path / "lamp.png", RIGHT, *flags, "--method", "auto").json
        server.requests.clear()
        flags += [tmp_path / "q.jsonl", "--out", tmp_path / "run"]
        assert list(tricd("eval", *flags).json) == ["plain"]
        scores = tricd("eval", *flags, "--method", "auto", "--method", "crossed").json
    assert (asked["plain_answer"], asked["answer"]) == ("Yes, it is.", "No")
    assert (scores["auto"]["accuracy"], scores["crossed"]["accuracy"]) == (1, 1)
    margins = RunFolder(tmp_path / "run").rows("auto")["q"]["margins"]
    four = [margins[name] for name in ("original", "flipped", "swapped", "flipped_swapped")]
    assert four == pytest.approx(np.log([1.5, 9, 9, 1.5]))
    assert len(server.requests) == 1 + len(margins)  # `crossed` shares all of `auto`'s.


def test_a_server_without_log_probabilities_still_answers_an_open_question():
    with chat_server(lambda request: "A collie.") as server:
        answer = ask(server, "What breed is the dog?")
    assert answer.text == "A collie." and "No premise was checked" in answer.notes[-1]
