"""Checking a text, sentence by sentence, against the frames that each is about."""

import math
from collections import defaultdict

from tricd_hf.decoding.checked_text import ENGLISH_ONLY, CheckedText, Claim
from tricd_hf.decoding.deciding import run
from tricd_hf.driver.footage import Footage, Frames
from tricd_hf.driver.model import Model
from tricd_hf.errors import TriCDError
from tricd_hf.methods.base import check_range
from tricd_hf.methods.claims import findings
from tricd_hf.methods.prompt import Prompt
from tricd_hf.text.language import is_english
from tricd_hf.text.questions import about_sound, search_queries
from tricd_hf.text.sentences import sentences
from tricd_hf.text.vocabulary import VocabularySource, load_vocabulary

MOST_CHARACTERS = 10_000
NO_SOUND = "What the text says of speech, music or other sound was not checked."


def validate_text(text: str) -> None:
    """Refuse what cannot be checked. Call it before the video is read or the model is loaded."""
    if not isinstance(text, str):
        raise TriCDError(f"The text to check must be a string, not {type(text).__name__}.")
    if not text.strip():
        raise TriCDError("The text is empty. Give a description to check.")
    if len(text) > MOST_CHARACTERS:
        raise TriCDError(
            f"The text has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Check it in parts."
        )
    if text.encode(errors="replace").decode() != text:
        raise TriCDError("The text is not UTF-8. Convert it to UTF-8.")
    if not is_english(text):
        raise TriCDError(f"{ENGLISH_ONLY} Translate it first.")


def validate_threshold(threshold: float) -> None:
    check_range("threshold", threshold, 1)


def check_text(
    model: Model,
    footage: Footage,
    text: str,
    threshold: float,
    vocabulary: VocabularySource = None,
    seen: Frames | None = None,
) -> CheckedText:
    """It refuses no text, since a model's own may be empty or in another language.

    Args:
        seen: The frames that the text was written from. Without them a long video is searched.
    """
    known, english = load_vocabulary(vocabulary), is_english(text)
    by_frames = defaultdict(list)
    for start, end in sentences(text) if english else ():
        frames = seen or footage.frames(search_queries(text[start:end]), may_search=True)
        by_frames[frames].append((start, text[start:end]))
    claims = []
    for frames, own in by_frames.items():
        with model.open(frames.video, footage.settings) as backend:
            results = run(backend, [(Prompt(""), findings(sentence, known)) for _, sentence in own])
        time = round(frames.moments[0], 3) if frames.moments else None
        for (offset, _), (found, _) in zip(own, results, strict=True):
            for (start, end), kind, log_odds in found:
                start, end, support = offset + start, offset + end, _sigmoid(log_odds)
                flagged = bool(support < threshold)
                claims.append(Claim(text[start:end], start, end, support, flagged, kind, time))
    shown = list(by_frames) or [seen or footage.frames()]
    times = sorted({round(time, 3) for frames in shown for time in frames.video.timestamps})
    notes = {note: None for frames in shown for note in frames.notes}
    notes |= {NO_SOUND: None} if english and about_sound(text) else {}
    in_order = tuple(sorted(claims, key=lambda claim: claim.start))
    return CheckedText(
        text, in_order, len(times), float(threshold), english, tuple(times), tuple(notes)
    )


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
