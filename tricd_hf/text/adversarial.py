"""Options that speak of the other options, such as "None of the above"."""

import re
from collections.abc import Sequence

from tricd_hf.data.dataset_card.release import is_adversarial
from tricd_hf.data.question import Question

# Language -> the two options that this package writes.
WORDINGS = {
    "en": ("All others are correct", "None of the others is correct"),
    "zh": ("其余选项都正确", "其余选项都错误"),
    "ja": ("他の選択肢はすべて正しい", "他の選択肢はどれも正しくない"),
    "ko": ("나머지 보기가 모두 맞다", "나머지 보기가 모두 틀리다"),
    "ru": ("Все остальные верны", "Все остальные неверны"),
    "de": ("Alle anderen sind richtig", "Keine der anderen ist richtig"),
    "fr": ("Toutes les autres sont vraies", "Aucune des autres n'est vraie"),
    "es": ("Todas las demás son correctas", "Ninguna de las demás es correcta"),
}
ADDED_OPTION = "added_option"
"""The column that holds the option which was put into a question, perhaps in a user's words."""

_WRITTEN = {text.lower() for pair in WORDINGS.values() for text in pair}
_ENGLISH = re.compile(
    r"(all|none|both|neither)"
    r"( of)?( the| these)?( (above|below|others?|these|options|choices|answers|statements))*"
    r"( (is|are) (correct|right|true|incorrect|wrong|false))?\.?",
    re.IGNORECASE,
)


def adversarial_option(options: Sequence[str]) -> int | None:
    """Where the first such option is: one of `WORDINGS`, or a usual English or Chinese one."""
    for position, option in enumerate(options):
        # A bare "None" or "Both" answers the question, and is not about the options.
        is_english = " " in option and _ENGLISH.fullmatch(option)
        if is_english or is_adversarial(option) or option.lower().rstrip(".。") in _WRITTEN:
            return position
    return None


def adversarial_letter(question: Question) -> str | None:
    """The letter of the option that was added to the question, or else of one that reads so."""
    added, options = question.extra.get(ADDED_OPTION), question.options
    position = options.index(added) if added in options else adversarial_option(options)
    return None if position is None else question.labels[position]
