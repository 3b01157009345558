import shutil
from collections import Counter
from dataclasses import replace

import pytest

from tests.authoring.footage import write_rows
from tests.video.clips import encode
from tricd_hf.authoring import review
from tricd_hf.data.question import Question
from tricd_hf.data.question_file import read_questions

MARKUP = '</script><!--<script><img src=x onerror="window.ran=1"> {{ 7*7 }} <b>&amp;'


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def questions(tmp_path):
    encode(tmp_path / "a.avi", "mpeg4", {})  # which no browser plays
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    rows = [
        {"id": MARKUP, "question": MARKUP, "answer": "yes", "rationale": MARKUP, "types": ["<i>"]},
        {"id": "2", "question": "What?", "answer": "A", "options": [MARKUP, "blue", "green"]},
        {"id": "3", "question": "Is it late?", "answer": "no", "start": 1.5},
        {"id": "4", "question": "How many?", "answer": "3", "video": "broken.mp4"},
    ]
    return write_rows(tmp_path / "questions.jsonl", [{"video": "a.avi"} | row for row in rows])


@pytest.fixture
def tab(browser, tricd, questions, tmp_path):
    """The page, opened far from its videos."""
    assert tricd("build", "review", questions, "--out", tmp_path / "sent" / "review.html").code == 0
    with browser.new_context(offline=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((tmp_path / "sent" / "review.html").as_uri())
        yield page
    assert not faults


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def wait_for_clip(tab, seconds):
    tab.evaluate("""async () => {
        while (!video.currentTime) await new Promise((go) => video.ontimeupdate = go);
    }""")
    assert tab.evaluate("video.duration") == pytest.approx(seconds, abs=0.1)


def test_markup_stays_text_and_the_clips_play(tab):
    assert tab.inner_text("#question") == tab.inner_text("#rationale") == MARKUP
    wait_for_clip(tab, 2)
    press(tab, "ArrowRight")
    assert tab.inner_text("li.answer") == f"A. {MARKUP}"
    press(tab, "ArrowRight")
    wait_for_clip(tab, 0.5)
    press(tab, "ArrowRight")
    assert "broken.mp4 could not be read" in tab.inner_text("#problem")
    assert tab.locator("img, b, i").count() == 0 and not tab.evaluate("window.ran")


def test_keyboard_decisions_survive_a_reload_and_merge(tab, tricd, questions, tmp_path):
    press(tab, "Control+a", "a", "c", "Control+a")
    tab.keyboard.type("A rare card?")  # Its letters are keys of the page.
    press(tab, "Tab", "ArrowDown", "Enter", "R", "a", "u", "c", "Escape")
    assert tab.inner_text("#progress") == "3 of 4 decided"
    tab.reload()
    assert tab.inner_text("#progress") == "3 of 4 decided"
    assert tab.inner_text("#question") == "How many?"
    with tab.expect_download() as download:
        press(tab, "d")
    download.value.save_as(decisions := tmp_path / download.value.suggested_filename)

    out = tmp_path / "reviewed.jsonl"
    counts = tricd("build", "review", questions, "--apply", decisions, "--out", out, "--json").json
    assert counts == {"total": 3, "accepted": 1, "corrected": 1, "rejected": 1, "undecided": 1}
    first, second, _, fourth = read_questions(questions)
    mark = {"label_source": "reviewed"}
    assert read_questions(out) == [
        replace(first, extra=mark),
        replace(second, question="A rare card?", answer="B", extra=mark),
        fourth,
    ]
    assert tricd("build", "agreement", decisions, decisions, "--json").json["kappa"] == 1


def test_a_held_key_decides_once_and_another_page_starts_afresh(tab, tricd, questions, tmp_path):
    for _ in range(3):
        tab.keyboard.down("a")
    assert tab.inner_text("#progress") == "1 of 4 decided"
    tricd("build", "review", questions, "--out", tmp_path / "sent" / "second.html")
    tab.goto((tmp_path / "sent" / "second.html").as_uri())
    assert tab.inner_text("#progress") == "0 of 4 decided"


def test_large_sets_get_several_pages(tricd, questions, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "PAGE_BYTES", 100)
    command = ["build", "review", questions, "--out", tmp_path / "r.html", "--json"]
    assert tricd(*command).json["pages"] == [str(tmp_path / f"r{n}.html") for n in ("", "-2", "-3")]
    assert "How many?" in (tmp_path / "r-3.html").read_text(encoding="utf-8")
    assert "already exists" in tricd(*command).err
    assert tricd(*command, "--overwrite", "--sample", 0.5).json["total"] == 2


def test_a_sample_keeps_each_stratums_share():
    sizes = {("s_ynqa", "real"): 200, ("s_ynqa", "generated"): 40, ("c_mcqa", "real"): 20}
    questions = [
        Question(f"{task}{domain}{n}", "Is it?", "no", task=task, domain=domain)
        for (task, domain), size in sizes.items()
        for n in range(size)
    ]
    samples = [review.stratified_sample(questions, 0.15, seed) for seed in (0, 0, 1)]
    assert samples[0] == samples[1] != samples[2]
    for sample in samples:
        assert list(Counter((q.task, q.domain) for q in sample).values()) == [30, 6, 3]
