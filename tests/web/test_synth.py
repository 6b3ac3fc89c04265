import pytest

from appliance.protocol.scores import VOICES

RENDER = """async (notes) => {
    const { sound } = await import("/static/any/site/synth.js");
    return Promise.all(notes.map(async (note) => {
        const context = new OfflineAudioContext(1, 44100, 44100);
        sound(context.destination, note, 0, 0.5);
        const wave = (await context.startRendering()).getChannelData(0);
        const peak = (part) => part.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
        const held = wave.subarray(0, 22050);
        const cycles = held.filter((sample, index) => sample > 0 && held[index - 1] <= 0).length;
        return { during: peak(held), after: peak(wave.subarray(33075)), hertz: 2 * cycles };
    }));
}"""


def test_every_voice_that_a_score_may_name_sounds_and_then_stops(server, open_tab):
    notes = [{"pitch": 57, "voice": voice} for voice in (*VOICES, *range(16))]
    for note, heard in zip(notes, open_tab(server.url + "/").evaluate(RENDER, notes), strict=True):
        assert heard["during"] > 0.05, note
        assert heard["after"] == 0, note


def test_pitch_is_in_midi_numbers(server, open_tab):
    heard = open_tab(server.url + "/").evaluate(RENDER, [{"pitch": pitch, "voice": "sine"} for pitch in (57, 69, 72)])
    assert [note["hertz"] for note in heard] == pytest.approx([220, 440, 523], abs=3)
