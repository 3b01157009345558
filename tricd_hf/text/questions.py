"""What an open question takes for granted, and what to look for in a video to answer one."""

import re
from collections.abc import Sequence
from itertools import takewhile

from tricd_hf.text.forms import POLITE, before_options, form_of
from tricd_hf.text.grammar import LISTS, Sentence, Token, tokens_of
from tricd_hf.text.language import is_english
from tricd_hf.text.mentions import Mention
from tricd_hf.text.options import special_options
from tricd_hf.text.sentences import claim_words, only_named, sentences
from tricd_hf.text.spacing import Spaced, Span, with_replaced
from tricd_hf.text.things import GIVEN, find_things
from tricd_hf.text.words import as_words

MOST_PREMISES = 8
_LEAD = re.compile(
    rf"(?i){POLITE}(?:(?:tell me|show me|(?:do you )?know|i wonder|explain|say),? )?"
)
_WHEN = re.compile(
    r"(?i)^(?:when|(?:at )?what time(?:stamp)?|at (?:what|which) (?:time|point|moment|second)"
    r"|where(?= in th(?:e|is) (?:video|clip))|find the (?:moment|time|point) whe(?:n|re))"
    r"(?: exactly| in th(?:e|is) (?:video|clip))* (?=\w)"
)
# "When was this filmed?" and "What time does the clock show?" ask for no moment of the video.
_NO_EVENT = re.compile(
    r"(?i)^(?:(?:is|was) (?:it(?! \w+ing)|this|shown|on)|should|would|could)\b"
    r"|\b(?:born|made|built|taken|filmed|recorded|uploaded|show|say|display)$"
)
_INSTRUCTION = re.compile(r"(?i)(?:please )?(?:answer|reply|respond|be brief|select|choose|pick)\b")
_HOW = re.compile(r"(?i)(?:please )?(?:answer|reply|respond)\b")
_OF_VIDEO = re.compile(r"(?i)\b(?:(?:in|of|during) )?th(?:e|is) (?:video|clip)\b")
_NO_PREMISE = ("body_part", "frame", "footage", "maker", "region", "written", "attribute", "sound")
_CHINESE_SOUND = re.compile("声音|音乐|说了|说的|歌词|旁白|听到|口音")


def premises(question: str) -> list[Mention]:
    """The things that an open English question takes for granted, each once.

    What it asks for ("Which animal"), supposes, denies or offers as a choice is no premise, and
    neither is anything in an instruction to write or describe.
    """
    # A denial would be the whole reply, so it must not take the place of a second answer.
    if _is_task(question) or form_of(question).labels or question.count("?") > 1:
        return []
    found: dict[str, Mention] = {}
    for start, end in _asking(question):
        tokens = tokens_of(question, (start, end))
        if tokens.has("supposing"):
            break
        if not tokens.has("question_word", "attribute") or tokens.has("denial", "unseen"):
            continue
        # What is only spoken of need not be seen.
        if about_sound(question[start:end]):
            tokens = Sentence(takewhile(lambda token: token.word != "about", tokens))
        named = only_named(tokens)
        ends = {token.end: at for at, token in enumerate(tokens) if token.start not in named}
        for thing in find_things(question[start:end], concrete=GIVEN):
            if (at := ends.get(start + thing.end)) is not None and _is_given(tokens, at):
                placed = Mention(thing.text, start + thing.start, start + thing.end, thing.thing)
                found.setdefault(thing.thing, placed)
    return list(found.values())[:MOST_PREMISES] if found and is_english(question) else []


def about_sound(text: str) -> bool:
    """Whether a question or a sentence is about speech, music or other sound."""
    tokens = tokens_of(text)
    words = {token.word for token in tokens}
    # That someone talks can be seen, but not what about. What a sign "says" is read.
    has_topic = tokens.has("speaking") and words & {"about", "language"}
    asks_topic = tokens.at(0).word == "what" and Sentence(tokens[-2:]).has("speaking")
    is_said = tokens.has("saying") and not (tokens.has("written") or words & {"sign", "screen"})
    is_sound = tokens.has("sound") or _CHINESE_SOUND.search(text)
    return bool(has_topic or asks_topic or is_said or is_sound)


def claims_all_it_names(text: str) -> bool:
    """False if a yes leaves open whether a thing is seen: "Does the cloud look like a rabbit?"."""
    tokens = tokens_of(text)
    is_unseen = any(t.among("unseen", "supposing") and t.word not in ("i", "we") for t in tokens)
    return not (is_unseen or only_named(tokens) or about_sound(text))


def without_how_to_answer(text: str) -> str:
    """The text less its sentences such as "Answer with the option's letter.", if any is left."""
    told = [(a, b) for a, b in sentences(text) if _HOW.match(text, a) and text[b - 1] != "?"]
    return with_replaced(text, dict.fromkeys(told, "")).strip() or text


def asks_when(question: str) -> str | None:
    """For "When does the girl aim the bow?", the event as "Does the girl aim the bow?"."""
    spans = _asking(question)
    sentence = Spaced(question, spans[0]).text.rstrip("?.! ") if len(spans) == 1 else ""
    if not (opening := _WHEN.match(sentence)):
        return None
    event = sentence[opening.end() :]
    tokens = tokens_of(event)
    has_event = claim_words(event) and all(t.word != "," for t in tokens)
    # "When the man enters what does he hold?" and "What time of day is it?" ask something else.
    asks_more = any(t.among("question_word") and t.word not in ("who", "which") for t in tokens)
    if not has_event or asks_more or tokens[0].tag == "PREP" or _NO_EVENT.search(event):
        return None
    asked = event if tokens[0].tag == "AUX" else f"is it true that {event}"
    return f"{asked[0].upper()}{asked[1:]}?"


def search_queries(text: str, options: Sequence[str] = ()) -> list[str]:
    """Short phrases for an image-text encoder: one for each event and each ordinary option.

    There are none for a question on the whole video, or for a request to describe it.
    """
    form = form_of(text)
    if form.options:
        options = options or [text[slice(*span)] for span in form.options]
        text = before_options(text, form)
    if _is_task(text):
        return []
    special = special_options(options)
    answers = [each for at, each in enumerate(options) if at not in special]
    answers = [each for each in answers if each.lower().strip(" .") not in ("yes", "no")]
    spans = [form.sentence] if form.sentence else _asking(text)
    if not is_english(text):
        queries = [*(text[start:end] for start, end in spans), *answers]
    else:
        queries = [query for span in spans for query in _events(text, span)]
        if not queries and tokens_of(text).has("whole_video"):
            return []
        queries += [query for each in answers for query in _events(each)]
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


def _is_task(text: str) -> bool:
    """Whether the text asks to write or describe something."""
    verbs = (text[start:end].split()[0].lower() for start, end in _asking(text))
    return not LISTS["writing"].isdisjoint(verbs) or as_words(None).is_request(text)


def _is_given(tokens: Sentence, at: int) -> bool:
    """Whether the question takes the noun at `at` for granted."""
    start = at
    while at - start < 5 and tokens.at(start - 1).tag in ("NOUN", "ADJ", "PART"):
        start -= 1
    before = tokens.at(start - 1)
    # "What animal" asks for one, but "what colour shirt" knows of the shirt.
    is_asked_for = before.word in ("what", "which") and not tokens[start].among("attribute")
    is_choice = "or" in (tokens.at(at + 1).word, before.word, tokens.at(start - 2).word)
    is_general = before.among("article") and tokens.at(start - 2).word in ("is", "'s", "like", "as")
    # "How many dogs" may be none, and "Why do cats purr?" is about no cat in particular.
    is_general |= "many" in (before.word, tokens[start].word) or (start, before.word) == (2, "do")
    is_no_thing = tokens[at].among(*_NO_PREMISE, "whole_video")
    return not (is_no_thing or is_asked_for or is_choice or is_general)


def _events(text: str, span: Span | None = None) -> list[str]:
    """The parts of a sentence around "before" or "then", without the words that only ask."""
    sentence = _OF_VIDEO.sub(" ", _WHEN.sub("", Spaced(text, span).text))
    tokens = tokens_of(sentence)
    claims = {start for start, _ in claim_words(sentence)}
    parts: list[list[Token]] = [[]]
    for token in tokens:
        is_joint = token.word == "," and tokens[0].word in LISTS["between_events"]
        asks = token.among("question_word", "attribute") or token.word in ("many", "there", "you")
        if token.word in LISTS["between_events"] or is_joint:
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
