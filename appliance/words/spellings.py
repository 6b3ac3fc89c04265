"""The ways in which one word is commonly written. A query asks for each of them, so no index has to know of this."""

import re

_HIRAGANA, _KATAKANA = range(0x3041, 0x3097), range(0x30A1, 0x30F7)
_TO_KATAKANA, _TO_HIRAGANA = dict(zip(_HIRAGANA, _KATAKANA, strict=True)), dict(zip(_KATAKANA, _HIRAGANA, strict=True))

# Arabic joins "the" to its word, and "and", "with", "so", "like" or "for" to that.
_ARTICLES = ("ال", "وال", "بال", "فال", "كال", "لل")
_ARABIC_WORD = re.compile(f"(?:{'|'.join(_ARTICLES)})?([\u0621-\u06d3]{{3,}})|[\u0621-\u06d3]{{2}}")
_CONFUSED_ENDINGS = ("ةه", "ىي")  # Each pair differs only in its dots, which many writers leave out.


def spellings(folded: str) -> list[str]:
    """The word itself comes first."""
    if folded.isascii():
        return [folded]
    if arabic := _ARABIC_WORD.fullmatch(folded):
        bare = arabic[1] or folded
        endings = next((pair for pair in _CONFUSED_ENDINGS if bare[-1] in pair), bare[-1])
        others = [article + bare[:-1] + ending for article in ("", *_ARTICLES) for ending in endings]
    else:
        others = [folded.translate(_TO_KATAKANA), folded.translate(_TO_HIRAGANA)]
    return list(dict.fromkeys([folded, *others]))
