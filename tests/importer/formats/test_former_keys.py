"""Where a reader makes another text of a note than 0.2.0 did, it still knows the key that 0.2.0 wrote it under."""

import pytest

from tests.importer.samples import MEM0_MARKDOWN, Read, chatgpt_conversation, save

LETTA = {
    "agents": [{"messages": [{"role": "user", "content": "<system-reminder>Noon</system-reminder>Hi"}]}],
    "blocks": [],
}
FILES = {
    "chatgpt.json": [chatgpt_conversation(1, 'To \ue200entity\ue202["city","Ghent"]\ue201\ue200cite\ue202a\ue201')],
    "letta.af": LETTA,
    "mem0.json": [{"id": "m1", "memory": "Tea", "userId": "odile"}],
    "mem0-export.md": MEM0_MARKDOWN,
    "Aliased.md": "---\naliases: [Dilly]\n---\nTea",
    "Only.md": "---\naliases: [Dilly]\n---\n",
    "Twice.md": "---\ntags: a\n---\n---\ntitle: Ada\n---\nTea",
    "pages/Odile.md": "tags:: friend\nborn:: 1988\n\n- TODO Ring\n- ## Trip\n  collapsed:: true\n\t- by rail",
}
# The ends of the keys that 0.2.0 makes of those files.
KEYS = {
    "chatgpt.json": ["1e8202cf"],
    "letta.af": ["5a376606"],
    "mem0.json": ["8e358e70"],
    "mem0-export.md": ["7f47a91b", "eb32cf0b"],
    "Aliased.md": ["b0fa637c"],
    "Only.md": ["e40422cd"],
    "Twice.md": ["42ce07bd"],
    "pages/Odile.md": ["6b1e7c05", "8607ce38", "a19f8101"],
}


@pytest.mark.parametrize("name", FILES)
def test_a_note_that_is_now_read_differently_is_known_by_its_old_key(tmp_path, name):
    notes = Read(save(tmp_path / name, FILES[name])).notes
    assert {note.keys_in_0_2_0[0][-8:] for note in notes} >= set(KEYS[name])
