"""The scripts, as far as they can be wrong without the server refusing them."""

import pytest

from appliance.residents.notation import notes_of
from appliance.residents.script import NAMES, Part
from tests.residents.watching import CAST


def test_notation_has_lengths_rests_chords_and_repeats():
    notes = notes_of(Part("bell", 0.5, "C4 F#4:2 | . Bb3+D4", times=2))
    once = [(0, 0.5, 60), (0.5, 1, 66), (2, 0.5, 58), (2, 0.5, 62)]
    assert [(note.beat, note.length, note.pitch) for note in notes] == [
        (beat + start, length, pitch) for start in (0, 2.5) for beat, length, pitch in once
    ]


@pytest.mark.parametrize("character", CAST, ids=NAMES)
def test_every_welcome_names_the_newcomer_and_every_clip_moves(character):
    assert all("@fern" in welcome.format(handle="fern") for welcome in character.welcomes)
    clip = character.clip
    assert len({character.draw(clip.scene, frame).frame() for frame in range(clip.frames)}) > 1
