"""What the index is told about a record."""

from appliance.memory.search.english import TIME_WORDS
from appliance.memory.search.words import fold, split, stems, units, words_of
from appliance.memory.space import MuseKeys
from appliance.protocol.records import Content, text_of

# Traits are indexed like words, and so are keyed and forgotten like them. No word contains a colon.
ASKS = "trait:asks"
TELLS_TIME = "trait:tells time"


def terms_of(record: Content) -> tuple[set[str], int]:
    """Its distinct stems and traits, and its length in words."""
    text = fold(text_of(record))
    words = split(text)
    distinct = set(words)
    terms = set(stems(list(distinct)))
    if record.subject or record.tags:
        terms.update(words_of("\n".join([record.subject or "", *record.tags])))
    if "?" in text or "؟" in text:
        terms.add(ASKS)
    if not TIME_WORDS.isdisjoint(distinct):
        terms.add(TELLS_TIME)
    return terms, len(words)


def subject_token(keys: MuseKeys, subject: str) -> bytes:
    """The same for "Ana López" as for the "ana lopez's" of a query."""
    return name_token(keys, units(fold(subject)) or [subject])


def name_token(keys: MuseKeys, name: list[str]) -> bytes:
    return keys.label("subject", " ".join(name))
