"""Checking a text, sentence by sentence, against the frames that each is about."""

import math
from itertools import groupby

from tricd_hf.decoding.checked_text import ENGLISH_ONLY, CheckedText, Claim
from tricd_hf.decoding.deciding import run
from tricd_hf.driver.footage import Footage, Frames
from tricd_hf.driver.model import Model
from tricd_hf.errors import TriCDError
from tricd_hf.methods.claims import MOST_WORDS, Finding, findings
from tricd_hf.methods.inquiry import Inquiry
from tricd_hf.methods.prompt import Prompt, closed_prompt
from tricd_hf.text.language import is_english
from tricd_hf.text.phrases import sentence_question
from tricd_hf.text.questions import about_sound, search_queries
from tricd_hf.text.sentences import claim_words, is_heard, sentences
from tricd_hf.text.spacing import Spaced, Span
from tricd_hf.text.vocabulary import Vocabulary, VocabularySource, load_vocabulary
from tricd_hf.text.words import as_words

MOST_CHARACTERS = 10_000
NO_SOUND = "What the text says of speech, music or other sound was not checked."
TOO_LONG = f"In a sentence of over {MOST_WORDS} claims, colours and actions were not checked."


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
    spans = sentences(text) if english else []
    claims: list[Claim] = []
    times: set[float] = set()
    notes: dict[str, None] = {}

    def frames_of(span: Span) -> Frames:
        return seen or footage.frames(search_queries(text[slice(*span)]), may_search=True)

    # Each sentence of a long video has frames of its own, which are held only while it is checked.
    for frames, own in (
        groupby(spans, frames_of) if spans else [(seen or footage.frames(), iter(()))]
    ):
        times |= {round(time, 3) for time in frames.video.timestamps}
        notes |= dict.fromkeys(frames.notes)
        with model.open(frames.video, footage.settings) as backend:
            results = run(backend, [(Prompt(""), _of_sentence(text, span, known)) for span in own])
        time = round(frames.moments[0], 3) if frames.moments else None
        for (start, end), kind, log_odds in (each for found, _ in results for each in found):
            support = (1 + math.tanh(log_odds / 2)) / 2
            flagged = bool(support < threshold)
            claims.append(Claim(text[start:end], start, end, support, flagged, kind, time))
    words = [claim_words(text, span) for span in spans]
    if spans and (about_sound(text) or any(is_heard(text[a:b]) for own in words for a, b in own)):
        notes[NO_SOUND] = None
    if any(len(own) > MOST_WORDS for own in words):
        notes[TOO_LONG] = None
    shown = tuple(sorted(times))
    return CheckedText(
        text, tuple(claims), len(shown), float(threshold), english, shown, tuple(notes)
    )


def _of_sentence(text: str, span: Span, known: Vocabulary) -> Inquiry[list[Finding]]:
    """The findings on one sentence, at their places in `text`."""
    spaced = Spaced(text, span)
    question, (start, end) = sentence_question(spaced.text)
    prompt = closed_prompt(question)
    facts = as_words(None).in_auto().facts(prompt.stem, (start, end))
    found = yield from findings(prompt, (start, end), facts, known)
    return [f._replace(span=spaced.original(f.span[0] - start, f.span[1] - start)) for f in found]
