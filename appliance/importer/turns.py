"""A transcript's turn as notes. The hook stores the same notes under the same keys, so no turn is loaded twice."""

from collections.abc import Iterator

from appliance.importer.raw_notes import RawNote, parts_of, thread_of
from appliance.protocol.records import CAPTURED
from appliance.transcripts.formats import TITLES
from appliance.transcripts.turns import Turn


def notes_of(turn: Turn, place: str) -> Iterator[RawNote]:
    """The thread is not named for the conversation's words, which would then outlive a forget of their turn."""
    thread = thread_of(TITLES[turn.host], turn.conversation)
    labels = {"subject": turn.speaker, "thread": thread, "occurred_at": turn.when, "tags": [CAPTURED, turn.host]}
    for number, part in enumerate(parts_of(turn.text)):
        part_id = f"turn {turn.id} {number}"
        fallbacks = {"assertion": "participant_claim"}
        yield RawNote(place, {"text": part, **labels}, fallbacks, identity=part_id, source_id=part_id)
