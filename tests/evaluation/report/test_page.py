import re
from dataclasses import replace

import numpy as np
import pytest

from tests.stored_runs import make_questions, make_run, make_usual_run, noisy_rows, text_row
from tricd_hf.evaluation.jobs import failed_row
from tricd_hf.evaluation.report.cases import MOST_QUESTIONS
from tricd_hf.evaluation.report.page import write_page
from tricd_hf.evaluation.report.summary import summarise
from tricd_hf.evaluation.report.tables import MOST_GROUPS
from tricd_hf.video.picture import preview

MARKUP = '"><img id=x src=x><script>document.title="run"</script>{{ 7 * 7 }} 猫'


def page_of(*folders):
    path = folders[0].path / "report.html"
    write_page([summarise(folder) for folder in folders], path)
    return path


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    questions = [
        replace(q, question=MARKUP, task=MARKUP + q.task, types=(MARKUP + q.types[0],))
        for q in make_questions(3)
    ]
    rows = {
        "plain": [text_row(q, f"<answer>{q.answer}</answer>{MARKUP}") for q in questions],
        "tricd": [text_row(q, "long" * 9000, tools=[MARKUP]) for q in questions[1:]]
        + [failed_row(questions[0], MARKUP)],
    }
    path = tmp_path_factory.mktemp("marked") / "run"
    return make_run(path, questions, rows, previews=True, model=MARKUP, prompt=MARKUP)


def test_markup_stays_text_and_nothing_is_loaded(tab, marked_up, tmp_path):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    path = page_of(marked_up)
    tab.goto(path.as_uri())
    assert tab.locator(".asked").first.inner_text() == MARKUP
    assert tab.locator("samp").first.inner_text().endswith(f"</answer>{MARKUP}")
    assert MARKUP in tab.locator("#replies").inner_text()
    assert tab.locator("script, #x").count() == 0
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth)") == [300] * 3
    assert tab.evaluate("document.documentElement.scrollWidth") <= 420
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert path.stat().st_size < 60_000

    tab.goto(page_of(marked_up, make_usual_run(tmp_path / "other")).as_uri())
    assert tab.locator("script, #x").count() == 0
    assert "not on the same questions" in tab.locator(".caution").first.inner_text()


def test_the_charts_draw_the_figures(tab, tmp_path):
    folder = make_usual_run(tmp_path / "run")
    summary = summarise(folder)
    score = summary["methods"]["tricd"]["score"]
    tab.goto(page_of(folder).as_uri())

    def middle(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    chart = tab.locator("#methods .chart").first
    first, last = chart.locator("text").first, chart.locator("text").last
    low, high = float(first.text_content()), float(last.text_content())
    along = (middle(chart.locator("circle").last) - middle(first)) / (middle(last) - middle(first))
    assert low + along * (high - low) == pytest.approx(100 * score["accuracy"], abs=0.5)

    track = tab.locator(".groups", has_text="camera").locator(".track").last
    drawn = track.locator("span").bounding_box()["width"] / track.bounding_box()["width"]
    assert drawn == pytest.approx(score["by_type"]["camera"]["accuracy"], abs=0.01)
    own = tab.locator(".grid td", has_text="as run").inner_text()
    assert own.startswith(f"{100 * score['accuracy']:.1f}%")


def test_cases_are_bounded_balanced_and_pictured_once(tmp_path):
    folder = make_usual_run(tmp_path / "run", make_questions(50), sight=0, previews=True)
    page = page_of(folder).read_text()
    assert page.count('"badge fixed"') == page.count('"badge broken"') == MOST_QUESTIONS // 2
    pictures = re.findall(r'src="(data:[^"]+)"', page)
    assert len(set(pictures)) == len(pictures) == page.count("<article>") < MOST_QUESTIONS
    for video in summarise(folder)["changed"]["videos"]:
        for case in video["questions"]:
            _, after = case["replies"]
            is_right = after["reply"].lower() == case["answer"].lower()
            assert after["change"] == ("fixed" if is_right else "broken")


@pytest.fixture(scope="module", params=[1, 2], ids=["one run", "two runs"])
def usual_page(request, tmp_path_factory):
    path, model = tmp_path_factory.mktemp("usual"), "lab/SmolVLM2-500M-Video-Instruct"
    runs = [make_usual_run(path / str(n), model=f"{model}{n}") for n in range(request.param)]
    return page_of(*runs).as_uri()


def test_the_contents_lead_to_every_section(tab, usual_page):
    tab.goto(usual_page)
    links = tab.locator("nav a")
    assert links.all_inner_texts() == tab.locator("h2").all_inner_texts() != []
    for link in links.all():
        link.click()
        assert tab.inner_text(":target h2") == link.inner_text()


def test_on_a_phone_every_gain_and_its_interval_are_in_sight(tab, usual_page):
    tab.goto(usual_page)
    tab.set_viewport_size({"width": 1000, "height": 800})
    row = tab.locator("#methods .figures tbody tr").nth(1)
    wide = row.inner_text().split()
    tab.set_viewport_size({"width": 390, "height": 800})
    assert row.inner_text().split() == wide and "▲" in "".join(wide)
    hidden = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
    assert tab.locator(".scroll", has_text="gain").evaluate_all(hidden) == 0


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_page_follows_the_colour_scheme(tab, usual_page, scheme):
    def lightness(selector, part):
        colour = tab.locator(selector).first.evaluate(f"(node) => getComputedStyle(node).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / (3 * 255)

    tab.emulate_media(color_scheme=scheme)
    tab.goto(usual_page)
    paper = lightness("body", "backgroundColor")
    assert (paper < 0.5) == (scheme == "dark")
    for selector in ("h1", ".quiet", "td.better", "nav a", ".verdict"):
        assert abs(lightness(selector, "color") - paper) > 0.4


def test_only_the_largest_groups_are_listed(tmp_path):
    names = [f"kind{min(n, 150):03}" for n in range(160)]
    questions = [
        replace(q, types=(name,), domain=name)
        for q, name in zip(make_questions(40), names, strict=True)
    ]
    page = page_of(make_usual_run(tmp_path / "run", questions)).read_text()
    assert len(re.findall(r">kind\d+", page)) == 3 * MOST_GROUPS and page.count(">kind150") == 3
    assert page.count("largest of 151 groups") == 3


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Seven methods, seven domains, absolute paths, a failure, and 16 frames of each video."""
    path = tmp_path_factory.mktemp("crowded")
    questions = [
        replace(
            q, domain=f"surveillance{n % 7}", video=(file := path / q.video_id), video_id=str(file)
        )
        for n, q in enumerate(make_questions(14))
    ]
    names = ["plain", "tricd", *(f"only-horizontal_mirror{n}" for n in range(5))]
    rows = {name: noisy_rows(questions, sight=n) for n, name in enumerate(names)}
    rows["plain"][0] = {
        "id": questions[0].id,
        "prediction": "",
        "error": f"{questions[0].video} is cut off.",
    }
    own = {"tricd": {"saliency_model": str(path / "dino")}}
    folder = make_run(path / "run", questions, rows, own, model=str(path / "model"))
    frames = np.zeros((16, 90, 160, 3), np.uint8)
    picture = preview({"frames": frames, "motion saliency": frames}, frames, range(60, 76))
    (folder.path / "previews").mkdir()
    for question in questions:
        folder.preview(question).write_bytes(picture)
    return page_of(folder)


def test_a_page_names_no_folder_and_explains_its_terms(crowded):
    page = crowded.read_text()
    assert str(crowded.parents[1]) not in page and "is cut off" in page
    assert "s_ynqa: yes/no questions" in page


def test_on_a_phone_nothing_overflows_and_every_frame_and_curve_is_there(tab, crowded):
    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto(crowded.as_uri())
    wider = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText)"
    assert tab.locator("html, .scroll").evaluate_all(wider) == []
    strokes = "(all) => all.map((line) => getComputedStyle(line).stroke)"
    assert len(set(tab.locator("polyline").evaluate_all(strokes))) == 7
    first = tab.locator("article").first
    times = first.locator("figcaption:visible").all_inner_texts()
    assert times == [f"1:{second:02}.0" for second in range(16)]
    assert first.locator("img").first.bounding_box()["width"] > 150
    first.get_by_text("motion saliency").click()
    assert first.locator("img:visible").count() == 32
