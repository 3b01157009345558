import pytest

from tricd_hf import TriCDError
from tricd_hf.data.question import Question
from tricd_hf.methods.prompt import check_template, prompt_for


@pytest.mark.parametrize(
    ("text", "answer", "options", "expected"),
    [
        ("Is it red?", "no", (), "Is it red?\nAnswer Yes or No."),
        ("Which?", "A", ("x", "y"), "Which?\nA. x\nB. y\nReply with the letter only."),
        ("How many?", "3", (), "How many?\nAnswer with a number only."),
        ("视频里有 iPhone 吗？", "no", (), "视频里有 iPhone 吗？\n请只回答 Yes 或 No。"),
        ("Does the sign say 出口?", "no", (), "Does the sign say 出口?\nAnswer Yes or No."),
        ("Is {options} {0} \\1 shown?", "no", (), "Is {options} {0} \\1 shown?\nAnswer Yes or No."),
    ],
)
def test_the_default_prompt(text, answer, options, expected):
    assert prompt_for(Question("1", text, answer, options=options)).question == expected


def test_a_template_never_hides_the_options():
    question = Question("1", "Which?", "A", options=("x", "y"))
    template = check_template('{question}\nReply as {"answer": ...}')
    asked = prompt_for(question, template).question
    assert asked == 'Which?\nA. x\nB. y\nReply as {"answer": ...}'


@pytest.mark.parametrize(("template", "named"), [("{qestion}", "qestion"), ("{options}", "must")])
def test_a_bad_template_is_refused(template, named):
    with pytest.raises(TriCDError, match=named):
        check_template(template)
