"""The concrete things that an English text claims to see, and how to ask whether they are there."""

import re
from collections.abc import Iterator

from tricd_hf.text.grammar import NOMINAL, concreteness, singular, tokens_of
from tricd_hf.text.mentions import Mention, find_mentions, find_names, is_claimed, is_plural
from tricd_hf.text.spacing import Spaced, Span
from tricd_hf.text.vocabulary import Vocabulary, VocabularySource, folded, load_vocabulary

CONCRETE = 4.5  # on the ratings' scale of 1 to 5
GIVEN = 4.0  # A noun that a question names is more surely a thing: "the queen", "the mascot".
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni(?![nmd])|u[bkrst][aeiou]|eu|ewe|one\b)[aeiou]|hour|hones|hono|heir|x-)"
    r"|8|1[18]\b|[FHLMNRSX][A-Z]{1,2}s?\b"
)
_WHERE = (
    r"(?: (?:anywhere|here|at any point"
    r"|(?:in|on) (?:the |this )?(?:video|clip|scene|frame|picture|image|footage|screen)))"
)
_SEEN = r"(?: (?:is |are |be )?(?:visible|present|shown|seen)| appears?)"
_NAME = r"(?:an? |any |some |the )?([\w'’ -]+?)"
_ASKS_PRESENCE = re.compile(
    r"(?:(?:is|are|was|were) there|there(?: is| are|['’]s)|(?:do |can )?you (?:can )?(?:see|spot)"
    r"|(?:does )?th(?:e|is) (?:video|clip) (?:show|contain|feature|include|have)s?)"
    rf" {_NAME}{_SEEN}?{_WHERE}*|(?:(?:is|are|does|do|can) )?{_NAME}(?:{_SEEN}|{_WHERE}){_WHERE}*",
    re.IGNORECASE,
)


def find_things(
    text: str, vocabulary: VocabularySource = None, *, concrete: float = CONCRETE
) -> list[Mention]:
    """Return each place where the text claims a concrete thing, in the text's order.

    Args:
        text: English text.
        vocabulary: Things that count whatever the tagger says; what `load_vocabulary` takes.
        concrete: The lowest rating with which another noun counts.
    """
    known, spaced = load_vocabulary(vocabulary), Spaced(text)
    nouns = _other_nouns(spaced.text, known, concrete)
    others = [noun for noun in nouns if is_claimed(spaced.text, noun.start, noun.end)]
    # A "fire extinguisher" claims no fire.
    covered = {place for noun in others for place in range(noun.start, noun.end)}
    listed = [each for each in find_mentions(spaced.text, known) if each.start not in covered]
    found = sorted([*listed, *others], key=lambda mention: mention.start)
    return [mention.placed_in(text, spaced) for mention in found]


def article_for(word: str) -> str:
    """The article "a" or "an", by the sound with which `word` begins."""
    return "an" if _VOWEL_SOUND.match(word) else "a"


def with_article(name: str) -> str:
    """A thing's name as it follows "I don't see": "a dog", "any dogs" or "any water"."""
    return _counted(name)[1]


def presence_question(name: str) -> str:
    """Whether a thing is there: "Is there a dog in the video?", "Are there dogs in the video?"."""
    verb, phrase = _counted(name)
    return f"{verb} there {phrase.removeprefix('any ')} in the video?"


def asked_presence(text: str, span: Span) -> str | None:
    """The thing's name, if the yes/no question at `span` only asks whether one thing is there."""
    sentence = Spaced(text, span).text
    match = _ASKS_PRESENCE.fullmatch(sentence) if len(sentence) < 120 else None
    name = (match[1] or match[2]) if match else ""
    tokens = tokens_of(f"is a {name}")[2:]
    is_simple = 0 < len(tokens) <= 4 and all(token.tag in NOMINAL[2:] for token in tokens)
    is_simple = is_simple and not tokens[-1].among("sound")
    things = find_things(f"is a {name}", concrete=GIVEN) if is_simple else []
    return name if things and things[-1].end == tokens[-1].end else None


def _counted(name: str) -> tuple[str, str]:
    """The verb that suits a noun phrase, and the phrase with "a", "an" or "any"."""
    name = " ".join(word.lower() if word.istitle() else word for word in name.split())
    name = re.sub("^(?:an?|the|any|some) ", "", name)
    tokens = tokens_of(f"is the {name}")
    end = tokens.phrase_end(1)
    head = tokens[end - 1]
    if (is_plural(head.word) and not head.among("singular_in_s")) or tokens.at(end).word == "and":
        return "Are", f"any {name}"
    return "Is", f"{'any' if head.among('mass') else article_for(name)} {name}"


def _other_nouns(text: str, known: Vocabulary, concrete: float) -> Iterator[Mention]:
    """The last noun of each noun phrase, or its last two where the first could mislead."""
    tokens = tokens_of(text)
    named = {place for name in find_names(text, known) for place in range(name.start, name.end)}
    is_headline = text.istitle() and len(tokens) > 4
    for at, token in enumerate(tokens):
        start, end, before = token.start, token.end, tokens.at(at - 1)
        is_head = token.tag == "NOUN" and tokens.at(at + 1).tag != "NOUN"
        if not is_head or token.among("no_thing") or start in named or end - 1 in named:
            continue
        if text[start:end].istitle() and before.tag != "PUNCT" and not is_headline:
            continue  # It is someone's name.
        rating = concreteness(token.word)
        if token.among("shape"):  # A shape is a thing, unless people dance in it.
            rating = 0 if "in" in (before.word, tokens.at(at - 2).word) else CONCRETE
        as_one = before.tag in ("NOUN", "ADJ") and concreteness(text[before.start : end])
        could_mislead = before.tag == "NOUN" and before.start in named
        if as_one or (could_mislead and not is_plural(before.word)):
            start, rating = before.start, as_one or rating
        if rating >= concrete:
            yield Mention(text[start:end], start, end, singular(folded(text[start:end])))
