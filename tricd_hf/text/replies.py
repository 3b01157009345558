"""A model's reply -> the answer that it gives. Where the reply is unclear, there is none.

The strongest evidence decides: an answer that is marked (tags, a box, JSON), then one that is
announced ("the answer is B"), then one that opens or closes the reply, then one in its prose.
Where the model changes its mind, what it says afterwards comes first. Each reader yields its
findings in this order, and only the first counts. To yield None is to find the reply unclear.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from string import ascii_uppercase

from tricd_hf.text.choices import Choices, agreed, chosen_in_prose
from tricd_hf.text.labels import DOUBT, number, yes_or_no
from tricd_hf.text.markup import marked_answers, normalized, plain
from tricd_hf.text.reasoning import split_reasoning

# An answer is short, so each attempt looks this far ahead, which keeps long replies linear.
_REACH = 1000

_IS = (
    r" (?:is|(?:would|should|must|will|seems to|appears to) be)\b"
    r"(?: clearly| definitely| therefore)? ?:?"
)
# "The answer is", "I choose", "答案：" and the like; the answer follows.
_ANNOUNCEMENT = re.compile(
    r"\b(?:answer|conclusion|verdict|(?:correct|best|right|final|my|likely|accurate|appropriate)"
    r" (?:option|choice))(?: to (?:the|this|your) question| here)?"
    rf"(?:{_IS}| ?[:=|]| -|\n)"
    rf"|\bthe (?:answer|option|choice|caption|description) (?:that|which) [^.!?\n]{{1,80}}?{_IS}"
    r"|\b(?:I|we)(?: would| will|'d|'ll)? (?:choose|chose|pick|select|go with|say|answer)\b:?"
    r"|\bI(?:'m| am) going with\b|\bchange my (?:answer|choice) to\b"
    r"|(?:答案|回答|结论|正确的?选项|最佳选项)(?:应该|应当|应|就)?"
    r"(?:[是为] ?:|:|[是为](?![。,]|的|$)|[\n】\]]:?|(?= ?[A-Z]|否(?:。|$)))"
    r"|最(?:符合|合适|准确)的(?:选项)?是|选择?(?![项择]):?|答:",
    re.IGNORECASE,
)
# "B is correct"
_ENDORSEMENT = re.compile(
    r"(?<![A-Za-z])([A-Z])\)?(?: (?:is|seems) (?:the )?"
    r"(?:correct|right|best|answer|most (?:likely|accurate))\b(?!\?| (?:only )?if\b)"
    r"| best (?:describes|matches|fits)\b"
    r"| ?(?:选项|项)?(?:是正确|正确|是对的|最符合))"
)
# "The statement is", before "true" or "false"
_JUDGEMENT = re.compile(
    r"(?:\b(?:statement|claim|description|that|this|it)(?: is|'s) "
    r"(?=(?:not )?(?:true|false|correct|incorrect)\b)"
    r"|(?:说法|陈述|描述|表述|这句话)是?(?=不?正确|错误|不?对|错的|不?成立|不?属实))",
    re.IGNORECASE,
)
# "Not red but", before the option that is meant
_CONTRAST = re.compile(r"(?i)(?<=[,;.]) (?:but )?it(?: is|'s) |(?:而|其实|应该)是")
_CLAUSE = re.compile(
    r"[.,;:!?。\n]|\b(?:so|therefore|thus|hence|but)\b|所以|因此|故|但", re.IGNORECASE
)
_CONDITION = re.compile(
    r"(?i)(?:^|[.!?。\n] ?)(?:if|unless|如果|假如|若)(?:(?!so\b|所以|因此)[^.!?。\n])*$"
)
_REPORTED = re.compile(
    r"(?i)\b(?:initially|originally|at first|(?:some|many|others)(?: \w+){0,2} (?:say|think))\b"
    r"|起初|一开始|乍看|有人(?:会|认为)"
)
# A change of mind opens a clause: "he has to wait" is none.
_TURN = re.compile(
    r"(?:(?<=[.,;!?。\n—–])|(?<=\bbut)|(?<=\boh)|(?<=\bno)|(?<=hmm)) ?"
    r"(?:(?:(?:wait|sorry|correction)(?=[.,:!—]| no\b| -)|(?:actually|on second thoughts?"
    r"|on reflection|I meant?|scratch that)\b"
    r"|(?<!,)等等|等一下|更正|抱歉|不对(?=,应该))[ ,:!.。—-]*)+"
    r"(?:let me [\w -]{1,40}[.:]+\s)?",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"(?i)(?:maybe|perhaps)\b|(?:no|(?:that(?:'s| is| was)|I was) (?:wrong|incorrect|not right)"
    r"|不对|我看?错了)(?!\w| \w)"
)
_CORRECTION = re.compile(
    r"(?i)\b(?:final|change my|wait|actually|correction|on reflection)\b|最终|更正|等等"
)
_LEAD_IN = re.compile(
    r"(?i)^(?:(?:based on|according to|from|in|after|looking at|judging)\b[^,.\n]{0,60},"
    r"|(?:so|therefore|thus|hence|well|overall|sure)\b[,:!]?|I (?:think|believe)\b"
    r"|it(?: is|'s| should be| must be)\b|(?:probably|definitely|most likely)\b(?! not)"
    r"|A: (?=(?:yes|no)\b)|(?:I'm )?sorry,|应该是|我(?:觉得|认为)是(?=[A-Z])"
    r"|(?:根据|从)[^,。\n]{0,20},|(?:所以|因此|综上所述|综上|我认为),?|\s)+"
)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)][.!?]) |(?<=。)(?!$)|\n|,(?= ?(?:so\b|所以|因此))")

Read = Callable[[str, bool], str | None]
"""Gives the answer that opens a piece of text, and is told whether that was announced."""
Found = list[tuple[int, str]]
"""Answers, each after its position in the text."""


def parse_reply(reply: str, options: Sequence[str] = (), kind: str | None = None) -> str | None:
    """Return "yes", "no", an option's letter, or None if the reply gives no single answer.

    `options` come without their letters. `kind` is that of a `Question`, and by default
    "choice" if there are options, else "yes_no". For "number", the number comes back as text.

    >>> parse_reply("<think>A?</think> The answer is **B**.", ["left", "right"])
    'B'
    """
    kind = kind or ("choice" if options else "yes_no")
    # Most replies are a label and nothing else, which is far quicker to tell.
    word = reply.strip().removesuffix(".")
    if kind == "yes_no" and word.lower() in ("yes", "no"):
        return word.lower()
    if kind == "choice" and len(word) == 1 and word in ascii_uppercase[: len(options)]:
        return word
    _, text = split_reasoning(normalized(reply), keep_markers=True)
    marked = marked_answers(text)
    parts = map(plain, [text] if marked is None else marked)
    if kind == "choice":
        choices = Choices([plain(option) for option in options])
        return agreed(next(_read_choice(part, choices)) for part in parts)
    reader = {"yes_no": _read_yes_no, "number": _read_number, "text": _read_text}[kind]
    return agreed(next(reader(part)) for part in parts)


def _read_yes_no(text: str) -> Iterator[str | None]:
    def read(piece: str, announced: bool) -> str | None:
        return yes_or_no(piece)

    yield from _stated(text, read)
    yield from _settled(text, _at_the_ends(text, read))
    yield agreed(answer for _, answer in _announced(text, read, _JUDGEMENT))


def _read_choice(text: str, choices: Choices) -> Iterator[str | None]:
    if choices.whole(text):
        yield choices.opening(text)
    yield from _stated(text, choices.opening, choices.texts)
    if choices.lists_options(text):
        yield None
    yield from _settled(text, _at_the_ends(text, choices.opening))
    for match in _CONTRAST.finditer(text[-_REACH:]):
        before, after = match.string[: match.start()], match.string[match.end() :]
        denies = re.search(r"(?:\bnot|n't|不是|但)[^.。\n]*\.?$", before)
        if denies and _is_one_word(after) and not _CONDITION.search(before):
            yield choices.opening(after)
    if len(text) >= _REACH or _SENTENCE_END.search(text) or re.search(r"\b[A-Z][.)]", text):
        yield chosen_in_prose(text, choices)
    yield choices.closing(text) or _counted(text, choices) or chosen_in_prose(text, choices)


def _counted(sentence: str, choices: Choices) -> str | None:
    """Among options that are numbers, the one in "Three." or "There are 3 dogs."."""
    states = re.fullmatch(r"(?i)[a-z\d]+\.?|there (?:is|are|was|were) [^,;]*", sentence)
    if not states or DOUBT.search(sentence) or not all(map(_is_one_word, choices.texts.values())):
        return None
    counts = {letter: number(option) for letter, option in choices.texts.items()}
    letter = agreed(letter for letter, count in counts.items() if count == number(sentence))
    return None if None in counts.values() else letter


def _read_number(text: str) -> Iterator[str | None]:
    def read(piece: str, announced: bool) -> str | None:
        stated = re.split(r"[.,;。] |[\n。(]| because", piece)[0]
        return number(stated) if announced or re.fullmatch(r"[-\d.]+ ?\w*\.?", stated) else None

    yield from _stated(text, read)
    last = _LEAD_IN.sub("", text.rpartition("\n")[2])
    yield number(last if re.fullmatch(r"[-\d.,]+", last) else text)


def _read_text(text: str) -> Iterator[str | None]:
    announced = _announced(text, lambda piece, _: piece.partition("\n")[0])
    yield (next(_settled(text, announced), text) or "").rstrip(".。") or None


def _stated(text: str, read: Read, letters: Collection[str] = ()) -> Iterator[str | None]:
    """The answer after the last change of mind, or None if it is only taken back.

    Then the one that the text announces, or endorses by one of the `letters`.
    """
    for part in dict.fromkeys(reversed(_TURN.split(text)[1:])):
        yield from _settled(part, _announced(part, read) or _endorsed(part, letters))
        sentence = _SENTENCE_END.split(part[:_REACH])[0]
        clauses = [sentence[m.end() :] for m in re.finditer(r"^|, ?", sentence)][:4]
        found = [read(_LEAD_IN.sub("", clause), False) for clause in clauses]
        found += [answer for position, answer in _at_the_ends(part, read) if position]
        yield from filter(None, reversed(found))
        if _RETRACTION.match(part):
            yield None
    yield from _settled(text, _announced(text, read) or _endorsed(text, letters))


def _announced(text: str, read: Read, pattern: re.Pattern[str] = _ANNOUNCEMENT) -> Found:
    """Each answer that the text announces."""
    pieces = {m: text[m.end() : m.end() + _REACH].lstrip() for m in pattern.finditer(text)}
    # A model that is stuck repeats one phrase many times.
    answers = {p: read(p, True) or read(_LEAD_IN.sub("", p), False) for p in set(pieces.values())}
    found = ((m.start(), answers[piece]) for m, piece in pieces.items() if not DOUBT.search(m[0]))
    return [(at, answer) for at, answer in found if answer and _is_asserted(text, at)]


def _endorsed(text: str, letters: Collection[str]) -> Found:
    found = _ENDORSEMENT.finditer(text) if letters else ()
    return [(m.start(), m[1]) for m in found if m[1] in letters and _is_asserted(text, m.start())]


def _is_asserted(text: str, position: int) -> bool:
    """False after "I cannot say whether", "the wrong", "at first" or "if it moved,"."""
    before = text[max(0, position - 200) : position]
    clause = _CLAUSE.split(before)[-1]
    return not (DOUBT.search(clause) or _REPORTED.search(clause) or _CONDITION.search(before))


def _at_the_ends(text: str, read: Read) -> Found:
    """The answer that opens the text, and the one that is its whole last sentence."""
    found = []
    if first := read(text[:_REACH], False) or read(_LEAD_IN.sub("", text[:_REACH]), False):
        found.append((0, first))
    *before, sentence = _SENTENCE_END.split(text[-_REACH:])
    last = _LEAD_IN.sub("", sentence)
    concludes = (
        _is_one_word(last)
        or re.match(r"(?i) ?(?:so\b|therefore|thus|所以|因此)", sentence)
        or (not found and re.match(r"(?i)(?:option )?\(?[A-Z][.)]", last))
    )
    # The end of a list of answers, one a line, is no conclusion.
    if before and concludes and not (_is_one_word(before[-1]) and read(before[-1], False)):
        found += [(len(text), answer)] if (answer := read(last, False)) else []
    return found


def _is_one_word(text: str) -> bool:
    return len(re.findall(r"\w+", text)) == 1


def _settled(text: str, answers: Found) -> Iterator[str | None]:
    """The answer on which all agree, or the last one if the reply corrects itself."""
    if answers:
        end, last = answers[-1]
        others = [position for position, answer in answers if answer != last]
        stands = not others or _CORRECTION.search(text, others[-1] + 1, end + len("change my"))
        yield last if stands else None
