import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pyrage
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.deletion import packing
from appliance.deletion.authority import Authority, require_no_journal
from appliance.deletion.layout import RANGE_LINES, pack_name, segment_name
from appliance.deletion.verified import Verified
from appliance.protocol.burns import START
from appliance.protocol.errors import AuthorityUnavailable
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from tests.benchmarks.old_journal import plant_forgets
from tests.deletion.test_authority import CountingStore, entry, verify
from tests.harness import ROOT, eventually, ok
from tests.recovery.instances import flip_a_bit

KEY = RecoveryKey(pyrage.x25519.Identity.generate())


def authority_in(store):
    return Authority(store, KEY, "journal_1")


def grown(authority, sizes, last=START):
    """Appends a segment of each size, and returns all their entries with their lines."""
    lines = []
    for size in sizes:
        lines += authority.append(lines[-1].line if lines else last, [entry() for _ in range(size)])
    authority.advance_head(lines[-1].line)
    return lines


def pack_all(authority):
    return sum(packing.pack(authority, sys.maxsize))


def names(authority):
    return [listed.name for listed in authority.store.list()]


def copy_of(objects, folder):
    copy = authority_in(CountingStore(folder))
    copy.store.prepare()
    for name, content in objects:
        copy.store.write(name, content, replace=False)
    return copy


@pytest.fixture
def authority(tmp_path):
    authority = authority_in(CountingStore(tmp_path / "a"))
    authority.begin()
    return authority


@pytest.fixture
def journal(authority):
    return grown(authority, [1] * (2 * RANGE_LINES + 3))


def test_packing_leaves_one_object_for_each_full_range_and_the_same_journal(authority, journal):
    assert [pack_all(authority), pack_all(authority)] == [2 * RANGE_LINES, 0]
    kept = [pack_name(1), segment_name(1), pack_name(257), *map(segment_name, (513, 514, 515)), "head.json"]
    assert names(authority) == kept
    assert authority.read_all() == journal
    with pytest.raises(AuthorityUnavailable, match="already holds"):
        require_no_journal(authority.store)


@settings(max_examples=25, deadline=None)
@given(st.lists(st.sampled_from([1, 2, 100, 255, 256, 257, 500]), min_size=1, max_size=7), st.data())
def test_a_reader_finds_what_it_lacks_from_any_line_whatever_the_segments(tmp_path_factory, sizes, data):
    authority = authority_in(CountingStore(tmp_path_factory.mktemp("any")))
    authority.begin()
    journal = grown(authority, sizes)
    pack_all(authority)
    seq = data.draw(st.integers(0, len(journal)))
    known = journal[seq - 1].line if seq else START
    assert authority.read_all(known) == authority.read_new(known) == journal[seq:]
    assert authority.claim(known, "writer", "restored").seq == len(journal) + 1


def test_a_pack_can_be_read_from_its_description_alone(authority, journal):
    pack_all(authority)
    name = "000000000257.pack"
    pack = json.loads(KEY.authority_cipher.open(authority.store.read(name), f"journal_1/{name}"))
    assert [one["id"] for one in pack.pop("entries")] == [one.id for _, one in journal[256:512]]
    assert pack == {"version": 1, "first_seq": 257, "prev": journal[255].line.hash, "hash": journal[511].line.hash}


def test_a_pack_from_a_newer_release_is_refused_by_name(authority, journal, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("appliance.deletion.formats.PACK_VERSION", 2)
        pack_all(authority)
    with pytest.raises(AuthorityUnavailable, match="pack of version 2, from a newer release"):
        authority.read_all()


def test_a_release_without_packs_finds_a_newer_segment_first(authority, journal):
    pack_all(authority)
    first = next(name for name in names(authority) if name.endswith(".segment"))
    assert first == segment_name(1)
    assert json.loads(KEY.authority_cipher.open(authority.store.read(first), f"journal_1/{first}"))["version"] == 2


def test_a_writer_far_behind_commits_nothing_under_a_freed_name_and_misleads_no_reader(authority, journal):
    pack_all(authority)
    behind = journal[9].line
    assert authority.append(behind, [entry()]) == []
    assert segment_name(11) in names(authority)
    assert authority.read_new(behind) == authority.read_all(behind) == journal[10:]
    assert pack_all(authority)
    assert segment_name(11) not in names(authority)


def test_a_reader_far_behind_catches_up_even_if_the_head_has_fallen_back_to_its_line(authority, journal):
    pack_all(authority)
    authority.write_head(journal[9].line)
    assert authority.read_new(journal[9].line) == journal[10:]


class InterruptedStore(CountingStore):
    """Runs `meanwhile` just before its nth read."""

    def __init__(self, path, nth, meanwhile):
        super().__init__(path)
        self.calls, self.nth, self.meanwhile = count(1), nth, meanwhile

    def read(self, name):
        if next(self.calls) == self.nth:
            self.meanwhile()
        return super().read(name)


@pytest.mark.parametrize("nth", [1, 2, 3, 18, 19, 280, 540])
@pytest.mark.parametrize("how", ["stream", "poll", "copy"])
def test_a_reader_overtaken_by_the_packer_and_by_strays_reads_the_true_journal(authority, journal, tmp_path, nth, how):
    def pack_and_leave_strays():
        assert pack_all(authority)
        for line, _ in journal[: 2 * RANGE_LINES - 1]:
            authority.append(line, [entry()])

    reader = authority_in(InterruptedStore(authority.store.path, nth, pack_and_leave_strays))
    if how == "copy":
        reader = copy_of(reader.contents(), tmp_path / "copy")
    assert (reader.read_new(START) if how == "poll" else reader.read_all()) == journal
    assert pack_name(1) in names(authority)


def test_a_listing_that_missed_objects_hides_nothing(authority, journal, monkeypatch):
    pack_all(authority)
    seen = [listed for listed in authority.store.list() if listed.name == segment_name(514)]
    monkeypatch.setattr(authority.store, "list", lambda: seen)
    assert authority.read_all() == journal


def test_writers_packers_and_readers_at_once_make_one_journal(authority):
    def write():
        mine, last, written = authority_in(authority.store), START, []
        while len(written) < 400:
            batch = [entry() for _ in range(8)]
            while True:
                found = mine.append(last, batch) or [one for piece in mine.chain.after(last) for one in piece.lines]
                last = found[-1].line if found else last
                if batch[0].id in {one.id for _, one in found}:
                    break
            written += batch
        return written

    def until_written(work):
        while not all(writer.done() for writer in writers):
            work(authority_in(authority.store))

    authority = authority_in(open_store(str(authority.store)))
    with ThreadPoolExecutor(5) as threads:
        writers = [threads.submit(write) for _ in range(2)]
        others = [threads.submit(until_written, work) for work in (pack_all, pack_all, Authority.verify)]
    assert [other.result() for other in others] == [None] * 3
    written = sorted(one.id for writer in writers for one in writer.result())
    assert sorted(one.id for _, one in authority.read_all()) == written


@pytest.mark.parametrize("lost", [1, 100, 256, 257, 258])
def test_a_range_with_a_lost_segment_is_not_packed_so_that_it_can_be_put_back(authority, journal, lost):
    path = authority.store.path / segment_name(lost)
    away = path.rename(path.with_name("away"))
    with pytest.raises(AuthorityUnavailable, match="truncated"):
        pack_all(authority)
    assert pack_name(lost) not in names(authority)
    away.rename(path)
    assert pack_all(authority)
    assert authority.read_all() == journal


def test_large_segments_stay_as_they_are(authority, monkeypatch):
    journal = grown(authority, [1] * RANGE_LINES + [RANGE_LINES, 1])
    monkeypatch.setattr(packing, "MAX_PACK_BYTES", authority.store.path.joinpath(segment_name(257)).stat().st_size)
    assert pack_all(authority) == 1
    assert authority.read_all() == journal


@pytest.mark.parametrize("pack", [1, 257])
@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: path.unlink()], ids=["altered", "removed"])
def test_a_start_skips_verified_packs_and_still_notices_damage_to_one(authority, journal, tmp_path, pack, damage):
    pack_all(authority)
    last, memo = journal[-1].line, tmp_path / "verified"
    assert [verify(authority, last, memo) for _ in range(2)] == [5, 1]
    damage(authority.store.path / pack_name(pack))
    with pytest.raises(AuthorityUnavailable, match=r"altered|truncated"):
        authority.read_all(last, Verified(memo))


@pytest.mark.slow
def test_a_packer_killed_at_any_step_leaves_the_journal_whole(authority, tmp_path):
    journal = grown(authority, [128, 128, 128, 128, 1])
    KEY.save(tmp_path / "key")
    script = """if True:
        import os, sys
        from pathlib import Path
        from appliance.deletion import authority, packing
        from appliance.storage import keyring
        from appliance.storage.objects.places import open_store
        from tests.faults import faulty
        faulty.kill(sys.argv[1])
        unlink = os.unlink
        os.unlink = lambda path: (os.rename(sys.argv[3], sys.argv[3]), unlink(path))  # Makes each a step too.
        key = keyring.RecoveryKey.load(Path(sys.argv[3]))
        list(packing.pack(authority.Authority(open_store(sys.argv[2]), key, "journal_1"), 513))"""
    for step in count(1):
        killed = authority_in(CountingStore(shutil.copytree(authority.store.path, tmp_path / str(step))))
        done = subprocess.run([sys.executable, "-c", script, str(step), killed.store.path, tmp_path / "key"], cwd=ROOT)
        assert killed.read_all() == journal
        pack_all(killed)
        assert names(killed) == [pack_name(1), segment_name(1), pack_name(257), segment_name(513), "head.json"]
        assert killed.read_all() == journal
        if done.returncode != -signal.SIGKILL:
            break
    assert (done.returncode, step > 12) == (0, True)


def test_a_journal_in_a_bucket_is_packed_and_a_poll_then_neither_lists_nor_writes(bucket):
    authority = authority_in(open_store(bucket.url))
    authority.begin()
    journal = grown(authority, [64] * 9)
    assert pack_all(authority) == 8
    assert authority.append(journal[63].line, [entry()]) == []
    assert authority.read_all() == journal
    bucket.requests.clear()
    assert authority.read_new(journal[-1].line) == []
    assert [(method, "?" in path) for method, path in bucket.requests] == [("GET", False)] * 3


def test_a_server_packs_by_itself_and_an_older_archive_is_restored_from_the_packs(own, restored):
    muse = own.join()
    kept, secret, archive = muse.remember(), muse.remember(), own.backup()
    ok(muse.forget(secret))
    own.stop()
    plant_forgets(own, muse.id, 600)
    burn_log = own.start().burn_log()
    eventually(lambda: "Packed 512 segments" in own.log.read_text())
    assert own.json("restore-drill", archive, "--archive-only")["ok"]
    assert restored(own, archive).burn_log()[:602] == burn_log
    assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]


def test_a_journal_that_was_packed_elsewhere_can_move_back_over_its_segments(live):
    muse = live.join()
    live.stop()
    plant_forgets(live, muse.id, 300)
    elsewhere = live.json("authority", "move", "elsewhere")["authority"]
    journal_id = live.sql("SELECT journal_id FROM instance")[0][0]
    assert pack_all(Authority(open_store(elsewhere), RecoveryKey.load(live.key), journal_id)) == RANGE_LINES
    assert live.json("authority", "move", live.authority)["head"]["seq"] == 305
    assert live.json("authority", "move", "third")["head"]["seq"] == 307
    assert len(open_store(str(live.folder / "third")).list()) == 307 - RANGE_LINES + 3
    assert live.start().health() == "ok"
