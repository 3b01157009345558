"""Which language a text is in, and what must be known of one to write questions in it."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

from tricd_hf.errors import TriCDError
from tricd_hf.text.grammar import LISTS, LONGEST_WORD, concreteness, lexicon

_INFLECTED = re.compile("(?:ing|ed|[^aeiou]s)$")
_AFFIXES = re.compile(r"^(?:un|re|de)?(.{3,}?)(?:e?s|ing|ed|ers?)?$")


@dataclass(frozen=True)
class Language:
    name: str
    scripts: tuple[str, ...] = ()
    """How Unicode's names of its letters start."""
    all_correct: str = ""
    none_correct: str = ""
    """With `all_correct`, the two options that this package writes."""

    def could_be(self, text: str) -> bool:
        """Whether the script is right and, for other languages than English, it is not English."""
        tokens = [word for word in words(text) if word.isalpha()]
        own = sum(unicodedata.name(word[0], "").startswith(self.scripts) for word in tokens)
        if self.scripts and 2 * own < len(tokens):
            return False
        return self == ENGLISH or not is_english(text)


_LATIN, _JAPANESE = ("LATIN",), ("CJK", "HIRAGANA", "KATAKANA")
LANGUAGES = {
    "en": Language("English", _LATIN, "All others are correct", "None of the others is correct"),
    "zh": Language("Chinese", ("CJK",), "其余选项都正确", "其余选项都错误"),
    "ja": Language(
        "Japanese", _JAPANESE, "他の選択肢はすべて正しい", "他の選択肢はどれも正しくない"
    ),
    "ko": Language("Korean", ("HANGUL",), "나머지 보기가 모두 맞다", "나머지 보기가 모두 틀리다"),
    "ru": Language("Russian", ("CYRILLIC",), "Все остальные верны", "Все остальные неверны"),
    "de": Language("German", _LATIN, "Alle anderen sind richtig", "Keine der anderen ist richtig"),
    "fr": Language(
        "French", _LATIN, "Toutes les autres sont vraies", "Aucune des autres n'est vraie"
    ),
    "es": Language(
        "Spanish", _LATIN, "Todas las demás son correctas", "Ninguna de las demás es correcta"
    ),
}
ENGLISH = LANGUAGES["en"]
# Chinese and Japanese have no spaces, so each of their signs counts as a word.
_SIGNS = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{_SIGNS}]|[^\s{_SIGNS}]+")


def words(text: str) -> list[str]:
    """Without case and punctuation."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall("".join(" " if unicodedata.category(c)[0] == "P" else c for c in text))


def language_named(name: str) -> Language:
    """From a code such as zh, or an English name such as Chinese."""
    name = name.strip()
    if "english" in words(name):  # "British English" must not be checked as another language.
        return ENGLISH
    # A region changes no wording, except where Chinese is written in other signs.
    bare = re.sub(r"^(\w\w)[-_](?!tw|hk|mo)([a-z]{2}|hans)$", r"\1", name.lower())
    for code, language in LANGUAGES.items():
        if bare in (code, language.name.lower()):
            return language
    if len(name) < 3 or re.fullmatch(r"[a-z]{2}[-_]\w+", name):
        raise TriCDError(
            f"The language code {name!r} is unknown. Use {', '.join(LANGUAGES)}, "
            "or the language's name in English, such as Italian."
        )
    return Language(name)


def guess_language(text: str) -> Language:
    """By its script; English for Latin letters, and a language without a name for the rest."""
    if re.search("[\u3040-\u30ff]", text):
        return LANGUAGES["ja"]
    return next((known for known in LANGUAGES.values() if known.could_be(text)), Language(""))


def is_english(text: str) -> bool:
    """Whether the English words outweigh the foreign ones and the unknown ones, names aside.

    Libraries that count sequences of letters fail on short captions, so this goes by the words.
    """
    english = other = 0.0
    for before, written in pairwise(["", *re.findall(r"[^\W\d_]+", text)]):
        word = written.lower()
        is_name = written[0].isupper() and written.isascii()
        is_german = is_name and before.lower() in ("die", "am")
        if is_german or (word in LISTS["foreign"] and not (is_name and before)):
            other += 2
        elif _is_known(word):
            english += 0.5 if len(word) < 3 or is_name else 1
        elif word.isascii() and (before.lower() in ("a", "an", "the") or _INFLECTED.search(word)):
            # "A corgi chases a quadcopter" has more rare words than common ones.
            other += 0.1
        elif not is_name:
            other += 1.5 if word.isascii() else 1
    return english >= other


def _is_known(word: str) -> bool:
    """Whether it is listed, or made of listed words, as "unboxes" and "smartphone" are."""
    if len(word) > LONGEST_WORD:
        return False
    if lexicon().get(word, "FW") != "FW" or concreteness(word):
        return True
    stem = _AFFIXES.sub(r"\1", word)
    halves = ((stem[:cut], stem[cut:]) for cut in range(4, len(stem) - 3))
    return bool(concreteness(stem)) or any(concreteness(a) and concreteness(b) for a, b in halves)
