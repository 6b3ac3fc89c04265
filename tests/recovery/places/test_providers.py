"""The same promises on each kind of store."""

import errno
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.deletion.layout import segment_name
from appliance.protocol.burns import START
from appliance.protocol.errors import AuthorityUnavailable
from appliance.storage.objects.create_only import BY_BIDS, BY_STORE, METHOD, CreateOnly
from appliance.storage.objects.places import open_store
from tests.deletion.test_authority import entry
from tests.deletion.test_packing import authority_in, grown, names, pack_all
from tests.harness import eventually, ok

METHODS = {"garage": BY_BIDS, "b2": BY_BIDS, "exfat": BY_BIDS, "r2": BY_STORE}


@pytest.fixture
def place(request, system_programs):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(("place", "method"), METHODS.items(), indirect=["place"], ids=METHODS)
def test_offsite_and_a_dead_disk_lose_no_write_and_undo_no_deletion(place, method, logged):
    logged.stop()
    logged.env |= place.env
    muse = logged.start().join()
    secret = muse.remember()
    moved = logged.json("offsite", place.url)
    assert moved["drill"]["ok"]
    receipt, kept = ok(muse.forget(secret))["receipt"], muse.remember()
    logged.stop()

    logged.authority = moved["authority"]
    restored = logged.restored(moved["backups"]).start()
    assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]
    assert receipt in restored.burn_log()
    assert open_store(moved["authority"]).read(METHOD) == method
    restored.stop()


@pytest.mark.parametrize("place", ["garage", "b2", "exfat"], indirect=True)
def test_writers_at_once_make_one_chain_which_packs_and_leaves_nothing_else(place):
    def write(_):
        mine, last, written = authority_in(open_store(place.url)), journal[-1].line, []
        while len(written) < 3:
            written += (found := mine.append(last, [entry()]))
            last = (found or mine.read_new(last) or [(last, None)])[-1][0]
        return written

    authority = authority_in(open_store(place.url))
    authority.begin()
    journal = grown(authority, [254])
    with ThreadPoolExecutor(3) as threads:
        written = [shipped for some in threads.map(write, range(3)) for shipped in some]
    assert pack_all(authority) == 3
    assert authority.read_all() == journal + sorted(written, key=lambda shipped: shipped.line.seq)
    assert names(authority) == ["000000000001.pack", *map(segment_name, (1, *range(257, 264))), "head.json"]


@pytest.mark.parametrize("place", ["garage", "no_hard_links"], indirect=True)
def test_a_journal_that_was_copied_by_hand_to_such_a_store_is_refused_until_its_method_is_removed(place, tmp_path):
    original, copy = authority_in(open_store(str(tmp_path / "original"))), open_store(place.url)
    original.begin()
    last = grown(original, [1])[-1].line
    for path in (tmp_path / "original").iterdir():
        copy.write(path.name, path.read_bytes(), replace=True)
    with pytest.raises(AuthorityUnavailable, match=f"remove {METHOD}"):
        authority_in(copy).append(last, [entry()])
    assert copy.read(METHOD) == BY_STORE
    copy.delete(METHOD)
    assert [len(authority_in(copy).append(last, [entry()])) for _ in range(2)] == [1, 0]
    assert copy.read(METHOD) == BY_BIDS


def test_of_two_writers_on_one_journal_the_one_without_hard_links_is_refused(tmp_path, monkeypatch):
    linking, other = (authority_in(open_store(str(tmp_path))) for _ in range(2))
    linking.begin()
    write = other.store.write

    def write_without_links(name, content, *, replace):
        if not replace:
            raise OSError(errno.ENOTSUP, "its file system has no hard links")
        write(name, content, replace=True)

    monkeypatch.setattr(other.store, "write", write_without_links)
    with pytest.raises(AuthorityUnavailable, match="other writers rely on hard links"):
        other.append(START, [entry()])
    assert linking.append(START, [entry()]) == linking.read_all() != []
    assert other.store.read(METHOD) == BY_STORE


def test_a_writer_that_could_do_without_bids_uses_them_once_another_must(tmp_path):
    store = open_store(str(tmp_path))
    creating = CreateOnly(store, "journal_1")
    assert not creating.uses_bids()
    store.write(METHOD, BY_BIDS, replace=True)
    assert creating.uses_bids()
    store.write(METHOD, BY_BIDS.replace(b"1", b"2"), replace=True)
    with pytest.raises(OSError, match="newer release"):
        CreateOnly(store, "journal_1").create("name", b"")


def test_what_a_killed_writer_offered_is_finished_by_the_next_but_not_in_another_journal(no_hard_links, monkeypatch):
    store = open_store(no_hard_links.url)
    write = store.write

    def write_all_but_the_object(name, *args, **options):
        if name == "name":
            raise OSError("killed")
        write(name, *args, **options)

    with monkeypatch.context() as killed, pytest.raises(OSError, match="killed"):
        killed.setattr(store, "write", write_all_but_the_object)
        CreateOnly(store, "journal_1").create("name", b"first")
    CreateOnly(store, "journal_2").create("name", b"another journal's")
    store.delete("name")
    with pytest.raises(FileExistsError):
        CreateOnly(store, "journal_1").create("name", b"second")
    assert [(listed.name, store.read(listed.name)) for listed in store.list()] == [("name", b"first")]


def test_a_segment_by_bids_costs_what_the_manual_says_and_a_poll_no_more_than_elsewhere(b2):
    authority = authority_in(open_store(b2.url))
    authority.begin()
    b2.requests.clear()
    (shipped,) = authority.append(START, [entry()])
    methods = sorted("LIST" if "?" in path else method for method, path in b2.requests)
    assert methods == ["DELETE"] * 2 + ["GET"] * 2 + ["LIST"] * 2 + ["PUT"] * 3
    authority.advance_head(shipped.line)
    b2.requests.clear()
    assert authority.read_new(shipped.line) == []
    assert [(method, "?" in path) for method, path in b2.requests] == [("GET", False)] * 3


def test_a_deletion_that_is_throttled_is_waited_out(bucket):
    store, until = open_store(bucket.url), time.monotonic() + 0.7
    store.write("name", b"", replace=True)
    bucket.refusal = lambda *_: time.monotonic() < until and (429, "TooManyRequests")
    store.delete("name")
    assert store.list() == []


def test_no_receipt_waits_for_the_head_which_follows_at_most_once_a_second(new_instance, bucket):
    def heads():
        return sum(method == "PUT" and path.endswith("head.json") for method, path in bucket.requests)

    remote = new_instance(env=bucket.env, authority=bucket.url).start()
    muse = remote.join()
    records, began, before = [muse.remember() for _ in range(8)], time.monotonic(), heads()
    receipts = [ok(muse.forget(record))["receipt"] for record in records[:6]]
    assert heads() - before <= time.monotonic() - began + 1

    bucket.fault = lambda method, path: method == "PUT" and path.endswith("head.json") and "refuse"
    receipts += [ok(muse.forget(record))["receipt"] for record in records[6:]]
    assert remote.health() == "ok"
    bucket.fault = None
    eventually(lambda: receipts[-1]["hash"].encode() in open_store(bucket.url).read("head.json"))
