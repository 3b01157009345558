"""What the program must know of a language. Writers may be asked for any other by its name."""

import re
import unicodedata
from dataclasses import dataclass

from tricd_hf.errors import TriCDError
from tricd_hf.text.options import WORDINGS


@dataclass(frozen=True)
class Language:
    name: str
    scripts: tuple[str, ...] = ()
    """How Unicode's names of its letters start."""
    all_correct: str = ""
    none_correct: str = ""

    def could_be(self, text: str) -> bool:
        """Whether the script is right and, for other languages than English, it is not English."""
        tokens = [word for word in words(text) if word.isalpha()]
        own = sum(unicodedata.name(word[0], "").startswith(self.scripts) for word in tokens)
        if self.scripts and 2 * own < len(tokens):
            return False
        return self == ENGLISH or len(_ENGLISH_WORDS.intersection(tokens)) < 2


_ENGLISH_WORDS = {"the", "is", "are", "does", "what", "which", "there", "with", "and", "how"}
_LATIN = ("LATIN",)
LANGUAGES = {
    code: Language(name, scripts, *WORDINGS[code])
    for code, name, scripts in (
        ("en", "English", _LATIN),
        ("zh", "Chinese", ("CJK",)),
        ("ja", "Japanese", ("CJK", "HIRAGANA", "KATAKANA")),
        ("ko", "Korean", ("HANGUL",)),
        ("ru", "Russian", ("CYRILLIC",)),
        ("de", "German", _LATIN),
        ("fr", "French", _LATIN),
        ("es", "Spanish", _LATIN),
    )
}
ENGLISH = LANGUAGES["en"]
# Chinese and Japanese have no spaces, so each of their signs counts as a word.
_SIGNS = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{_SIGNS}]|[^\s{_SIGNS}]+")


def words(text: str) -> list[str]:
    """Without case and punctuation."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall("".join(" " if unicodedata.category(c)[0] == "P" else c for c in text))


def contains(whole: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "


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
