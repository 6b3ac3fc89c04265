import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.client import identity
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.keys import SecretKey
from tests.commands import Member


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "identity.json"


@pytest.fixture
def run(server, path):
    return lambda *args, **options: server.run("muse", *args, "--identity", path, **options)


@pytest.fixture
def join(server, run):
    handle = f"m{secrets.token_hex(6)}"
    return lambda *flags, **options: run("join", server.url, "--handle", handle, "--json", *flags, **options)


def test_a_muse_joins_grants_remembers_recalls_and_forgets(run, join):
    join()
    refused = run("remember", "too soon", "--json", exits=1)
    assert refused.stdout == "" and "scope_required" in refused.stderr
    run("grant", "--memory")
    record_id = run("remember", "The kettle is blue").stdout.strip()
    assert record_id in run("recall", "kettles").stdout
    assert json.loads(run("forget", record_id, "--json").stdout)["forgotten"] == [record_id]
    assert run("recall", "kettles").stdout == "Nothing matches.\n"


def test_joining_twice_leaves_the_key_file_and_the_identity_unchanged(join, path):
    first, before = join("--memory").stdout, path.read_bytes()
    assert join("--memory").stdout == join().stdout == first
    assert path.read_bytes() == before
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_joins_at_the_same_time_agree_on_one_key(join, path):
    with ThreadPoolExecutor() as pool:
        answers = {done.stdout for done in pool.map(join, ["--memory"] * 4)}
    assert len(answers) == 1
    assert set(path.parent.iterdir()) == {path, path.with_suffix(".witness.json")}


def test_edits_at_the_same_time_are_all_kept(path):
    def edit(number):
        with identity.editing(path) as file:
            file.memberships[str(number)] = identity.Membership(audience="", actor_id="", handle="")

    identity.create(path, SecretKey.generate())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(edit, range(24)))
    assert len(identity.load(path).memberships) == 24


def test_an_existing_key_joins_and_is_never_overwritten(join, path, tmp_path):
    key, key_file = SecretKey.generate(), tmp_path / "key.json"
    key_file.write_text(json.dumps({"secret": b64(key.seed)}))
    join("--key-file", key_file)
    key_file.write_text(b64(SecretKey.generate().seed))
    assert "never overwritten" in join("--key-file", key_file, exits=2).stderr
    assert identity.load(path).key.seed == key.seed


def test_a_file_that_is_no_identity_is_left_alone(join, path):
    path.parent.mkdir()
    path.write_text("precious")
    failed = join(exits=2)
    assert (failed.stdout, path.read_text()) == ("", "precious")
    assert "not an identity file" in failed.stderr


def test_grant_out_gives_an_agent_only_its_scopes(server, tmp_path):
    member, out = Member(server.url, tmp_path), tmp_path / "agent.json"
    owner = member.path
    member.json("grant", "--scopes", "memory:write,memory:read", "--out", out)
    issued = out.read_bytes()
    assert out.stat().st_mode & 0o777 == 0o600
    assert identity.load(owner).secret.encode() not in issued
    with pytest.raises(BadUsage, match="never overwritten"):
        member.json("grant", "--out", out)
    member.path = out
    record = member.json("remember", "delegated")
    with pytest.raises(ApiError, match="memory:forget"):
        member.json("forget", record["id"])
    for owners_business in ("grant", "rotate", "keys"):
        with pytest.raises(BadUsage, match="console key"):
            member.json(owners_business)
    assert out.read_bytes() == issued
