"""Options that speak of the other options, such as "None of the above"."""

import re
from collections.abc import Sequence

from tricd_hf.data.dataset_card.release import is_adversarial

_ENGLISH = re.compile(
    r"(all|none|both|neither)"
    r"( of)?( the| these)?( (above|below|others?|these|options|choices|answers|statements))*"
    r"( (is|are) (correct|right|true|incorrect|wrong|false))?\.?",
    re.IGNORECASE,
)


def adversarial_option(options: Sequence[str]) -> int | None:
    """The position of the first such option, in Chinese or English."""
    for position, option in enumerate(options):
        # A bare "None" or "Both" answers the question, and is not about the options.
        if is_adversarial(option) or (" " in option and _ENGLISH.fullmatch(option)):
            return position
    return None
