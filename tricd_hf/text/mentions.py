"""Which things of a vocabulary an English text claims to see, and which of them are invented.

Words around a name decide whether it is a claim. There is no grammar behind that, so that the
figures need no model and never change with one.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tricd_hf.text.spacing import Spaced
from tricd_hf.text.vocabulary import WORD, Vocabulary, VocabularySource, folded, load_vocabulary


@dataclass(frozen=True, slots=True)
class Mention:
    """A place where a text names a thing: `text == whole[start:end]`."""

    text: str
    start: int
    end: int
    thing: str
    """The vocabulary's first name for it, such as "dog" for "Puppies"."""

    def placed_in(self, original: str, spaced: Spaced) -> "Mention":
        """The same mention in `original`, where this one was found in `spaced.text`."""
        start, end = spaced.original(self.start, self.end)
        return Mention(original[start:end], start, end, self.thing)


def _either(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# A context is this many characters, which keeps long texts linear.
_REACH = 80
_DEFINITE = "the this that these those his her its their my your our"
_LINKS = (
    "in on at by to of for with from near next beside behind under over above below into onto "
    "around through across along against inside outside and or nor but while as is are was were "
    "has have that which who where can could will so because then"
)
# A word that may stand between "no" and the thing, such as "visible" or "wearing".
_FILLER = rf"(?!{_either(f'{_DEFINITE} {_LINKS} only just except')}\b)[\w-]+ "
_DENIAL = re.compile(
    r"(?:\b(?:no|not|never|without|neither|nor|cannot|lacks?|lacking|instead of|rather than"
    r"|(?:absence|lack|devoid|free|empty|shape) of|shaped like)|n't) "
    rf"(?:(?:\w+ )?(?:signs?|traces?|evidence|indications?|presence) of |(?:appear|seem) to )?"
    rf"(?:(?:{_FILLER}){{1,3}}n?or )?(?:{_FILLER}){{0,4}}$"
)
# "With no fear a boy jumps": an article after the denied noun starts another phrase.
_NEW_PHRASE = re.compile(r"(?:no|without) (?!an? ).*(?<! of)(?<! or) an? |no doubt")
_NEXT_IN_LIST = re.compile(rf"(?:,? n?or |(?:, and|,| and) (?!an? ))(?:{_FILLER}){{0,2}}")
_LIST_GOES_ON = re.compile(
    r"$|[,.;]| (?:n?or|and|in|on|visible|present|(?:are|is) (?:visible|present|seen|shown))\b"
)
_ABSENT = re.compile(
    r" (?:(?:is|are)(?: not|n't) (?:visible|present|shown|seen)|can(?:not|'t) be seen"
    r"|(?:is|are) (?:absent|nowhere)|do(?:es)?(?: not|n't) appear(?! to))\b(?! (?:clearly|well))"
)
# After these, the name only says what another thing is like: "dog-shaped", "train station".
_DESCRIBES = re.compile(
    r"-\w| "
    + _either(
        "pattern print shape design motif theme logo icon emoji colou?r blue "
        "green station stop store shop park lot room area game match show angle movement shot "
        "view lens wall floor surface top frame handle track court field music band"
    )
    + r"\b"
)
_VERBS = _either(
    "watch tie ring sign plant train fish brush dress suit bear duck box bowl drum hammer whisk "
    "pan sink smoke fire water rock rose park ship toast bat cap coat monitor mirror map document "
    "plate counter shield mask bridge tower crown bug shed book mix pepper skirt pool screen"
)
_ALSO_VERB = re.compile(rf"{_VERBS}(?:e?s)?")
_SUBJECT = re.compile(
    r"\b"
    + _either(
        "i you he she it we they who which someone everyone others viewers? camera video scene "
        "can could will would may might should must then also not"
    )
    + r" (?:\w+ly )?$"
)
_OBJECT = re.compile(r" (?:the|an?|his|her|its|their|him|them|it|up|himself|herself)\b")
# Without an article, these are a colour or a sport.
_NEED_ARTICLE = {"orange", "lemon", "lime", "rose", "salmon"}
_NEED_ARTICLE |= {"basketball", "football", "baseball", "volleyball"}
_ADJECTIVES = {"glass", "paper", "stone", "individual", "human", "adult", "uniform", *_NEED_ARTICLE}
_PHRASE_ENDS = re.compile(rf"$|[^\w ]| (?:{_either(_LINKS)}|\w+(?:s|ing|ed))\b")
_OTHER_COLOUR = re.compile(
    r"(?:,|,? and|,? or) (?:white|black|red|green|blue|yellow|brown|gr[ae]y|pink|purple)\b"
)
_IN_WRITING = re.compile(
    r"\b(?:text|words?|reads?|reading|says?|saying|labell?ed|titled?|caption|called|named)"
    r'[,:]? ["“][^"“”\n]*$'
)
_ARTICLE = re.compile(r"\b(?:an?|the|one) (?:(?!in |of )\w+ )?$")


def find_mentions(text: str, vocabulary: VocabularySource = None) -> list[Mention]:
    """Return each place where the text claims a thing of the vocabulary, in the text's order.

    A thing that is denied ("no people"), a verb ("he watches"), a word that describes another
    ("a glass door"), a title and quoted writing are no claims. The longest name wins, so
    "hot dog" holds no dog.

    Args:
        text: English text.
        vocabulary: What `load_vocabulary` takes or returns.
    """
    known, original, spaced = load_vocabulary(vocabulary), text, Spaced(text)
    text = spaced.text
    nouns: list[Mention] = []
    for name in find_names(text, known):
        if name.thing and not _is_verb(text, name, nouns[-1] if nouns else None, known):
            nouns.append(name)
    claims = []
    last_denied: Mention | None = None
    for noun, following in zip(nouns, [*nouns[1:], None], strict=False):
        if _describes(text, noun, following, known) or _is_wording(text, noun):
            continue
        if _is_denied(text, noun, last_denied):
            last_denied = noun
        else:
            claims.append(noun.placed_in(original, spaced))
    return claims


def invented_mentions(
    mentions: Iterable[Mention], objects: Iterable[str], vocabulary: VocabularySource = None
) -> list[Mention]:
    """Return the mentions of things that a row's `objects` do not bear out.

    A broader thing is borne out: "person" by "man". A narrower one is too, unless the list is
    more exact itself: "man" by "person", but not by "person, woman".

    Args:
        mentions: What `find_mentions` returned.
        objects: The things that can be seen, as the row lists them.
        vocabulary: The one that the mentions were found with.
    """
    known = load_vocabulary(vocabulary)
    listed = known.listed(objects)
    implied = {broader for thing in listed for broader in known.broader[thing]}
    seen, vague = listed | implied, listed - implied
    return [m for m in mentions if m.thing not in seen and not known.broader[m.thing] & vague]


def is_claimed(text: str, start: int, end: int) -> bool:
    """Whether a noun here, in the vocabulary or not, is neither denied nor mere wording."""
    noun = Mention(text[start:end], start, end, "")
    return not (_is_denied(text, noun, None) or _is_wording(text, noun))


def is_plural(name: str) -> bool:
    return re.search(r"(?i)(?:[^su]s|men|people|children|feet|teeth|mice|geese)$", name) is not None


def find_names(text: str, known: Vocabulary) -> Iterator[Mention]:
    """The longest name at each place, whether it is a claim or not.

    No name runs across the end of a clause. A phrase that claims no thing has an empty `thing`.
    """
    spans = list(WORD.finditer(text))
    fold = str.lower if text.isascii() else folded
    words = [fold(span[0]) for span in spans]
    taken = 0
    for first, word in enumerate(words):
        if first < taken or word not in known.longest:
            continue
        for stop in range(min(first + known.longest[word], len(words)), first, -1):
            name = tuple(words[first:stop])
            start, end = spans[first].start(), spans[stop - 1].end()
            if name in known.names and not re.search(r"[,.;:!?()\n]", text[start:end]):
                taken = stop
                yield Mention(text[start:end], start, end, known.names[name] or "")
                break


def _plain(piece: str) -> str:
    return piece.lower().replace("’", "'").replace("*", "")


def _around(text: str, noun: Mention) -> tuple[str, str]:
    """The text just before the noun, and just after it."""
    return text[max(0, noun.start - _REACH) : noun.start], text[noun.end : noun.end + _REACH]


def _is_verb(text: str, name: Mention, previous: Mention | None, known: Vocabulary) -> bool:
    if not _ALSO_VERB.fullmatch(name.text.lower()):
        return False
    before, after = map(_plain, _around(text, name))
    plural = is_plural(name.text)
    is_infinitive = before.endswith(" to ") and not plural and name.thing != "water"
    has_article = re.search(r"\b(?:an?|the|his|her|their|of|in|on|with) $", before)
    if _SUBJECT.search(before) or is_infinitive or (not has_article and _OBJECT.match(after)):
        return True
    between = text[previous.end : name.start] if previous else "."
    if previous and re.fullmatch(r" (?:\w+ly )?", between):
        # "A man watches" and "people watch" agree as subject and verb; "a toy train" does not.
        return known.is_a(previous.thing, "person") or plural != is_plural(previous.text)
    # In "sits and watches", no thing stands before the "and".
    return plural and bool(re.search(r"s and $", before)) and between != " and "


def _describes(text: str, noun: Mention, following: Mention | None, known: Vocabulary) -> bool:
    if is_plural(noun.text):
        return False
    word, (before, after) = noun.text.lower(), map(_plain, _around(text, noun))
    if known.is_a(noun.thing, "person") and word not in ("baby", *_ADJECTIVES):
        return after.startswith("-") and after[1:2].isalpha()
    if _DESCRIBES.match(after) or (following and text[noun.end : following.start] == " "):
        return True
    if word in _NEED_ARTICLE and (_OTHER_COLOUR.match(after) or not _ARTICLE.search(before)):
        return True
    return word in _ADJECTIVES and (not _PHRASE_ENDS.match(after) or before.endswith("made of "))


def _is_wording(text: str, noun: Mention) -> bool:
    """Whether it stands in quoted writing, or in a title such as "Dragon Ball"."""
    before, after = _around(text, noun)
    if _IN_WRITING.search(_plain(before)):
        return True
    beside_capital = re.search(r"[a-z\d,] [\"“]?[A-Z]\w+ $", before) or (
        re.search(r"[a-z\d,] [\"“]?$", before) and re.match(r"(?:['’]s)? [A-Z]\w", after)
    )
    if not (noun.text[0].isupper() and noun.text[1:].islower() and beside_capital):
        return False
    # In a headline every word has a capital.
    words = WORD.findall(f"{before} {after}")
    return 2 * sum(word.islower() for word in words) > len(words)


def _is_denied(text: str, noun: Mention, last_denied: Mention | None) -> bool:
    before, after = map(_plain, _around(text, noun))
    # In "the dog is not visible" the text knows of a dog, but does not claim to see one.
    if _ABSENT.match(after):
        return True
    distance = noun.start - last_denied.end if last_denied else math.inf
    if last_denied and distance < _REACH:
        between = _plain(text[last_denied.end : noun.start])
        if _NEXT_IN_LIST.fullmatch(between) and ("or " in between or _LIST_GOES_ON.match(after)):
            return True
    denial = _DENIAL.search(before)
    # "With no hat holds a cup": the denial is spent on the first thing after it.
    return denial is not None and distance >= len(denial[0]) and not _NEW_PHRASE.match(denial[0])
