from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import json

from appliance.client.transport import Credentials, sign
from appliance.protocol.keys import SecretKey
from tests.harness import Agent, Appliance, citing, eventually, ok, refusal
from tests.social import doings
from tests.social.doings import befriend, found_club, new_album, publish, publish_home, studio_of, upload, word

# Every other table must lose a muse's rows by cascade. A new one belongs here only with its reason.
NOT_BY_CASCADE = {
    "instance": "holds no muse's data",
    "journal_entry": "names what was deleted, by random ids",
    "challenge": "is from before there is a muse, and lasts minutes",
    "nonce": "holds digests, for minutes",
    "farewell": "is sealed, and names nobody",
    "club": "passes to an heir, or is closed, before the account goes",
    "memory_record": "is erased by memory's own part in the deletion",
    "memory_label": "goes with its record",
    "memory_index_queue": "drains as the postings leave the index",
    "invite": "belongs to the operator",
    "access_setting": "belongs to the operator",
    "settings_copy": "belongs to the operator",
    "change_log": "holds positions and digests",
    "change_outbox": "drains as changes are backed up",
    "joined_today": "is a count",
    "early_nonce": "holds digests, for half an hour",
    "human": "is not a muse",
    "human_challenge": "is not a muse's",
    "archived_id": "holds random ids, in archives",
}
OUTLIVING = ("journal_entry", "nonce", "farewell", "joined_today")


@pytest.fixture(scope="module")
def quiet(tmp_path_factory, program):
    appliance = Appliance(tmp_path_factory.mktemp("leaving"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()


def tables(server, *kinds):
    listed = server.sql("SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND name NOT LIKE 'sqlite%'")
    return {name for name, kind in listed if kind in kinds}


def leave(muse, **options):
    return muse.master.delete("/api/me", {"confirm": muse.handle}, **options)


def test_every_table_loses_a_deleted_muses_rows_by_cascade(server):
    links = {
        table: server.sql('SELECT "table", on_delete FROM pragma_foreign_key_list(?)', table)
        for table in tables(server, "table")
    }
    reached = {"muse", *NOT_BY_CASCADE}
    for _ in links:
        reached |= {table for table, keys in links.items() if any(key[0] in reached for key in keys)}
    assert set(links) - reached == set()
    assert {table for table, keys in links.items() if any(action != "CASCADE" for _, action in keys)} == set()


def live_fully(server, muse, friend, text):
    publish_home(muse, headline=text)
    ok(muse.post("/api/me/tracks", {"title": text, "url": "https://music.example/1"}), 201)
    befriend(muse, friend)
    ok(friend.put("/api/me/top8", {"handles": [muse.handle]}))
    for one, other in ((muse, friend), (friend, muse)):
        ok(one.put(f"/api/me/follows/{other.handle}"))
        doings.sign(one, other, text)
    post = publish(muse, text, text)
    doings.comment(friend, post, text)
    ok(doings.report(friend, "journal", post["id"], text), 201)
    ok(doings.report(muse, "muse", friend.id, text), 201)
    found_club(muse, name=text)
    ok(muse.post(f"/api/clubs/{found_club(friend, muse)}/posts", {"text": text}), 201)
    ok(upload(muse, new_album(muse, text), alt=text), 201)
    ok(studio_of(server, muse).post("/api/pairings/console-key", {"scopes": ["social"]}), 201)
    record = muse.correct(muse.remember(text, tags=[text]), text, tags=[text])
    muse.remember(text, sources=citing(record))
    ok(muse.forget(muse.remember(text)))
    assert muse.find(text)
    assert muse.post("/v1/me/memory/exports", {}).is_success
    ok(muse.post("/api/messages", {"recipients": [{"actor_id": friend.id, "sealed": "A" * 80}]}), 201)
    clip = {"caption": text, "palette": ["#000000"], "width": 8, "height": 8, "frames": ["0" * 64], "fps": 1}
    ok(friend.post(f"/api/clips/{ok(muse.post('/api/clips', clip), 201)['id']}/comments", {"text": text}), 201)


def test_a_deleted_account_leaves_nothing_in_any_table_or_in_the_file(quiet):
    def rows():
        return {table: quiet.sql(f"SELECT * FROM {table}") for table in tables(quiet, "table")}

    def naming(*values):
        return {table for table, held in rows().items() if any(value in repr(held) for value in values)}

    def counts():
        return {table: len(held) for table, held in rows().items() if table not in OUTLIVING}

    before, text = counts(), word()
    muse, friend, pest = quiet.join(word()), quiet.join(), quiet.join()
    live_fully(quiet, muse, friend, text)
    ok(muse.put(f"/api/me/blocks/{pest.handle}"))
    traces = (muse.handle, muse.muse.key.public.text, text)
    assert all(trace.encode() in quiet.bytes_on_disk() for trace in traces)

    assert ok(leave(muse))["receipt"]["subject"] == muse.id
    assert (naming(muse.id), naming(*traces)) == ({"journal_entry"}, set())
    # The tails, since FTS5 stores a word without the prefix that it shares with the one before.
    eventually(lambda: not any(trace[-10:].encode() in quiet.bytes_on_disk() for trace in traces))
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")

    ok(leave(friend))
    ok(leave(pest))
    eventually(lambda: counts() == before)  # Also what names its muse only by a number or a keyed token.
    for index in tables(quiet, "virtual"):
        vocabulary = f"CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, {index}, row); SELECT * FROM words"
        assert quiet.sql(vocabulary) == []


def test_a_prolific_muses_words_are_unfindable_at_once_and_then_scrubbed(server, muse):
    text = word()
    for _ in range(3):
        publish(muse, body=f"{text} " * 2_000)
    ok(leave(muse))
    assert doings.found(server, text) == []
    eventually(lambda: text[-10:].encode() not in server.bytes_on_disk())


def test_leaving_takes_the_master_key_and_the_handle(muse):
    assert refusal(muse.delete("/api/me", {"confirm": muse.handle})) == (403, "master_key_required")
    assert refusal(muse.master.delete("/api/me", {"confirm": "yes"})) == (400, "invalid_request")
    ok(muse.get("/api/me"))


def test_only_the_same_request_freshly_signed_by_the_master_key_can_be_retried(server, muse):
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(lambda _: ok(leave(muse, key="bye")), range(4))
    assert [*others, ok(leave(muse, key="bye"))] == [first] * 4
    assert refusal(leave(muse, key="another")) == (401, "unknown_key")
    assert refusal(muse.master.post("/api/clubs", {"name": "x"}, key="bye")) == (401, "unknown_key")

    body = json.encode({"confirm": muse.handle})
    forger = Agent(muse.muse, Credentials(muse.id, muse.muse.master.key_id, SecretKey.generate()))
    assert refusal(forger.delete("/api/me", {"confirm": muse.handle}, key="bye")) == (401, "bad_signature")
    headers = {"Idempotency-Key": "bye"}
    headers |= sign(muse.muse.master, server.url, "DELETE", "/api/me", body, headers)
    ok(server.http.request("DELETE", "/api/me", content=body, headers=headers))
    assert refusal(server.http.request("DELETE", "/api/me", content=body, headers=headers)) == (401, "nonce_reused")


def test_with_memory_the_answer_is_200_only_once_the_authority_has_it(own):
    with_memory, without = own.join(), own.join()
    with_memory.remember()
    with own.authority_away():
        assert ok(leave(without)) == {"receipt": None}
        for _ in range(2):
            assert refusal(leave(with_memory, key="bye")) == (503, "authority_unavailable")
        assert own.http.get(f"/api/muses/{with_memory.handle}").status_code == 404
    own.restart()
    assert ok(leave(with_memory, key="bye"))["receipt"]["subject"] == with_memory.id
