"""The sentences that we write ourselves: to a model, or to a user in a model's place."""

import re
from collections.abc import Sequence

from tricd_hf.text.spacing import Span
from tricd_hf.text.things import with_article

# The labels are Latin in Chinese too, since each must be one token in any model's vocabulary.
INSTRUCTIONS = {
    "yes_no": ("Answer Yes or No.", "请只回答 Yes 或 No。"),
    "choice": ("Reply with the letter only.", "请只回答正确选项的字母。"),
    "number": ("Answer with a number only.", "请只回答一个数字。"),
    "text": ("Answer with a word or a short phrase.", "请用一个词或短语回答。"),
}
# Small and plausible things show a model's leaning. It denies a giraffe whichever way it leans.
UNRELATED = ("toothbrush", "umbrella", "candle")
_HAN, _LATIN_WORD = re.compile(r"[\u4e00-\u9fff]"), re.compile(r"[A-Za-z]+")


def instruction(kind: str, question: str) -> str:
    """How to answer a question of this kind, in the question's language."""
    is_chinese = len(_HAN.findall(question)) > len(_LATIN_WORD.findall(question))
    return INSTRUCTIONS[kind][is_chinese]


def without_instruction(text: str) -> str:
    """The text less a closing `instruction`, which a template would add again."""
    known = "|".join(re.escape(each[:-1]) for both in INSTRUCTIONS.values() for each in both)
    return re.sub(f"(?i)(?:{known})[.。]?$", "", text.strip()).strip()


def option_question(question: str, option: str) -> str:
    """A yes/no question on one option of a multiple-choice question."""
    return f'{question} Is the answer "{option}"?'


def sentence_question(sentence: str) -> tuple[str, Span]:
    """A yes/no question on a caption's sentence, and where the sentence stands in it."""
    opening, claim = "Does the video show that ", sentence.rstrip(".!?")
    if claim[:1].isascii() and not claim[1:2].isupper():  # A name in capitals keeps its first.
        claim = claim[:1].lower() + claim[1:]
    return f"{opening}{claim}?", (len(opening), len(opening) + len(claim))


def denial(things: Sequence[str] = ()) -> str:
    """The reply to a question on things, or else on an event, that the video lacks."""
    return f"I don't see {' or '.join(map(with_article, things)) or 'that'} in this video."


def at_time(clock: str) -> str:
    return f"At about {clock}."
