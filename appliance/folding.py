"""Folding text for search. Stored indexes hold folded words, so a change here needs them rebuilt."""

import re
import unicodedata
from typing import Literal

# For a character class: control characters, Unicode's default ignorable code points, and two that are drawn as blanks.
INVISIBLE = (
    r"\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    r"\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    # Not left as escapes, which Python and JavaScript spell differently. This text reaches the OpenAPI document.
    "\U0001bca0-\U0001bca3\U0001d159\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_INVISIBLE = re.compile(f"[{INVISIBLE}]")

_IGNORED = re.compile(
    "[\u0300-\u036f"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # the optional marks of Hebrew and Arabic
    "\u00ad\u200c-\u200f\u2060\ufeff"  # invisible inside a word
    "\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0000-\U000e01ef]"  # variants of one glyph or emoji
)
# Characters that Unicode does not decompose, but that people often type as ASCII.
_ASCII_EQUIVALENTS = dict(zip("øłđħıæœ’ʼ‐", [*"oldhi", "ae", "oe", *"''-"], strict=True))
_HAS_ASCII_EQUIVALENT = re.compile(f"[{''.join(_ASCII_EQUIVALENTS)}]")

# Whatever decomposes into combining marks alone is in this class, as are punctuation and symbols.
_LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{32,}")
_LONG_RUN_OF_CLASSES = re.compile(rb"[^\0]{32,}")


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """What `unicodedata.normalize` gives, at a cost that grows only with the text's length.

    That function puts combining marks in order by insertion, which takes half a second for 16,000 of them. So it is
    given long runs already sorted.
    """
    decomposed: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"
    return unicodedata.normalize(form, _LONG_RUN.sub(lambda run: _in_canonical_order(decomposed, run[0]), text))


def _in_canonical_order(form: Literal["NFD", "NFKD"], run: str) -> str:
    pieces = (unicodedata.normalize(form, run[start : start + 8]) for start in range(0, len(run), 8))
    characters = list("".join(pieces))
    for marks in _LONG_RUN_OF_CLASSES.finditer(bytes(map(unicodedata.combining, characters))):
        span = slice(*marks.span())
        characters[span] = sorted(characters[span], key=unicodedata.combining)
    return "".join(characters)


def without_invisible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def fold(text: str) -> str:
    """Normalise text by removing differences of case, accents and width."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", normalized("NFKD", text.replace("™", " ")).casefold())
    return normalized("NFC", _HAS_ASCII_EQUIVALENT.sub(lambda letter: _ASCII_EQUIVALENTS[letter[0]], bare))
