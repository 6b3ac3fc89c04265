"""A damaged journal is refused with a sentence or read as it was written, even if the damage carries a good seal."""

import json
from contextlib import suppress

import msgspec
import pyrage
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.deletion.authority import Authority, Moved
from appliance.deletion.entries import JOURNAL, MOVED, Entry, claimant_after
from appliance.deletion.layout import HEAD, segment_name
from appliance.protocol.burns import START, walk
from appliance.protocol.errors import AuthorityUnavailable
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import Listed
from tests.faults.fuzzing import damaged, encode, fuzzing, spliced

KEY = RecoveryKey(pyrage.x25519.Identity.generate())
JOURNAL_ID = "journal_1"


class Objects(dict):
    remote = False

    def list(self):
        return [Listed(name, len(content), "") for name, content in sorted(self.items())]

    def read(self, name):
        return self.get(name)

    def write(self, name, content, *, replace):
        if name in self and not replace:
            raise FileExistsError
        self[name] = content

    def delete(self, name):
        self.pop(name, None)


def reader(objects):
    return Authority(Objects(objects), KEY, JOURNAL_ID, called="the test's")


def entry(number, kind, reason, **markers):
    return Entry(f"del_{number}", number, kind, reason, f"subject_{number}", msgspec.Raw(encode(markers)))


def journal(*segments):
    """The head is left at the first segment, as after a crash, so that nothing but its seal vouches for the rest."""
    authority, lines = reader({}), [START]
    for segment in segments:
        lines += [line for line, _ in authority.append(lines[-1], segment)]
    authority.write_head(lines[1])
    return {name: content for name, content in authority.store.items() if name[0] != "."}, lines[1:]


CLAIM = entry(1, JOURNAL, "created", writer="writer_1")
SOUND, LINES = journal([CLAIM], [entry(2, "key", "revoked", id="key_1"), entry(3, JOURNAL, "restored", writer="w")])
ENDED, _ = journal([CLAIM], [entry(2, JOURNAL, MOVED, writer="writer_1", moved_to="elsewhere")])
LAST = segment_name(2)


def opened(objects):
    return json.loads(KEY.authority_cipher.open(objects[LAST], f"{JOURNAL_ID}/{LAST}"))


def resealed(plain):
    return SOUND | {LAST: KEY.authority_cipher.seal(plain, f"{JOURNAL_ID}/{LAST}")}


def readings(objects):
    """What a start and a poll each make of it, leaving out refusals."""
    for read in (Authority.read_all, Authority.read_new):
        with suppress(AuthorityUnavailable):
            yield read(reader(objects), START)


def lines_of(news):
    return [line for line, _ in news]


def test_the_journals_that_are_fuzzed_are_sound():
    assert [lines_of(news) for news in readings(resealed(encode(opened(SOUND))))] == [LINES, LINES]
    with pytest.raises(Moved, match="elsewhere"):
        reader(ENDED).read_all()


@fuzzing(300)
@given(damaged(json.loads(SOUND[HEAD])))
def test_a_head_is_refused_unless_it_still_says_what_was_signed(head):
    for news in readings(SOUND | {HEAD: head}):
        assert lines_of(news) == LINES
        signed = {"journal_id": JOURNAL_ID, "seq": 1, "at_ms": 1, "hash": LINES[0].hash}
        assert signed.items() <= json.loads(head.decode(errors="replace"), parse_int=float).items()


@fuzzing(200)
@given(st.sampled_from([segment_name(1), LAST]).flatmap(lambda name: st.tuples(st.just(name), spliced(SOUND[name]))))
def test_any_change_to_a_stored_segment_is_refused(change):
    name, sealed = change
    assert sealed == SOUND[name] or not list(readings(SOUND | {name: sealed}))


@fuzzing(500)
@given(damaged(opened(SOUND)) | damaged(opened(ENDED)))
def test_a_well_sealed_segment_is_refused_unless_it_continues_the_chain(plain):
    for news in readings(resealed(plain)):
        assert walk(lines_of(news)).seq == len(news) > 1
        for line, one in news:
            assert (one.at_ms, one.kind, one.reason, one.subject) == (line.at_ms, line.kind, line.reason, line.subject)
        assert isinstance(claimant_after(news, None), str)


@pytest.mark.parametrize(
    "objects",
    [
        SOUND | {HEAD: b'{"":' + b"[" * 20_000},
        resealed(b""),
        resealed(b'{"":' + b"[" * 20_000),
        resealed(encode({"version": 1, "entries": []})),
        resealed(encode(opened(SOUND)).replace(b'{"writer": "w"}', b"null")),
        resealed(encode(opened(SOUND)).replace(b'"del_2", "at_ms": 2', b'"del_2", "at_ms": 9')),
    ],
    ids=["deep head", "no text", "deep segment", "no entries", "claim of nobody", "entry unlike its line"],
)
def test_malformed_objects_are_refused_as_altered(objects):
    for read in (Authority.read_all, Authority.read_new):
        with pytest.raises(AuthorityUnavailable, match="has been altered"):
            read(reader(objects), START)
