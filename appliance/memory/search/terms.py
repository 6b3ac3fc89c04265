"""The terms under which a record is indexed: the stems of its words, and its subject."""

from appliance.folding import fold
from appliance.memory.space import MuseKeys, tokens_of
from appliance.protocol.records import Content, text_of
from appliance.words.tokens import split, stems, units, words_of


def searchable(record: Content) -> tuple[str, str]:
    """The two strings to index for a record: its text, and its subject and tags."""
    return text_of(record), "\n".join(filter(None, [record.subject, *record.tags]))


def index_entry(index_key: bytes, text: str, labels: str) -> tuple[bytes, int]:
    """The sorted tokens of a record's distinct stems, and its length in words."""
    words = split(fold(text))
    terms = set(stems(list(set(words))))
    if labels:
        terms.update(words_of(labels))
    return b"".join(sorted(tokens_of(index_key, terms))), len(words)


def subject_token(keys: MuseKeys, subject: str) -> bytes:
    """A subject's token, normalised so that "Ana López" matches "ana lopez's" in a query."""
    return name_token(keys, units(fold(subject)) or [subject])


def name_token(keys: MuseKeys, name: list[str]) -> bytes:
    return keys.label("subject", " ".join(name))
