"""A topic is matched in all that a record stores, and a name only where it is one."""

import pytest

from tests.harness import note, ok

MENTIONS = "/v1/me/memory/mentions"


def doubts(muse, topic, records):
    """For each record: None if it matches for certain, its doubt if it may, and False if it does not."""
    written = [ok(muse.post("/v1/me/memory/records", record), 201)["id"] for record in records]
    found = {
        item["id"]: item["doubt"] for item in ok(muse.post(MENTIONS, {"text": topic, "with_doubtful": True}))["items"]
    }
    certain = [item["id"] for item in ok(muse.post(MENTIONS, {"text": topic}))["items"]]
    assert certain == [record_id for record_id, doubt in found.items() if doubt is None]
    return [found.get(record_id, False) for record_id in written]


def test_every_stored_string_key_and_number_counts(muse):
    places = [
        note(thread="chat with ana"),
        note(tags=["Ana"]),
        note(externalSources=[{"type": "url", "id": "https://example.com/people/ana"}]),
        note(payload={"salaries": {"Ana": 52_000}}),
        note(payload={"anaSalary": True}),
        note(payload={"text": ["deep", {"er": "Ana's"}]}),
    ]
    assert doubts(muse, "Ana", [*places, note("a banana")]) == [None] * len(places) + [False]
    numbers = [note(payload={"code": 4417}), note(payload={"codes": [4417.5]}), note(payload={"code": 44170})]
    assert doubts(muse, "4417", numbers) == [None, None, False]
    assert doubts(muse, "text", [note("nothing of the kind")]) == [False]


@pytest.mark.parametrize(
    ("topic", "certain", "doubtful"),
    [
        ("Will", ["Will called", "lunch with Will", "ask WILL", "Will's car", "mail will@example.com", "will"], []),
        ("Will", [], ["the plumber will come", "Will the plumber come?", "Done. Will do", "THE PLUMBER WILL COME"]),
        ("Will Smith", ["saw will smith", "Smith, Will"], ["Smith will come"]),
        ("Rose", ["tea with Rose"], ["prices rose"]),
        ("will", ["the plumber will come"], []),
        ("Anna", ["met anna"], ["Annas Haus"]),
        ("דני", ["נתתי לדני את המפתח", "וכשדני בא"], ["דניאל בא"]),
        ("ليلى", ["هدية لليلى", "وليلى هنا"], []),
        ("القاهرة", ["سافرت للقاهرة", "بالقاهرة"], []),
        ("בן", ["בן בא"], ["קיר לבן"]),
    ],
)
def test_a_name_matches_as_a_name_and_the_rest_is_doubtful(muse, topic, certain, doubtful):
    found = doubts(muse, topic, map(note, [*certain, *doubtful]))
    assert found[: len(certain)] == [None] * len(certain)
    assert all(found[len(certain) :])
