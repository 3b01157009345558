"""What the Video-ToC protocol shows a model: the prompt, how many frames, and how large."""

import math

from tricd_hf.data.question import Question

PROTOCOL = "video-toc"
PAPER_SIX = ("vsibench", "videommmu", "mmvu", "mvbench", "tempcompass", "videomme")
SUITE = (*PAPER_SIX, "videohallucer")

PATCH = 28
FRAMES_PER_SECOND = 2
MIN_FRAMES = 16
FRAME_CAP = 32
"""The default of the authors' script. The paper reports 16, 32 and 64."""
MIN_PIXELS = 128 * PATCH * PATCH
MAX_PIXELS = 256 * PATCH * PATCH
MAX_NEW_TOKENS = 1024

YES_NO = {"A": "yes", "B": "no"}
"""The protocol asks only for letters and numbers, so a yes/no question becomes a choice."""

_INSTRUCTION = (
    "Reason before you answer. Start from the whole video and close in, one step at a time, on "
    "the clips that matter most for this question. Write those steps between <locate> and "
    "</locate>. Then write {form} between <answer> and </answer>."
)
_LETTER = "only the letter of the right option"
_FORMS = {
    "choice": _LETTER,
    "yes_no": _LETTER,
    "number": "only a number, in digits and without a unit,",
    "text": "only your final answer, in as few words as you can,",
}


def prompt(question: Question) -> str:
    """The text that follows the video in the single user turn."""
    options = YES_NO.items() if question.kind == "yes_no" else None
    lettered = options or zip(question.labels, question.options, strict=True)
    lines = [question.question, *(f"{letter}. {text}".rstrip() for letter, text in lettered)]
    return "\n".join([*lines, _INSTRUCTION.format(form=_FORMS[question.kind])])


def tagged_answer(reply: str) -> str | None:
    """The text in the first pair of answer tags; None if there is no pair, or it is empty."""
    inside, closed, _ = reply.partition("<answer>")[2].partition("</answer>")
    return (inside.strip() or None) if closed else None


def frame_count(seconds: float, available: int, cap: int = FRAME_CAP) -> int:
    """Two a second, at least 16, at most `cap` and `available`, rounded down to even."""
    count = min(max(seconds * FRAMES_PER_SECOND, MIN_FRAMES), cap, available)
    return max(1, int(count) // 2 * 2)


def frame_size(height: int, width: int, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Sides in multiples of 28, near the frame's shape, with an area within the limits."""
    pixels = height * width
    floor = min(MIN_PIXELS, max_pixels)
    rows, columns = (max(1, round(side / PATCH)) for side in (height, width))
    if rows * columns * PATCH**2 < floor:
        scale = math.sqrt(floor / pixels)
        rows, columns = (math.ceil(side * scale / PATCH) for side in (height, width))
    # Growing rounds up, which would pass a limit that is at or near the floor.
    if rows * columns * PATCH**2 > max_pixels:
        scale = math.sqrt(pixels / max_pixels)
        rows, columns = (max(1, math.floor(side / scale / PATCH)) for side in (height, width))
        # A side that was held at one patch must not push the area over the limit.
        rows, columns = (min(side, max(1, max_pixels // PATCH**2)) for side in (rows, columns))
    return rows * PATCH, columns * PATCH
