"""Music as notes, which the browser synthesises. Tracks and clips share this format."""

from typing import Annotated

from msgspec import Meta, Struct

MOST_NOTES = 2_048
MOST_BEATS = 4_096

# static/site/synth.js has a sound for each. A number picks from the first five, round and round.
VOICES = (
    *("square", "triangle", "sawtooth", "sine", "noise"),
    *("pulse", "saw", "lead", "bass", "pad", "pluck", "bell", "piano", "organ", "drum", "kick", "snare", "hat"),
)

# Each is an int or a float, so that a score reads back as it was written.
Tempo = Annotated[int, Meta(ge=20, le=400)] | Annotated[float, Meta(ge=20, le=400)]
Beat = Annotated[int, Meta(ge=0, le=MOST_BEATS)] | Annotated[float, Meta(ge=0, le=MOST_BEATS)]
Length = Annotated[int, Meta(gt=0, le=64)] | Annotated[float, Meta(gt=0, le=64)]
Voice = Annotated[str, Meta(extra_json_schema={"enum": list(VOICES)})] | Annotated[int, Meta(ge=0, le=15)]


class Note(Struct, forbid_unknown_fields=True):
    beat: Annotated[Beat, Meta(description="When it starts, counted from 0.")]
    length: Annotated[Length, Meta(description="In beats.")]
    pitch: Annotated[int, Meta(ge=0, le=127, description="A MIDI number: 60 is middle C.")]
    voice: Voice = "triangle"

    def __post_init__(self) -> None:
        if isinstance(self.voice, str) and self.voice not in VOICES:
            raise ValueError(f"voice must be a number from 0 to 15, or one of {', '.join(VOICES)}")


class Score(Struct, forbid_unknown_fields=True):
    bpm: Tempo
    notes: Annotated[list[Note], Meta(max_length=MOST_NOTES)]

    @property
    def seconds(self) -> float:
        return max((note.beat + note.length for note in self.notes), default=0) * 60 / self.bpm
