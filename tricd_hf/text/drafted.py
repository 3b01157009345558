"""The wordings by which a question is checked that a model has drafted for a benchmark."""

import re

from tricd_hf.text.language import words

_AUXILIARIES = {"is", "are", "was", "were", "do", "does", "did", "has", "have", "can", "will"}
_FILLERS = _AUXILIARIES | {"a", "an", "the", "it", "they", "of", "s", "video", "there"}
# The model under test sees neither the prompt nor the caption.
PROMPT_TALK = re.compile(
    r"\b(caption|yes/no|yes or no|json|(short|one|the) (question|sentence)|few words"
    r"|(right|wrong|correct) answer|one thing|relative to another)\b",
    re.IGNORECASE,
)
TELLING = re.compile(r"\bthe answer\b|\banswer:|答案", re.IGNORECASE)
NEGATION = re.compile(r"\b(not|never|no)\b|n['’]t\b", re.IGNORECASE)
SIGNS_OF_TYPE = {
    "camera": r"camera|shot|zoom|\bpan|tilt|view|lens|close-up|fram(e|ing)|focus",
    "temporal": r"before|after|first|last|then|while|when|until|during|start|begin|\bend|order"
    r"|long|next|throughout|earl|late|final|initial|time|follow|preced|prior",
}


def content(text: str) -> list[str]:
    """The words that tell one question or option from another."""
    return [word for word in words(text) if word not in _FILLERS]


def opens_as_yes_no(question: str) -> bool:
    # After a lead-in such as "At the start, ...", any clause may be the one that asks.
    is_polar = any(_AUXILIARIES & set(words(clause)[:1]) for clause in question.split(","))
    return is_polar and "or" not in words(question)
