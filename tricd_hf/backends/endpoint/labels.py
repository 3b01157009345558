"""From a server's top log-probabilities of one token to a logit for each label."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tricd_hf.backends.endpoint.failures import RequestError

CUT_OFF = -9999.0  # how the API spells a probability of 0; some servers write null
SMALLEST_SHARE = 1e-7  # Servers compute in float32, so a smaller remainder is only rounding.
# A model means to open with something else if the labels together are less likely than
# LABEL_SHARE, while its few likeliest tokens hold more than SURE. Random weights favour no token.
LABEL_SHARE, SURE, FEW = 0.05, 0.5, 5


class NoLabelError(RequestError):
    """The model would start its reply with none of the labels."""


def label_logits(top: Sequence[Mapping[str, Any]], labels: Sequence[str]) -> list[float]:
    """Each label counts with its likeliest spelling.

    A label that is not listed gets the most that it can have: no more than the last token that
    is listed, and no more than all those leave over.
    """
    listed = [(entry["token"], entry["logprob"]) for entry in top]
    listed = [(token, value) for token, value in listed if value is not None and value > CUT_OFF]
    listed.sort(key=lambda entry: entry[1], reverse=True)
    values = [value for _, value in listed]
    found: dict[str, float] = {}
    share = 0.0
    for token, value in listed:
        start = token.strip().lower()
        starting = [label for label in labels if start and label.lower().startswith(start)]
        if len(starting) == 1:
            found.setdefault(starting[0], value)
            share += math.exp(value)
    if not found or (share < LABEL_SHARE and sum(map(math.exp, values[:FEW])) > SURE):
        token, value = listed[0] if listed else ("", -math.inf)
        raise NoLabelError(
            f"The model would open its reply with {token!r} ({math.exp(value):.1%}), and hardly "
            f"with one of {', '.join(labels)} ({share:.1%}), so their odds say nothing. Use a "
            "model that answers in a word and can stop reasoning, or use --method plain."
        )
    left_over = max(1 - sum(map(math.exp, values)), SMALLEST_SHARE)
    most = min(*values, math.log(left_over))
    return [found.get(label, most) for label in labels]
