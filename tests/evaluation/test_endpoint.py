import json
import os
import socket
import subprocess
import sys
import threading
import time

import pytest

from tests.chat_server import chat_server, completion, failure
from tests.video.clips import encode, numbers_in
from tricd_hf.backends.endpoint.client import Client
from tricd_hf.backends.endpoint.failures import EndpointError
from tricd_hf.backends.endpoint.messages import Conversation, image_parts
from tricd_hf.data.question_file import read_questions
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.settings import Settings
from tricd_hf.evaluation.evaluator import Evaluator
from tricd_hf.evaluation.folder import RunFolder
from tricd_hf.evaluation.jobs import Job, by_footage
from tricd_hf.files import json_lines
from tricd_hf.methods.resolver import MethodResolver

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("TRICD_ENDPOINT_KEY", KEY)


@pytest.fixture
def questions(tmp_path):
    """Two on each of six videos."""
    clip = encode(tmp_path / "0.mp4").read_bytes()
    rows = []
    for video in range(6):
        (tmp_path / f"{video}.mp4").write_bytes(clip)
        rows += [
            {"id": name, "video": f"{video}.mp4", "question": f"Is it {name}?", "answer": "yes"}
            for name in (f"{video}a", f"{video}b")
        ]
    (tmp_path / "questions.jsonl").write_text(json_lines(rows))
    return tmp_path / "questions.jsonl"


@pytest.fixture
def evaluate(tricd, questions):
    def run(url, *flags, model="served"):
        out = questions.parent / "run"
        named = ["--model", model] if model else []
        outcome = tricd("eval", questions, "--endpoint", url, "--out", out, *named, *flags)
        return outcome, RunFolder(out)

    return run


def answers(url, questions, concurrency):
    jobs = [Job(qs, {"plain": {q.id for q in qs}}) for qs in by_footage(read_questions(questions))]
    settings = Settings("served", endpoint=url, frames=1)
    driver = Driver.load(settings, concurrency=concurrency)
    plain = MethodResolver.create("plain", None)
    return Evaluator(questions.parent / "run", driver, [plain]).answer(jobs)


def replies(run, method):
    return {name: row["prediction"] for name, row in run.rows(method).items()}


def test_plain_sends_the_frames_in_order_and_blind_none(evaluate):
    with chat_server(lambda request: "Yes" if request.images else "No") as server:
        outcome, run = evaluate(server.url, "--frames", 2, "--method", "plain", "--method", "blind")
    assert outcome.code == 0, outcome.err
    assert list(replies(run, "plain").values()) == ["Yes"] * 12
    assert list(replies(run, "blind").values()) == ["No"] * 12
    request = next(r for r in server.requests if r.images and "0a" in r.text)
    assert numbers_in(request.frames) == [0, 47]
    assert (request.text, request.body["temperature"]) == ("Is it 0a?\nAnswer Yes or No.", 0)


def test_exactly_so_many_requests_run_at_once(questions):
    together, lock, running, counts = threading.Barrier(3), threading.Lock(), set(), []

    def respond(request):
        with lock:
            running.add(request.text)
            counts.append(len(running))
        together.wait(60)
        with lock:
            running.remove(request.text)
        return "Yes"

    with chat_server(respond) as server:
        assert len(list(answers(server.url, questions, 3))) == 6
    assert max(counts) == 3


def test_a_slow_video_holds_up_no_other_and_few_are_read_ahead(questions, monkeypatch):
    release, read, even = threading.Event(), [], Footage._even
    monkeypatch.setattr(Footage, "_even", lambda *a: read.append(1) or even(*a))
    with chat_server(lambda r: "Yes" if "0a" not in r.text or release.wait(60) else None) as server:
        results = answers(server.url, questions, 2)
        for number in range(1, 6):
            assert next(results)["plain"][0]["id"] == f"{number}a"
            assert number <= len(read) <= number + 1
        release.set()
        assert [rows["plain"][0]["id"] for rows in results] == ["0a"]


def test_failures_stay_with_their_questions_and_are_tried_again(evaluate, questions):
    (questions.parent / "1.mp4").write_bytes(b"not a video")
    with chat_server(lambda r: failure(400, f"Bad {KEY}") if "2a" in r.text else "Yes") as server:
        url = server.url.replace("//", "//ann:a-password@")
        outcome, run = evaluate(url, "--frames", 1)
        failed = {name: row["error"] for name, row in run.rows("plain").items() if "error" in row}
        assert (list(failed), failed["2a"]) == (["1a", "1b", "2a"], "HTTP 400: Bad ***")
        stored = b"".join(file.read_bytes() for file in run.path.rglob("*") if file.is_file())
        for secret in (KEY, "a-password"):
            assert secret.encode() not in stored and secret not in outcome.out + outcome.err

        server.respond, server.requests[:] = lambda request: "Yes", []
        evaluate(url, "--frames", 1)
    assert [request.text[:9] for request in server.requests] == ["Is it 2a?"]


def test_replies_that_are_cut_short_are_pointed_out(evaluate):
    with chat_server(lambda r: completion("Hm", "length") if "0a" in r.text else "Yes") as server:
        outcome, _ = evaluate(server.url, "--frames", 1, "--limit", 2, "--json")
    assert outcome.json["plain"]["unparsed"] == 1
    assert "cut short, perhaps before their answer: plain 1. Raise --max-new" in outcome.err


def test_answers_before_a_fatal_error_are_kept(evaluate):
    with chat_server(lambda r: failure(401, "Expired") if "1b" in r.text else "Yes") as server:
        outcome, run = evaluate(server.url, "--frames", 1, "--concurrency", 1)
    assert outcome.code == 1 and "TRICD_ENDPOINT_KEY" in outcome.err
    assert list(run.rows("plain")) == ["0a", "0b", "1a"]
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("flags", "model", "told"),
    [
        ((), None, "needs --model"),
        (("--method", "tricd"), "served", "tricd needs what is inside the model"),
        (("--method", "vcd"), "served", "vcd needs what is inside the model"),
        (("--method", "auto", "--generate"), "served", "only plain and blind generate"),
        (("--dtype", "float16"), "served", "The server decides"),
    ],
)
def test_mistakes_are_refused_before_anything_is_asked(evaluate, flags, model, told):
    with chat_server() as server:
        outcome, run = evaluate(server.url, *flags, model=model)
    assert outcome.code == 1 and told in outcome.err
    assert not server.requests and not run.path.exists()


def test_transformers_serve_gives_the_models_own_replies(evaluate, questions, tmp_path):
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    from tests.tiny_models import save_tiny_model, tiny_model

    folder = str(save_tiny_model("qwen2_vl", tmp_path / "model"))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    log, url = tmp_path / "serve.log", f"http://127.0.0.1:{port}/v1"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=offline) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while "Uvicorn running" not in log.read_text():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            flags = ["--frames", 2, "--limit", 2, "--max-new-tokens", 6]
            flags += ["--method", "plain", "--method", "blind"]
            outcome, run = evaluate(url, *flags, model=folder)
            with pytest.raises(EndpointError, match="has no model 'other'"):
                Client(url, "other").complete(Conversation([("user", "Hello")]), 1)
        finally:
            server.terminate()
    assert outcome.code == 0, outcome.err

    model, processor = tiny_model("qwen2_vl")
    settings, question = Settings(frames=2), read_questions(questions)[0]
    video = Footage(question.video, settings).video
    frames = [
        {"type": "image", "url": part["image_url"]["url"]} if "image_url" in part else part
        for part in image_parts(video.frames, video.timestamps)
    ]
    for method, content in (("plain", frames), ("blind", [])):
        content.append({"type": "text", "text": settings.prompt_for(question).question})
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        reply = model.generate(**inputs, max_new_tokens=6)[0, -6:]
        expected = processor.decode(reply, skip_special_tokens=True).strip()
        assert replies(run, method)["0a"] == expected, json.dumps(run.rows(method))
    assert replies(run, "plain") != replies(run, "blind")
