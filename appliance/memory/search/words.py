"""Text as the index sees it. Records and queries go through the same function."""

import re
import threading
import unicodedata

import Stemmer

_ACCENTS = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_EMOJI = "\u2600-\u27bf\U0001f000-\U0001faff"
_WORD = re.compile(f"([{_UNSPACED}]+)|([{_EMOJI}]|[^\\W_{_UNSPACED}]+)")

_local = threading.local()  # A stemmer must not be shared between threads.


def words_of(text: str) -> list[str]:
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    folded = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    words = []
    for run, word in _WORD.findall(folded):
        words += [*run, *(run[start : start + 2] for start in range(len(run) - 1))] if run else [word]
    return list(_local.stemmer.stemWords(words))
