from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from tests.stored_runs import make_questions, make_usual_run
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.report.summary import summarise
from tricd_hf.scoring import bootstrap, metrics
from tricd_hf.scoring.grader import Grader
from tricd_hf.scoring.score import compare, score

USUAL = make_questions(12)
ESTIMATES = [
    replace(q, answer="10", options=(), adversarial=False, extra={"benchmark": "vsibench"})
    for q in USUAL
]
SETS = {
    "usual": USUAL,
    "one video": USUAL[:4],
    "a benchmark's mean": [replace(q, extra={"benchmark": "tempcompass"}) for q in USUAL],
    "part credit": ESTIMATES,
    "two benchmarks": ESTIMATES[:24] + USUAL[24:],
}


@pytest.mark.parametrize(("name", "protocol"), [*((n, None) for n in SETS), ("usual", "video-toc")])
def test_a_part_that_shares_grades_gives_the_figures_of_a_fresh_grader(name, protocol, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 500)
    monkeypatch.setattr(bootstrap, "HEADLINE_RESAMPLES", 50)
    questions, random = SETS[name], Random(0)
    a, b = (
        {
            q.id: f"<answer>{random.choice([*(q.labels or ('9', '12')), q.answer, '?'])}</answer>"
            for q in questions[first:]
        }
        for first in (0, 1)
    )
    grader = Grader(questions, protocol)
    for asked in (questions, questions[:24]):
        part = grader.among(asked)
        for replies in (a, b):
            assert part.score(replies) == score(asked, replies, protocol)
        expected = compare(asked[1:], a, b, protocol)
        assert part.gain(a, b) | {"verdict": expected["verdict"]} == expected
    assert grader.gain(a, {}) is None


def test_a_question_without_an_answer_is_not_counted_as_wrong():
    with pytest.raises(TriCDError, match="v0-0 has no answer"):
        Grader([replace(USUAL[0], answer=""), *USUAL[1:]])


def test_a_report_reads_each_reply_once(tmp_path, monkeypatch):
    read, parse = Counter(), metrics.parse_reply

    def counting(reply, options, kind):
        read[reply, options] += 1
        return parse(reply, options, kind)

    questions = [replace(q, options=(q.id, *q.options[1:])) for q in USUAL if q.options]
    monkeypatch.setattr(metrics, "parse_reply", counting)
    summarise(make_usual_run(tmp_path / "run", questions), by_group=True)
    assert set(read.values()) == {1}
