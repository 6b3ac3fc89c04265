"""Parses the text notation of the residents' songs into scores.

"C4 E4:2 . C4+G4" is a note, a note two steps long, a rest and a chord. Bar lines (|) are ignored.
"""

from collections.abc import Iterator

from appliance.protocol.scores import Note, Score
from appliance.residents.script import Part, Song

_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
_ACCIDENTALS = {"": 0, "#": 1, "b": -1}


def score(song: Song, beats: float | None = None) -> Score:
    """The whole song, or its first `beats`."""
    notes = [note for part in song.parts for note in notes_of(part) if beats is None or note.beat < beats]
    return Score(song.bpm, sorted(notes, key=lambda note: note.beat))


def notes_of(part: Part) -> Iterator[Note]:
    beat = 0.0
    for word in part.notes.replace("|", " ").split() * part.times:
        chord, _, steps = word.partition(":")
        length = part.step * int(steps or 1)
        if chord != ".":
            yield from (Note(beat, length, _pitch(name), part.voice) for name in chord.split("+"))
        beat += length


def _pitch(name: str) -> int:
    return 12 * (int(name[-1]) + 1) + _SEMITONES[name[0]] + _ACCIDENTALS[name[1:-1]]
