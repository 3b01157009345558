"""What a model writes around its reply: blocks of reasoning, and markers of its own."""

import re

# The tags with which models, or their chat templates, start to reason.
OPENINGS = ("<think>", "<thinking>", "<thought>", "<reason>", "<reasoning>", "◁think▷", "[THINK]")
# A prompt asks for these two, so they never open a reply unbidden.
_PROMPTED = ("<analysis>", "<locate>")
# Special tokens such as GLM's <|begin_of_box|>, and the tags around a final answer.
_MARKER = re.compile(
    r"<\|\w+\|>|</?(?:(?:final_)?answer|s|eos|end_of_turn|end_of_utterance)>", re.IGNORECASE
)


def closing_tag(opening: str) -> str:
    """The tag that ends the reasoning which `opening` starts: `</think>` for `<think>`."""
    return f"{opening[:1]}/{opening[1:]}"


_TAGS = [tag for opening in OPENINGS + _PROMPTED for tag in (opening, closing_tag(opening))]
_TAG = re.compile(f"({'|'.join(map(re.escape, _TAGS))})", re.IGNORECASE)


def split_reasoning(reply: str, keep_markers: bool = False) -> tuple[str, str]:
    """Return a reply's reasoning and its text, each without tags or the space around it.

    A block of reasoning may lack its opening tag, which was in the prompt. It may also lack its
    closing tag, if the reply was cut off, and then no text follows it.

    Args:
        reply: What the model wrote.
        keep_markers: Leave in the text what marks the final answer, such as GLM's box tokens.

    >>> split_reasoning("A cat? No.</think> <|begin_of_box|>A dog.<|end_of_box|>")
    ('A cat? No.', 'A dog.')
    """
    pieces = _TAG.split(reply)
    reasoning: list[str] = []
    current = text = pieces[:1]
    for tag, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        is_closing, is_prompted = tag[1] == "/", tag.replace("/", "").lower() in _PROMPTED
        if is_closing and current is text and not is_prompted:
            reasoning += text
            text.clear()
        current = text if is_closing else reasoning
        # Models forget to close a block that the prompt asked for, and go on to the answer.
        if is_prompted and not is_closing and (start := piece.find("<answer>")) >= 0:
            reasoning.append(piece[:start])
            current, piece = text, piece[start:]
        current.append(piece)
    kept = _joined(text)
    return _joined(reasoning), kept if keep_markers else _MARKER.sub("", kept).strip()


def _joined(pieces: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, pieces)))
