"""Anyone with the recovery key's public half can encrypt to it, so what an archive decrypts to is hostile."""

import io
import tarfile
import tempfile
from pathlib import Path

import pyrage
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives import archive
from appliance.recovery.archives.streams import no_progress
from appliance.storage.keyring import RecoveryKey
from tests.faults.fuzzing import damaged, encode, fuzzing, spliced
from tests.recovery.instances import contents

KEY = RecoveryKey(pyrage.x25519.Identity.generate())
FILES = {name: name.encode() * 50 for name in archive.MEMBERS}
MANIFEST = {
    "version": 1,
    "appliance_version": "1.0",
    "data_as_of": "2026-01-01T00:00:00.000Z",
    "journal_id": "journal_1",
    "journal_seq": 1,
    "files": [{"name": name, "bytes": len(content), "sha256": sha256_hex(content)} for name, content in FILES.items()],
}
SOUND_MANIFEST = encode(MANIFEST)


def member(path, content, **fields):
    header = tarfile.TarInfo(path)
    for field, value in ({"size": len(content)} | fields).items():
        setattr(header, field, value)
    return header.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % 512)


def members(manifest=SOUND_MANIFEST, files=FILES):
    signature = KEY.authority_signer.sign(b"musespace-archive\n1\n" + manifest).encode()
    return [("manifest.json", manifest), ("manifest.sig", signature), *files.items()]


def tar(named):
    return b"".join(member(*one) for one in named) + bytes(1024)


def sealed(plain):
    return pyrage.encrypt(plain, [KEY.identity.to_public()])


def refusal_of(encrypted):
    """None if it unpacks, which must be to the files that were packed. Nothing may ever land beside them."""
    with tempfile.TemporaryDirectory() as outer:
        folder = Path(outer, "inner")
        folder.mkdir()
        try:
            archive.unpack(io.BytesIO(encrypted), "The archive", KEY, folder, no_progress)
        except ArchiveUnreadable as error:
            return str(error)
        finally:
            assert set(contents(Path(outer))) <= {f"inner/{name}" for name in FILES}
        assert contents(folder) == FILES
        return None


ODD_HEADERS = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(["../outside", "keys", "", "x" * 200, "é", *FILES]),
        "type": st.sampled_from([bytes([kind]) for kind in b"\x0001234567LKSxg?"]),
        "linkname": st.just("../outside"),
        "size": st.sampled_from([-512, -1, 0, 1, 512, 2**33, 2**63, 2**80]),
    },
)


@st.composite
def rearranged(draw):
    """The tar with up to three members dropped, repeated, moved, or given another header."""
    named = [(name, content, {}) for name, content in members()]
    for _ in range(draw(st.integers(1, 3))):
        here, there = (draw(st.integers(0, len(named) - 1)) for _ in range(2))
        name, content, _ = one = named[here]
        edit = draw(st.sampled_from(["header", "header", "drop", "repeat", "move"]))
        if edit == "header":
            named[here] = name, content, draw(ODD_HEADERS)
        if edit in ("drop", "move"):
            del named[here]
        if edit in ("repeat", "move"):
            named.insert(there, one)
    return b"".join(member(name, content, **fields) for name, content, fields in named) + bytes(1024)


SOUND = sealed(tar(members()))


def test_the_archive_that_is_fuzzed_is_sound():
    assert refusal_of(SOUND) is None


@fuzzing(100)
@given(spliced(SOUND))
def test_any_change_to_the_encrypted_file_is_refused(encrypted):
    assert (refusal_of(encrypted) is None) == (encrypted == SOUND)


@fuzzing(250)
@given(rearranged() | spliced(tar(members())))
def test_a_changed_tar_is_refused_or_gives_the_same_files(plain):
    assert "\n" not in (refusal_of(sealed(plain)) or "")


@fuzzing(250)
@given(damaged(MANIFEST))
def test_a_changed_manifest_with_a_good_signature_is_refused_or_gives_the_same_files(manifest):
    assert "\n" not in (refusal_of(sealed(tar(members(manifest)))) or "")


def listing(files):
    listed = [{"name": name, "bytes": len(content), "sha256": sha256_hex(content)} for name, content in files.items()]
    return tar(members(encode(MANIFEST | {"files": listed}), files))


@pytest.mark.parametrize(
    ("plain", "complaint"),
    [
        (member("x", b"", type=tarfile.GNUTYPE_LONGNAME, size=2**63), "manifest.json is missing"),
        (member("manifest.json", b"", size=2**33), "manifest.json has the wrong size"),
        (tar(members(files=FILES | {"musespace.db": b"x" * 5000})), "musespace.db has the wrong size"),
        (tar(members(b"[]")), "manifest is malformed"),
        (tar(members(b'{"":' + b"[" * 20_000)), "manifest is malformed"),
        (tar(members(b'{"version": 2}')), "format version 2"),
        (listing(FILES | {"../outside": b"x"}), "manifest lists the wrong files"),
        (listing({}), "manifest lists the wrong files"),
    ],
    ids=["endless name", "huge manifest", "grown member", "no manifest", "deep manifest", "newer", "escape", "empty"],
)
def test_malformed_archives_are_refused_by_cause(plain, complaint):
    assert complaint in refusal_of(sealed(plain))
