"""What an open question takes for granted, and what to look for in a video to answer one."""

import re
from collections.abc import Sequence

from tricd_hf.text.forms import POLITE, form_of
from tricd_hf.text.grammar import Token, Tokens, tokens_of
from tricd_hf.text.language import is_english
from tricd_hf.text.mentions import Mention
from tricd_hf.text.options import special_options
from tricd_hf.text.sentences import claim_words, sentences
from tricd_hf.text.spacing import Spaced, Span
from tricd_hf.text.things import GIVEN, find_things
from tricd_hf.text.words import as_words

_LEAD = re.compile(rf"(?i){POLITE}(?:(?:tell me|(?:do you )?know|i wonder|explain|say),? )?")
_WHEN = re.compile(
    r"(?i)(?:when|(?:at )?(?:what|which) (?:time|point|moment|second|timestamp))"
    r"(?: exactly| in th(?:e|is) (?:video|clip))* (?=\w)"
)
_INSTRUCTION = re.compile(r"(?i)(?:please )?(?:answer|reply|respond|be brief|select|choose|pick)\b")
_OF_VIDEO = re.compile(r"(?i)\b(?:(?:in|of|during) )?th(?:e|is) (?:video|clip)\b")
_BETWEEN_EVENTS = ("before", "after", "then", "followed", "afterwards", "earlier", "later")
_CHINESE_SOUND = re.compile("声音|音乐|说了|说的|歌词|旁白|听到|口音")


def premises(question: str) -> list[Mention]:
    """The things that an open English question takes for granted, each once.

    What it asks for ("Which animal"), supposes, denies or offers as a choice is no premise, and
    neither is anything in an instruction to write or describe.
    """
    spans = _asking(question)
    sentences_ = [tokens_of(question, span) for span in spans]
    is_task = any(tokens.at(0).among("writing") for tokens in sentences_)
    if is_task or form_of(question).labels or as_words(None).is_request(question):
        return []
    found: dict[str, Mention] = {}
    for (start, end), tokens in zip(spans, sentences_, strict=True):
        if any(token.among("supposing") for token in tokens):
            break
        asks = any(token.among("question_word") for token in tokens)
        if not asks or any(token.among("denial") for token in tokens):
            continue
        ends = {token.end: at for at, token in enumerate(tokens)}
        for thing in find_things(question[start:end], concrete=GIVEN):
            if (at := ends.get(start + thing.end)) is not None and _is_given(tokens, at):
                placed = Mention(thing.text, start + thing.start, start + thing.end, thing.thing)
                found.setdefault(thing.thing, placed)
    return list(found.values()) if found and is_english(question) else []


def about_sound(text: str) -> bool:
    """Whether a question or a sentence is about speech, music or other sound."""
    tokens = tokens_of(text)
    words = {token.word for token in tokens}
    # That someone talks can be seen, but not what about. A sign that "says" something is read.
    has_topic = not words.isdisjoint(("about", "language")) or tokens.at(0).word == "what"
    is_read = any(token.among("written") or token.word in ("sign", "screen") for token in tokens)
    heard = [
        token for token in tokens if token.among("sound") or (has_topic and token.among("speaking"))
    ]
    heard = [
        token
        for token in heard
        if not (is_read and token.word.startswith(("sa", "mention", "lyric")))
    ]
    return bool(heard or _CHINESE_SOUND.search(text))


def asks_when(question: str) -> str | None:
    """For "When does the girl aim the bow?", the event as "Does the girl aim the bow?"."""
    spans = _asking(question)
    sentence = Spaced(question, spans[0]).text.rstrip("?.! ") if len(spans) == 1 else ""
    if not (opening := _WHEN.match(sentence)):
        return None
    event = sentence[opening.end() :]
    tokens = tokens_of(event)
    # "When was this filmed?" asks for a date, and "When he sits, what..." for something else.
    if not claim_words(event, (0, len(event))) or any(token.word == "," for token in tokens):
        return None
    if tokens[0].tag == "AUX":
        is_date = tokens.at(1).word in ("it", "this") or tokens[-1].word in (
            "born",
            "made",
            "built",
        )
        return None if is_date else f"{event[0].upper()}{event[1:]}?"
    return f"Is it true that {event}?"


def search_queries(text: str, options: Sequence[str] = ()) -> list[str]:
    """Short phrases for an image-text encoder: one for each event and each ordinary option.

    There are none for a question on the whole video, or for a request to describe it.
    """
    form = form_of(text)
    if form.options:
        options = options or [text[slice(*span)] for span in form.options]
        text = text[: form.options[0][0]].rstrip()[:-2].rstrip("(")
    if as_words(None).is_request(text):
        return []
    special = special_options(options)
    answers = [each for at, each in enumerate(options) if at not in special]
    answers = [each for each in answers if each.lower().strip(" .") not in ("yes", "no")]
    spans = [form.sentence] if form.sentence else _asking(text)
    if not is_english(text):
        queries = [*(text[start:end] for start, end in spans), *answers]
    else:
        queries = [query for span in spans for query in _events(text, span)]
        if not queries and any(token.among("whole_video") for token in tokens_of(text)):
            return []
        queries += [query for each in answers for query in _events(each, (0, len(each)))]
    return list(dict.fromkeys(" ".join(query.lower().split()) for query in queries))


def _asking(text: str) -> list[Span]:
    """The sentences without their polite openings, less those that say how to answer."""
    found = []
    for span in sentences(text):
        spaced = Spaced(text, span)
        lead = _LEAD.match(spaced.text)
        if lead and not _INSTRUCTION.match(spaced.text) and lead.end() < len(spaced.text):
            found.append(spaced.original(lead.end(), len(spaced.text)))
    return found


def _is_given(tokens: Tokens, at: int) -> bool:
    """Whether the question takes the noun at `at` for granted."""
    start = at
    while at - start < 5 and tokens.at(start - 1).tag in ("NOUN", "ADJ", "PART"):
        start -= 1
    before = tokens.at(start - 1)
    # "What animal" asks for one, but "what colour shirt" knows of the shirt.
    is_asked_for = before.word in ("what", "which") and not tokens[start].among("attribute")
    is_choice = "or" in (tokens.at(at + 1).word, before.word, tokens.at(start - 2).word)
    is_general = before.among("article") and tokens.at(start - 2).word in (
        "is",
        "'s",
        "does",
        "like",
        "as",
    )
    return not (
        is_asked_for
        or is_choice
        or is_general
        or tokens[at].among("body_part", "frame", "footage", "region", "written")
    )


def _events(text: str, span: Span) -> list[str]:
    """The parts of a sentence around "before" or "then", without the words that only ask."""
    sentence = _OF_VIDEO.sub(" ", Spaced(text, span).text)
    tokens, claims = (
        tokens_of(sentence),
        {start for start, _ in claim_words(sentence, (0, len(sentence)))},
    )
    parts: list[list[Token]] = [[]]
    for token in tokens:
        is_joint = token.word == "," and tokens[0].word in _BETWEEN_EVENTS
        asks = token.among("question_word", "attribute") or token.word in ("many", "there", "you")
        if token.word in _BETWEEN_EVENTS or is_joint:
            parts.append([])
        elif not (asks or token.tag in ("AUX", "PUNCT")) and (parts[-1] or token.tag != "PREP"):
            parts[-1].append(token)
    phrases = []
    for part in parts:
        while part and (part[-1].tag in ("CONJ", "DET", "SUB") or part[-1].among("no_claim")):
            part.pop()
        if any(token.start in claims and not token.among("whole_video") for token in part):
            phrases.append(" ".join(token.word for token in part).replace(" '", "'"))
    return phrases
