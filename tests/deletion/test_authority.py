import msgspec
import pyrage
import pytest

from appliance.deletion.authority import Authority
from appliance.deletion.entries import Entry
from appliance.deletion.layout import segment_name
from appliance.deletion.verified import STRETCH_SEGMENTS, Verified
from appliance.protocol.burns import START
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import AuthorityUnavailable
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from tests.recovery.instances import flip_a_bit


class CountingStore(DirectoryStore):
    """Its writes skip the fsync, which nothing here depends on."""

    reads = 0

    def read(self, name):
        content = super().read(name)
        self.reads += content is not None and name.endswith((".segment", ".pack"))
        return content

    def write(self, name, content, *, replace):
        with (self.path / name).open("wb" if replace else "xb") as file:
            file.write(content)


@pytest.fixture
def authority(tmp_path):
    authority = Authority(CountingStore(tmp_path / "a"), RecoveryKey(pyrage.x25519.Identity.generate()), "journal_1")
    authority.begin()
    return authority


def entry():
    return Entry(new_id("del"), 1, "key", "revoked", new_id("subject"), msgspec.Raw(b"{}"))


def grow(authority, segments, last=START):
    for _ in range(segments):
        last = authority.append(last, [entry(), entry()])[-1].line
    authority.advance_head(last)
    return last


def verify(authority, known, path):
    """As a start does. Returns how many segments it read."""
    authority.store.reads, verified = 0, Verified(path)
    authority.read_all(known, verified)
    verified.save()
    return authority.store.reads


def test_a_start_reads_only_what_it_has_not_verified(authority, tmp_path):
    memo, last = tmp_path / "verified", grow(authority, STRETCH_SEGMENTS + 10)
    assert [verify(authority, last, memo) for _ in range(2)] == [STRETCH_SEGMENTS + 10, 1]
    last = grow(authority, 5, last)
    assert [verify(authority, last, memo) for _ in range(2)] == [5, 1]
    memo.write_text("not what was saved")
    assert verify(authority, last, memo) == STRETCH_SEGMENTS + 15


@pytest.mark.parametrize("segment", [0, 100, STRETCH_SEGMENTS, STRETCH_SEGMENTS + 9])
@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: path.unlink()], ids=["altered", "removed"])
def test_damage_to_a_segment_verified_earlier_is_still_noticed(authority, tmp_path, segment, damage):
    last = grow(authority, STRETCH_SEGMENTS + 10)
    verify(authority, last, tmp_path / "verified")
    damage(authority.store.path / segment_name(2 * segment + 1))
    with pytest.raises(AuthorityUnavailable, match=r"altered|truncated"):
        verify(authority, last, tmp_path / "verified")


def test_an_older_database_gets_every_entry_that_it_lacks_whatever_was_verified(authority, tmp_path):
    early = grow(authority, 3)
    last = grow(authority, 4, early)
    verify(authority, last, tmp_path / "verified")
    news = authority.read_all(early, Verified(tmp_path / "verified"))
    assert [line.seq for line, _ in news] == list(range(7, 15))


def test_only_one_writer_gets_a_place(authority):
    first = authority.append(START, [entry()])
    assert authority.append(START, [entry()]) == []
    assert authority.read_all() == first


def test_a_fork_of_the_same_journal_is_refused(authority, tmp_path):
    fork = authority.at(CountingStore(tmp_path / "fork"))
    fork.begin()
    known = grow(authority, 2)
    grow(fork, 3)
    for read in (fork.read_all, fork.read_new):
        with pytest.raises(AuthorityUnavailable, match=r"different history|altered"):
            read(known)


def test_a_segment_from_a_newer_release_is_refused_by_name(authority, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("appliance.deletion.formats.SEGMENT_VERSION", 2)
        grow(authority, 1)
    with pytest.raises(AuthorityUnavailable, match="version 2, from a newer release"):
        authority.read_all()
