"""Which records an assistant has been shown, so that a captured turn that repeats one can cite it.

By the time that the turn is captured the record may be forgotten, often in that very turn. So its telling words are
noted when it is shown, as keyed hashes and never as text, in a folder beside the identity. The notes last 30 days.
"""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from appliance import files
from appliance.protocol.keys import SecretKey
from appliance.protocol.records import strings_in
from appliance.words.english import EVERYDAY_WORDS, REQUEST_WORDS

KEPT_SECONDS = 30 * 86_400
STEM_LETTERS = 6
RUN_WORDS, RUN_LETTERS = 4, 16  # So much in a row is a quotation.

# A forget follows citations from turn to turn, so a "Let me look." must never join two conversations.
_NOT_TELLING = REQUEST_WORDS | EVERYDAY_WORDS | {"now", "today", "understood", "masked", "user", "assistant"}
_WORD = re.compile(r"[A-Za-z0-9\xc0-\u024f]+|[^\W\dA-Za-z_]+")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。]")
_CODE = re.compile(r"(?!(?:19|20)\d\d$)\d{4,}|(?=.*\d).{8,}")
_BRIEF_LINE = re.compile(r"^\S+ (mem_\w+) \[[^\]]*\] (.*)", re.MULTILINE)


class Recalled(msgspec.Struct, array_like=True):
    version: Literal[1]
    id: str
    at: float
    words: frozenset[int]
    names: frozenset[int]
    giveaways: frozenset[int]  # Codes, and runs of words. One alone shows that a text repeats the record.


class _Sentence(NamedTuple):
    words: set[int]
    names: set[int]
    giveaways: set[int]


class RecallNotes:
    def __init__(self, identity: Path, key: SecretKey) -> None:
        self._folder, self._key = identity.with_suffix(".recalled"), key.seed

    def note(self, answer: object, conversation: str = "") -> None:
        """Note every record in one of the server's answers. An MCP tool does not know its conversation."""
        if not (texts := dict(_texts_in(msgspec.to_builtins(answer)))):
            return
        lines = b"".join(msgspec.json.encode(self._recalled(*one)) + b"\n" for one in texts.items())
        path = self._file_of(conversation) if conversation else self._folder / f"tools-{int(time.time() // 86_400)}"
        with suppress(OSError):  # An identity on a read-only disk must still work, and can capture nothing anyway.
            if not path.exists():
                files.make_folder(self._folder)
                files.remove_older(self._folder, KEPT_SECONDS)
            with path.open("ab", buffering=0) as file:
                file.write(lines)

    def shown(self, conversation: str, began: float) -> list[Recalled]:
        """What the hook showed to that conversation, and what any tool has shown since it began."""
        by_tools = (path for path in self._folder.glob("tools-*") if path.stat().st_mtime >= began)
        return [
            *_read(self._file_of(conversation)),
            *(one for path in by_tools for one in _read(path) if one.at >= began),
        ]

    def repeated_in(self, text: str, shown: list[Recalled]) -> list[str]:
        """The ids of the records whose telling words are in this text."""
        sentences = self._sentences(text) if shown else []
        words = set[int]().union(*(sentence.words for sentence in sentences))
        return list(dict.fromkeys(one.id for one in shown if _repeats(one, words, sentences)))

    def _file_of(self, conversation: str) -> Path:
        return self._folder / hashlib.sha256(conversation.encode()).hexdigest()[:32]

    def _recalled(self, record_id: str, text: str) -> Recalled:
        words, names, giveaways = (frozenset[int]().union(*sets) for sets in zip(*self._sentences(text), strict=True))
        return Recalled(1, record_id, time.time(), words, names, giveaways)

    def _sentences(self, text: str) -> list[_Sentence]:
        return [self._sentence(sentence) for sentence in _SENTENCE_END.split(text)]

    def _sentence(self, text: str) -> _Sentence:
        written = list(_words_in(text))
        words = [_stem(word) for word in written if _is_telling(word)]
        names = [_stem(word) for word in written[1:] if word[0].isupper() and _is_telling(word)]
        runs = (" ".join(words[start : start + RUN_WORDS]) for start in range(len(words) - RUN_WORDS + 1))
        giveaways = [*filter(_CODE.fullmatch, words), *(run for run in runs if len(run) >= RUN_LETTERS)]
        return _Sentence(*(set(map(self._hash, some)) for some in (words, names, giveaways)))

    def _hash(self, word: str) -> int:
        return int.from_bytes(hashlib.blake2s(word.encode(), digest_size=4, key=self._key, person=b"recalled").digest())


def _words_in(text: str) -> Iterator[str]:
    """From Thai upwards most scripts put no space between words, so there each pair of letters stands for one."""
    for word in _WORD.findall(text):
        yield from map("".join, pairwise(word)) if word[0] >= "\u0e00" else [word]


def _is_telling(word: str) -> bool:
    return len(word) > 1 and word.lower() not in _NOT_TELLING


def _stem(word: str) -> str:
    return word.casefold().removesuffix("s")[:STEM_LETTERS] if word.isalpha() else word.casefold()


def _repeats(record: Recalled, words: set[int], sentences: list[_Sentence]) -> bool:
    """A long turn has many words by chance, so it is judged a sentence at a time."""
    if not (shared := record.words & words):
        return False
    if len(shared) > len(words) / 2 or len(record.words) == 1:
        return True
    return any(
        record.giveaways & sentence.giveaways
        or (
            len(common := shared & sentence.words) > 1
            and (common & record.names or len(common) >= len(record.words) / 2)
        )
        for sentence in sentences
    )


def _texts_in(value: Any) -> Iterator[tuple[str, str]]:
    match value:
        case {"ids": _, "text": str(text)}:
            yield from _BRIEF_LINE.findall(text)
        case {"id": str(record_id), "kind": _} if record_id.startswith("mem_"):
            yield record_id, "\n".join(strings_in([value.get(name) for name in ("excerpt", "text", "payload")]))
            yield from _texts_in(value.get("nearest"))
        case dict() | list() | tuple():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from _texts_in(inner)


def _read(path: Path) -> Iterator[Recalled]:
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # A crash may have cut it.
                yield msgspec.json.decode(line, type=Recalled)
