"""Which of ChatGPT's saved memories still stand. One conversation may withdraw what another saved, in another file."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from appliance.importer.formats.chatgpt_phrases import THE_USER
from appliance.importer.likeness import Wording
from appliance.importer.notes import Note
from appliance.importer.raw_notes import Context, Saving

SAME_FACT = 0.8  # The least likeness of a memory to the words that withdraw it.

_EVERYTHING = re.compile(
    r"(?:everything|all(?: (?:the|saved|stored|previous|information|details|memory|memories))*)"
    r"(?: (?:about|on|of) (?:the )?user)?\W*",
    re.IGNORECASE,
)


def not_standing(savings: Sequence[tuple[Saving, Note]], context: Context) -> dict[bytes, Note]:
    """By digest, the notes to leave out."""

    def those(*wanted: Saving) -> list[Note]:
        return sorted((note for saving, note in savings if saving in wanted), key=_time)

    left_out = {note.digest: note for note in those("withdrawal")}
    context.skip("requests to forget a saved memory", len(left_out))

    def leave_out(reason: str, notes: Iterator[Note]) -> None:
        new = {note.digest: note for note in notes if note.digest not in left_out}
        context.skip(reason, len(new))
        left_out.update(new)

    wording = cache(lambda text: Wording(THE_USER.sub("", text)))

    def withdraws(request: str, memory: str) -> bool:
        return bool(_EVERYTHING.fullmatch(request)) or wording(request).names(wording(memory), SAME_FACT)

    memories = those("saved", "listed")
    for request in those("withdrawal"):
        named = [one for one in memories if _time(one) <= _time(request) and withdraws(_text(request), _text(one))]
        leave_out("saved memories that were withdrawn", iter(named))
        if not named:
            context.warnings.append(f"{request.place} withdraws a saved memory that was not found, and may be loaded.")
    saved = {_text(note) for note in those("saved") if note.digest not in left_out}
    leave_out("repeats of saved memories", (note for note in those("listed") if _text(note) in saved))
    for versions in (those("profile"), those("instructions")):
        latest = {note.digest for note in versions if _time(note) == _time(versions[-1])}
        leave_out("custom instructions that were replaced", (note for note in versions if note.digest not in latest))
    return left_out


def _text(note: Note) -> str:
    return str(note.content.payload["text"])


def _time(note: Note) -> datetime:
    return note.content.occurred_at or datetime.min.replace(tzinfo=UTC)
