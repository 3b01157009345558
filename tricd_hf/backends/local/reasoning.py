"""Models that reason before they answer, so that a reply's first word is no answer."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from tricd_hf.errors import TriCDError
from tricd_hf.text.reasoning import OPENINGS, closing_tag

TAG_TOKENS = 16  # enough for an opening and the space around it, even at one token a byte
LABEL_SHARE, SURE = 0.05, 0.5


class ReasonsFirstError(TriCDError):
    def __init__(self) -> None:
        super().__init__(
            "This model reasons before it answers, so its first token is no answer. Use --generate "
            "in `tricd eval` with a large --max-new-tokens, ask without options, or use a "
            "checkpoint that does not reason."
        )


def opening_at_end(text: str) -> str:
    """The tag with which a prompt leaves the reply inside reasoning; empty if there is none."""
    return next((tag for tag in OPENINGS if text.rstrip().endswith(tag)), "")


def opened_by(tokenizer: Any, prompt: Tensor) -> str:
    """As `opening_at_end`, for one prompt's token ids."""
    return opening_at_end(tokenizer.decode(prompt[-TAG_TOKENS:].tolist()))


def decode(tokenizer: Any, reply: Sequence[int]) -> str:
    """A reply without special tokens, but for the tags of reasoning, which some tokenizers hide."""
    tags = {*OPENINGS, *map(closing_tag, OPENINGS)}
    added = tokenizer.added_tokens_decoder
    hidden = {token for token, each in added.items() if each.special and each.content not in tags}
    return tokenizer.decode([token for token in reply if token not in hidden])


def check_labels(
    tokenizer: Any, logits: Tensor, labels: Sequence[int], after: Callable[[list[int]], Tensor]
) -> None:
    """Refuse a model that is sure to open reasoning where a label is due.

    Unlikely labels alone prove nothing: random weights have them, and so has a model that would
    write "The answer is" first.

    Args:
        logits: The whole vocabulary's, at the label's place.
        labels: The labels' tokens.
        after: Gives the logits after further tokens, since a tag may take several.
    """
    shares = logits.float().softmax(-1)
    if shares[list(labels)].sum() >= LABEL_SHARE:
        return
    generated: list[int] = []
    while shares.max() > SURE and len(generated) < TAG_TOKENS:
        generated.append(int(shares.argmax()))
        text = tokenizer.decode(generated).lstrip()
        if text.startswith(OPENINGS):
            raise ReasonsFirstError
        if not any(tag.startswith(text) for tag in OPENINGS):
            return
        shares = after(generated).float().softmax(-1)
