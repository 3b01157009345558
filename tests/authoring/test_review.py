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


def downloaded(tab, folder):
    with tab.expect_download() as download:
        press(tab, "d")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def state(tab):
    """The question's number, its verdict, and how many are decided."""
    place, verdict, progress = map(tab.inner_text, ("#place", "#verdict", "#progress"))
    return int(place.split()[0]), verdict, int(progress.split()[0])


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
    decisions = downloaded(tab, tmp_path)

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


def test_undo_takes_back_the_last_decisions_wherever_one_is(tab):
    press(tab, "u", "a", "r", "ArrowLeft", "ArrowLeft", "r", "ArrowRight")
    tab.reload()
    press(tab, "u")
    assert state(tab) == (1, "accepted", 2)
    press(tab, "x")
    assert state(tab) == (1, "undecided", 1)
    press(tab, "u", "u")
    assert state(tab) == (2, "undecided", 1)
    press(tab, "u", "u")
    assert state(tab) == (1, "undecided", 0) and tab.is_disabled("#undo")


def test_a_double_click_or_a_held_enter_decides_once(tab):
    press(tab, "ArrowRight", "ArrowRight")
    tab.dblclick("[data-key=arrowleft]")  # The longer question moves Accept under the pointer.
    assert state(tab) == (2, "undecided", 0)
    press(tab, "ArrowLeft")
    # With the buttons in one place for all questions, the second click surely meets one.
    tab.add_style_tag(
        content=".keys.deciding, #editor .keys { position: fixed; bottom: 0; margin: 0 }"
    )
    tab.dblclick("[data-key=a]")
    assert state(tab) == (2, "undecided", 1)
    tab.focus("[data-key=a]")
    for _ in range(3):
        tab.keyboard.down("Enter")
    assert state(tab) == (3, "undecided", 2)
    tab.keyboard.up("Enter")
    tab.dblclick("[data-key=c]")
    tab.dblclick("#editor .corrected")
    assert state(tab) == (4, "undecided", 3)


def test_corrections_outlast_a_rejection_and_can_delete(tab, tricd, questions, tmp_path):
    press(tab, "c")
    tab.fill("[name=rationale]", " ")
    tab.uncheck("[name=types] >> nth=0")
    press(tab, "Enter", "ArrowLeft", "r", "ArrowLeft", "a", "c")
    tab.fill("[name=question]", "Which?")
    press(tab, "Enter", "ArrowLeft", "r", "u")
    assert state(tab) == (2, "corrected", 2) and tab.inner_text("#question") == "Which?"
    press(tab, "r")
    out = tmp_path / "reviewed.jsonl"
    command = ["--apply", downloaded(tab, tmp_path), "--out", out, "--json"]
    counts = tricd("build", "review", questions, *command).json
    assert counts == {"total": 3, "accepted": 0, "corrected": 1, "rejected": 1, "undecided": 2}
    first = read_questions(out)[0]
    assert (first.rationale, first.types) == ("", ())


def test_a_correction_that_is_no_valid_question_is_not_saved(tab):
    for number, field, text, told in [
        (2, "[name=question]", "  ", "The question is empty"),
        (2, "[name=options] >> nth=1", "", "Option B is empty"),
        (2, "[name=options] >> nth=2", " Blue.", "Options B and C are the same"),
        (2, "[name=options] >> nth=2", "Ｂｌｕｅ", "Options B and C are the same"),
        (4, "[name=answer]", "", "The answer is empty"),
        (4, "[name=answer]", "many", "must be a number"),
        (4, "[name=answer]", "1,200", "must be a number"),
    ]:
        press(tab, "Escape", *["ArrowRight"] * (number - state(tab)[0]), "c")
        assert tab.is_hidden("#fault")
        tab.fill(field, text)
        press(tab, "Enter")
        assert tab.is_visible("#fault") and told in tab.inner_text("#fault")
        assert state(tab) == (number, "undecided", 0)
    tab.fill("[name=answer]", "2.5")
    press(tab, "Enter")
    assert state(tab) == (1, "undecided", 1)


def test_a_description_shows_its_objects_and_can_be_kept(tab, tricd, tmp_path):
    rows = [
        {"question": "Describe it.", "objects": ["dog", "ball"]},
        {"question": "Describe.", "objects": ["cat"]},
        {"question": "What does the sign say?", "answer": "1,200", "kind": "text"},
    ]
    file = write_rows(tmp_path / "mixed.jsonl", [{"video": "a.avi"} | row for row in rows])
    tricd("build", "review", file, "--out", tmp_path / "mixed.html")
    tab.goto((tmp_path / "mixed.html").as_uri())
    assert tab.inner_text("li.answer") == "Objects: dog, ball"
    press(tab, "a", "c")
    assert tab.is_hidden("[name=answer]")
    tab.fill("[name=question]", "Tell all.")
    press(tab, "Enter", "a")
    command = ["--apply", downloaded(tab, tmp_path), "--out", tmp_path / "out.jsonl", "--json"]
    assert tricd("build", "review", file, *command).json["accepted"] == 2
    assert [(q.question, q.answer, q.objects) for q in read_questions(tmp_path / "out.jsonl")] == [
        ("Describe it.", "", ("dog", "ball")),
        ("Tell all.", "", ("cat",)),
        ("What does the sign say?", "1,200", ()),
    ]
    sheet = write_rows(tmp_path / "d.jsonl", [{"id": 1, "valid": True, "corrected_answer": "2"}])
    refused = tricd("build", "review", file, "--apply", sheet, "--out", tmp_path / "no.jsonl")
    assert "a description has no answer" in refused.err


def test_on_a_phone_the_clip_is_in_sight_while_deciding(tab):
    def in_sight(selector):
        return tab.locator(selector).evaluate("""(node) => {
            const { x, width, top, bottom } = node.getBoundingClientRect();
            const seen = (y) => document.elementFromPoint(x + width / 2, y) === node;
            return seen(top + 2) && seen(bottom - 2);
        }""")

    for width, height in ((390, 480), (740, 360)):
        tab.set_viewport_size({"width": width, "height": height})
        assert in_sight("#video") and in_sight("[data-key=a]")
        tab.locator("#rationale").scroll_into_view_if_needed()
        assert tab.evaluate("scrollY") > 0 and in_sight("#video") and in_sight("[data-key=a]")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        press(tab, "c")
        tab.locator("#editor .corrected").scroll_into_view_if_needed()
        assert in_sight("#video")
        press(tab, "Enter", "u")
        assert in_sight("#place")


def rewrite(tab, tricd, file, rows):
    """Write the page again, under its name, from these rows, and open it in a new tab."""
    page = file.parent / "sent" / "review.html"
    assert tricd("build", "review", write_rows(file, rows), "--out", page, "--overwrite").code == 0
    tab = tab.context.new_page()
    tab.goto(page.as_uri())
    return tab


def test_progress_stays_only_with_unchanged_questions_and_clips(tab, tricd, tmp_path):
    file = tmp_path / "batch.jsonl"
    rows = [{"video": "a.avi", "question": f"Is it {n}?", "answer": "no"} for n in range(3)]
    tab = rewrite(tab, tricd, file, rows)
    press(tab, "a", "r", "a")
    decisions = downloaded(tab, tmp_path)
    # The first row goes, so the others get new ids, and the last one gets another part.
    tab = rewrite(tab, tricd, file, [rows[1], rows[0], rows[2] | {"start": 1}])
    assert state(tab) == (3, "undecided", 2)
    command = ["build", "review", file, "--apply", decisions, "--out", tmp_path / "out.jsonl"]
    assert "1 of the 3 decisions" in tricd(*command).err
    assert [(q.question, q.extra) for q in read_questions(tmp_path / "out.jsonl")] == [
        ("Is it 0?", {"label_source": "reviewed"}),
        ("Is it 2?", {}),
    ]
    encode(tmp_path / "a.avi", "mpeg4", {"qmin": "20"})  # a second batch, named alike
    assert state(rewrite(tab, tricd, file, rows)) == (1, "undecided", 0)
    assert "3 of the 3 decisions" in tricd(*command, "--overwrite").err


def test_the_editor_shows_all_text_and_changes_only_what_was_touched(tab, tricd, tmp_path):
    options = ["one\ntwo", "three\r\nfour", "very long " * 30 + "end"]
    row = {"video": "a.avi", "question": "Which\r\none?", "answer": "A", "options": options}
    tab = rewrite(tab, tricd, file := tmp_path / "lines.jsonl", [row])
    press(tab, "c")
    for width in (1200, 390):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.evaluate("new Promise(requestAnimationFrame)")
        assert tab.get_by_label("Option C").evaluate("(f) => f.scrollHeight <= f.clientHeight")
    tab.get_by_label("Option C").fill("five")
    press(tab, "Shift+Enter", "x", "Enter")
    out = tmp_path / "out.jsonl"
    tricd("build", "review", file, "--apply", downloaded(tab, tmp_path), "--out", out)
    [saved] = read_questions(out)
    assert (saved.question, saved.options) == (row["question"], (*options[:2], "five\nx"))


def test_one_tab_erases_no_newer_work_of_another(tab, tmp_path):
    def correct(page, name, text):
        page.fill(f"[name={name}]", text)
        press(page, "Enter")

    # Between tabs on a file: URL, a busy Chromium sometimes sends no storage event.
    tab.context.route("**/*", lambda route: route.fulfill(path=tmp_path / "sent" / "review.html"))
    tab.goto("http://localhost/review.html")
    with tab.expect_popup() as popup:
        tab.evaluate("void window.open(location.href)")
    other = popup.value
    other.locator("#verdict.undecided").wait_for()
    press(tab, "a")
    other.locator("#verdict.accepted").wait_for()
    press(other, "c")
    correct(other, "question", "Newer?")
    press(tab, "ArrowLeft")
    tab.locator("#verdict.corrected").wait_for()
    press(tab, "u")
    assert (tab.inner_text("#question"), state(tab)) == ("Newer?", (1, "corrected", 1))
    assert "another tab" in tab.inner_text("#notice")
    press(tab, "ArrowRight", "c")
    press(other, "c")
    correct(other, "question", "Which colour?")
    tab.locator("#progress", has_text="2 of 4").wait_for()
    correct(tab, "rationale", "Seen.")
    press(tab, "ArrowLeft")
    assert [tab.inner_text("#question"), tab.inner_text("#rationale")] == ["Which colour?", "Seen."]


def test_deciding_skips_decided_questions_and_space_presses_a_button(tab):
    press(tab, "d")
    assert "nothing to download" in tab.inner_text("#notice") and tab.is_disabled("#download")
    press(tab, "ArrowRight", "r", "ArrowLeft", "ArrowLeft")
    tab.click("[data-key=a]")
    wait_for_clip(tab, 0.5)
    press(tab, "Space")
    assert state(tab) == (3, "undecided", 2) and tab.evaluate("video.paused")
    tab.focus("[data-key=a]")
    press(tab, "Space")
    assert state(tab) == (4, "undecided", 3)


def test_large_sets_get_several_pages(tab, tricd, questions, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "PAGE_BYTES", 100)
    command = ["build", "review", questions, "--out", tmp_path / "r.html", "--json"]
    assert tricd(*command).json["pages"] == [str(tmp_path / f"r{n}.html") for n in ("", "-2", "-3")]
    tab.goto((tmp_path / "r.html").as_uri())
    press(tab, "a", "a")
    assert "2 of 2 decided on page 1 of 3" in tab.inner_text("#progress")
    tab.click("text=go on to page 2")
    tab.locator("#question", has_text="Is it late?").wait_for()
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
