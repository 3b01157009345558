import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unicodedata import normalize

import pytest

from tests.authoring.footage import captioned, truthful, wants_draft, write_rows
from tests.chat_server import chat_server, failure
from tricd_hf.authoring.attempts import AttemptLog
from tricd_hf.authoring.captions import named, read_clips
from tricd_hf.authoring.plan import plan
from tricd_hf.data.question import TASKS, TYPES, Question
from tricd_hf.data.question_file import read_questions
from tricd_hf.errors import TriCDError


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TRICD_ENDPOINT_KEY", "sk-test-0123456789")
    with chat_server(truthful) as running:
        yield running


@pytest.fixture
def out(tmp_path):
    return tmp_path / "set" / "questions.jsonl"


@pytest.fixture
def generate(tricd, server, tmp_path, out):
    captions = captioned(tmp_path, 3)

    def run(*flags):
        server.requests.clear()
        served = ["--endpoint", server.url, "--model", "served", "--frames", 2, "--per-video", 4]
        return tricd("build", "generate", captions, "--out", out, *served, "--json", *flags)

    return run


def drafts_asked(server):
    return [request for request in server.requests if wants_draft(request)]


@pytest.mark.parametrize(("videos", "per_video"), [(30, 1), (7, 5), (96, 8)])
def test_the_plan_is_balanced(videos, per_video):
    clips = [Question(f"clip{n}", "", "") for n in range(videos)]
    slots = [slot for own in plan(clips, per_video, 0, {}) for slot in own]

    def spread(values, kinds):
        counts = Counter(values)
        return max(counts[kind] for kind in kinds) - min(counts[kind] for kind in kinds)

    assert spread((slot.task for slot in slots), TASKS) <= 1
    for task in TASKS:
        own = [slot for slot in slots if slot.task == task]
        assert {len(slot.types) for slot in own} == {1 if task[0] == "s" else 2}
        assert spread((kind for slot in own for kind in slot.types), TYPES) <= 1
        assert spread((slot.answer for slot in own), "ABC" if "mc" in task else ["yes", "no"]) <= 1
    for kind in TYPES:
        assert spread((slot.answer for slot in slots if kind in slot.types), ["yes", "no"]) <= 6


def test_rows_carry_the_planned_answer_and_are_marked(generate, server, out):
    result = generate().json
    questions = read_questions(out)
    assert (result["planned"], result["written"], result["passed"]) == (12, 12, 1)
    assert Counter(question.task for question in questions) == dict.fromkeys(TASKS, 3)
    for question in questions:
        assert question.video.exists() and question.rationale and question.types
        assert question.extra["label_source"] == "model-labelled"
        if question.options:
            assert question.options[question.labels.index(question.answer)] == "real one"
            assert question.extra["also_right"] == ["real two"]
        else:
            assert (question.answer == "yes") == ("real" in question.question)
    assert all(len(r.images) == 2 and "Bars count in" in r.text for r in server.requests)


def test_bad_drafts_are_retried_then_counted(generate, server):
    def respond(request):
        if wants_draft(request) and "clip0" in request.text:
            return "Sorry." if "rejected" not in request.text else '{"question": ""}'
        if (
            wants_draft(request)
            and "clip1" in request.text
            and "as it is not JSON" not in request.text
        ):
            return r'{"question": "half an emoji: \ud83d"}'
        return truthful(request)

    server.respond = respond
    result = generate().json
    assert (result["written"], result["left_out"]) == (8, 4)
    assert result["rejected_drafts"] == {"is not JSON": 8, "does not fit the schema": 8}
    assert generate().json == result and not server.requests

    server.respond = truthful
    assert generate("--retries", 3).json["written"] == 12
    assert len(drafts_asked(server)) == 4


def test_a_label_or_spare_that_the_writer_does_not_confirm_is_dropped(generate, server, out):
    def respond(request):
        agrees = wants_draft(request) or "real one" in request.text
        return truthful(request) if agrees else "Yes"

    server.respond = respond
    result = generate("--retries", 0).json
    assert "no" not in result["answers"]
    assert result["rejected_drafts"] == {"gets another answer from the writer": 3}
    assert not any("also_right" in question.extra for question in read_questions(out))


@pytest.mark.parametrize("spare", ["null", "N/A", "fake three"])
def test_a_spare_is_not_confirmed_for_want_of_a_better_option(generate, server, out, spare):
    def by_elimination(request):
        if wants_draft(request):
            return truthful(request).replace("real two", spare)
        for start in ("real", "None of", spare):
            if found := re.search(rf"^([A-C])\. {start}", request.text, re.MULTILINE):
                return found[1]
        return truthful(request)

    server.respond = by_elimination
    assert generate(*["--no-verify"] * (spare != "fake three")).json["written"] == 12
    assert not any("also_right" in question.extra for question in read_questions(out))


def test_the_writers_own_letters_do_not_mark_the_answer(generate, server):
    def lettered(request):
        reply = truthful(request).replace('"real one', '"A. real one')
        return reply.replace('"fake one', '"B. fake one').replace('"fake two', '"C. fake two')

    server.respond = lettered
    assert generate("--retries", 0).json["rejected_drafts"] == {"has letters before its options": 6}


def test_every_clip_has_a_name_of_its_own(tmp_path):
    rows = [{"video": f"{n}/a.mp4", "video_id": "dock", "caption": "Idle."} for n in range(2)]
    rows += [{"video": "day.mp4", "start": n, "caption": "Idle."} for n in range(10_000)]
    clips = read_clips(write_rows(tmp_path / "captions.jsonl", rows))
    assert len({clip.id for clip in named(clips)}) == len(rows)


def test_a_caption_saved_with_decomposed_accents_keeps_its_id_and_its_stored_work(tmp_path):
    def name(form, *begun):
        rows = [{"video": "a.mp4", "caption": normalize(form, "Un café.")}]
        return named(read_clips(write_rows(tmp_path / "captions.jsonl", rows)), begun)[0].id

    composed, decomposed = "a-442726eb2cd0", "a-f29aa383f2c1"  # The ids that earlier runs stored.
    for form in ("NFC", "NFD"):
        assert name(form) == name(form, f"{composed}-1") == composed
        assert name(form, f"{decomposed}-2") == decomposed


def test_the_writer_thinks_if_it_is_asked_to(generate, server):
    generate("--thinking")
    assert {each.body["chat_template_kwargs"]["thinking"] for each in server.requests} == {True}


def test_a_stopped_run_pays_for_no_draft_twice(generate, server, out):
    server.respond = lambda r: truthful(r) if len(server.requests) < 12 else failure(401, "Expired")
    stopped = generate("--concurrency", 1)
    assert stopped.code == 1 and "TRICD_ENDPOINT_KEY" in stopped.err
    assert not wants_draft(server.requests[-1]), "it stopped between a draft and its verdict"
    paid, before = len(drafts_asked(server)), read_questions(out)
    with (out.with_suffix(".work") / "attempts.jsonl").open("a") as journal:
        journal.write('{"id": "cut sh')

    server.respond = truthful
    assert generate().json["written"] == 12
    assert paid + len(drafts_asked(server)) == 12
    assert read_questions(out)[: len(before)] == before


def test_a_run_goes_on_after_a_line_of_its_log_was_deleted(generate, server, out):
    server.respond = lambda request: "Sorry."
    generate("--retries", 1, "--concurrency", 1)
    log = out.with_suffix(".work") / "attempts.jsonl"
    header, _, *rest = log.read_text().splitlines(keepends=True)
    log.write_text("".join([header, *rest]))
    server.respond = lambda request: "Sorry." if len(server.requests) < 5 else failure(401, "Stop")
    generate("--retries", 1)
    assert len(server.requests) == 1


def test_errors_use_up_no_attempt_and_other_videos_cost_nothing_again(generate, server, tmp_path):
    (tmp_path / "0.mp4").write_bytes(b"not a video")
    server.respond = lambda r: failure(400, "No") if "clip1" in r.text else truthful(r)
    result = generate().json
    assert (result["written"], result["left_out"], len(result["errors"])) == (4, 0, 8)

    captions = tmp_path / "captions.jsonl"
    captions.write_text(captions.read_text().partition("\n")[2])
    server.respond = truthful
    assert generate().json["written"] == 8
    assert all("clip1" in request.text for request in server.requests)


def test_other_settings_and_edited_output_are_refused(generate, server, out):
    server.respond = lambda request: failure(404, "The model `typo` does not exist")
    assert "It lists served" in generate("--model", "typo").err
    server.respond = truthful
    assert generate().code == 0
    assert "language 'English' (now 'Chinese')" in generate("--language", "zh").err
    out.write_text(edited := out.read_text().replace("bar", "stripe"))
    assert "--overwrite" in generate().err and out.read_text() == edited


@pytest.mark.parametrize(("before", "now"), [(None, "v2"), ("v2", None)])
def test_a_log_is_not_resumed_with_other_weights(tmp_path, before, now):
    AttemptLog(tmp_path, {"revision": before}, 1).record(Question("1", "", "yes"), fault="any")
    with pytest.raises(TriCDError, match="revision"):
        AttemptLog(tmp_path, {"revision": now}, 1)


def test_the_language_is_asked_for_and_checked(generate, server, out):
    outcome = generate("--language", "zh", "--retries", 0)
    assert outcome.code == 1 and "No question passed" in outcome.err and not out.exists()
    assert json.loads(outcome.out)["rejected_drafts"] == {"is in another language": 12}
    assert "in Chinese" in server.requests[0].text


def test_captions_of_one_video_are_joined(tmp_path):
    file = tmp_path / "captions.csv"
    file.write_text(
        "My clips\nVideo;Caption;End\nv\\a.mp4;One.;\n\nv/a.mp4;Two.;\nv/a.mp4;Part.;0:02"
    )
    whole, part = read_clips(file)
    assert (whole.extra["caption"], whole.video) == ("One. Two.", tmp_path / "v" / "a.mp4")
    assert (part.extra["caption"], part.end) == ("Part.", 2)
    with pytest.raises(TriCDError, match="row 1: the video or the caption is empty"):
        read_clips(write_rows(tmp_path / "empty.jsonl", [{"video": "a.mp4", "caption": " "}]))


def test_the_example_runs_the_whole_chain(server, tmp_path):
    script = Path(__file__).parents[2] / "examples" / "build_benchmark.py"
    out = tmp_path / "benchmark"
    out.mkdir()
    captions = captioned(tmp_path, 4)
    rejected = f"{named(read_clips(captions))[0].id}-1"
    write_rows(out / "review-decisions.jsonl", [{"id": rejected, "valid": False}])
    command = [sys.executable, script, captions, out, "served", "--endpoint", server.url]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "31 questions about 4 videos" in done.stdout
    assert "Videos shared between splits: 0" in done.stdout
    assert sum(q.adversarial for q in read_questions(out / "injected.jsonl")) == 4
    assert (out / "review.html").exists()
