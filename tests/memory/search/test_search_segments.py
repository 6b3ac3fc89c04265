"""The sealed segments that make a first search quick, and the cache that keeps the next one so."""

from types import SimpleNamespace

import pytest

from appliance.memory.search import catalogue
from appliance.memory.search.cache import SEGMENT_ROWS, CatalogueCache
from appliance.recovery.drill.database_checks import require_no_segments
from appliance.recovery.drill.report import CheckFailed
from appliance.storage.sql import Reader, connect
from tests.benchmarks.recall import write_all
from tests.harness import eventually, note, ok
from tests.in_process import ApplianceWithInProcessCommands
from tests.memory.search.meaning import embedded, invented_vectors, service_of

QUERIES = ["zanzibar", "zanzib", "heron 17", "note about the pond"]


def segments(appliance):
    """Waits until the one full segment is stored with its vectors, and returns its two blobs."""
    return eventually(lambda: appliance.sql("SELECT records, vectors FROM memory_segment WHERE vectors NOTNULL"), 60)[0]


def answers(muse):
    return [ok(muse.post("/v1/me/memory/search", {"query": query})) for query in QUERIES]


@pytest.fixture
def large(new_appliance):
    """An appliance, a muse with one full segment, and the id of its record that says "Zanzibar"."""
    with service_of(invented_vectors) as service:
        flags = ("--hosted-memory", "--embeddings", f"{service.url}/v1", "--embeddings-model", "invented")
        appliance = new_appliance(*flags, kind=ApplianceWithInProcessCommands).start()
        muse = appliance.join()
        texts = ["Went to Zanzibar", *(f"heron {number} at the pond" for number in range(SEGMENT_ROWS))]
        first, *_ = write_all(muse, [note(text, thread=f"t{len(text)}") for text in texts])
        yield appliance, embedded(muse), first


def test_a_segment_is_sealed_follows_every_change_and_goes_with_a_forget(large):
    appliance, muse, first = large
    before, stored = answers(muse), [*segments(appliance)]
    assert b"zanzibar" not in appliance.bytes_on_disk().lower()
    appliance.restart()
    assert eventually(lambda: answers(muse) == before)

    ok(muse.post("/v1/me/memory/trash", {"ids": [first]}))
    stored += segments(appliance)
    appliance.restart()
    assert first not in muse.find("zanzibar")
    ok(muse.post("/v1/me/memory/trash/restore", {"ids": [first]}))
    stored += segments(appliance)
    assert eventually(lambda: answers(muse) == before)

    appliance.sql("UPDATE memory_segment SET records = randomblob(99), vectors = randomblob(99)")
    appliance.restart()
    assert eventually(lambda: answers(muse) == before)

    muse.correct({"id": first, "revision": 1}, "Went to Zanzibar again")
    embedded(muse)
    stored += segments(appliance)
    assert len(set(stored)) == 8 and stored[-1][1000:1048] in appliance.bytes_on_disk()
    scrubbed = ok(muse.forget({"id": first}))["scrubbed"]
    eventually(lambda: all(blob[1000:1048] not in appliance.bytes_on_disk() for blob in stored), 0 if scrubbed else 20)


def test_no_backup_holds_a_segment_and_a_restore_makes_them_anew(large, restored):
    appliance, muse, first = large
    old = segments(appliance)
    db = Reader(connect(appliance.database, readonly=True), None)
    with pytest.raises(CheckFailed, match="came back with the backup"):
        require_no_segments(db)
    db.connection.close()
    archive = appliance.backup()
    ok(muse.forget({"id": first}))
    assert appliance.json("restore-drill", archive)["ok"]
    new = restored(appliance, archive)
    assert set(segments(new)).isdisjoint(old) and old[0][1000:1048] not in new.bytes_on_disk()
    assert first not in muse.find("zanzibar")


def test_the_cache_keeps_its_largest_catalogue_beside_the_small_ones_used_last(monkeypatch):
    def empty_catalogue(_db, space):
        return SimpleNamespace(size=space.size, catch_up=lambda *_: True)

    monkeypatch.setattr(catalogue, "Catalogue", empty_catalogue)
    cache = CatalogueCache(capacity=20)

    def borrowed(number, size=10):
        with cache.borrow(None, SimpleNamespace(number=number, shown=None, size=size)) as found:
            return found

    second, huge, first = borrowed(2), borrowed(9, size=1_000), borrowed(1)
    assert borrowed(9) is huge and borrowed(1) is first
    borrowed(3)
    assert borrowed(9) is huge and borrowed(1) is first
    assert borrowed(2) is not second
