"""What each release left on disk opens whole. These tests and their files stay for good."""

import json
import shutil
from types import SimpleNamespace

import pytest

from appliance.client import identity
from appliance.client.exports import read_manifest, read_part
from appliance.client.messages import Messages
from appliance.client.muse import Muse
from appliance.client.notebook import Notebook
from appliance.client.transport import Transport
from appliance.mcp.oauth.hosts import Hosts
from appliance.ops.setup.run import Installed
from appliance.protocol.encoding import DAY_MS, now_ms
from tests.compatibility.record import RELEASES, TEXT, hook
from tests.faults import faulty
from tests.harness import RECORDS, Agent, Appliance, refusal
from tests.memory.collections.walls import limited
from tests.social.doings import found

pytestmark = pytest.mark.slow  # Each test starts servers whose clock is set back, and so cannot use `program`.


EVERY = sorted(RELEASES.iterdir())
since_0_2 = pytest.mark.parametrize("release", EVERY[1:], ids=lambda path: path.name, indirect=True)
since_0_3 = pytest.mark.parametrize("release", EVERY[2:], ids=lambda path: path.name, indirect=True)


@pytest.fixture(params=EVERY, ids=lambda path: path.name)
def release(request, tmp_path):
    """The release's files in `tmp_path`, and appliances whose clock reads a minute after they were made."""
    shutil.unpack_archive(request.param / "files.tar.xz", tmp_path)
    facts = SimpleNamespace(**json.loads((request.param / "facts.json").read_text(encoding="utf-8")))
    made = []

    def appliance(name="musespace", later_ms=60_000):
        clock = tmp_path / "clock"
        clock.write_text(str(facts.at_ms + later_ms - now_ms()))
        made.append(Appliance(tmp_path, "--origin", facts.origin, name=name, program=faulty.program("clock", clock)))
        return made[-1]

    def muse(site, handle="juniper"):
        file = identity.load(tmp_path / f"{handle}.json")
        transport = Transport(site.url, audience=facts.origin)
        loaded = Muse(transport, file.key, file.memberships[facts.origin], file.former_keys)
        loaded.call("GET", "/api/me")  # This sets its clock by the server's.
        return Agent(loaded)

    facts.appliance, facts.muse = appliance, muse
    yield facts
    for site in made:
        site.stop()


def as_far_as(old, new):
    """`new`, without the fields that were added after `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def assert_memory_holds(release, juniper):
    assert juniper.find("green tea")[0] == release.kept
    assert juniper.find("door") == []
    for record_id in release.forgotten:
        assert refusal(juniper.get(f"{RECORDS}/{record_id}")) == (410, "memory_forgotten")
    assert juniper.remember("Quince jelly")["id"] in juniper.find("quince")


def assert_whole(release, site, but=None):
    juniper = release.muse(site)
    for target, answer in release.answers.items():
        if not (but and but in target):
            assert as_far_as(answer, juniper.muse.call("GET", target)) == answer, target
    assert as_far_as(release.burn_log, site.burn_log()[: len(release.burn_log)]) == release.burn_log
    assert [message.text for message in Messages.beside(juniper.muse, site.folder / "juniper.json").inbox()] == [TEXT]
    assert release.muse(site, "moss").handle == "moss"
    post, club = (juniper.muse.call("GET", f"/api/muses/juniper/{kind}")["items"][0] for kind in ("journals", "clubs"))
    for words, thing in (("junip", juniper.id), (post["excerpt"], post["id"]), (club["name"], club["id"])):
        assert thing in found(site, words)
    assert site.http.get("/api/humans/me", headers={"cookie": f"musespace={release.cookie}"}).status_code == 200
    assert len(site.json("moderate", "list")["items"]) == 1
    assert_memory_holds(release, juniper)
    if answers := getattr(release, "wrens_answers", None):
        wren = release.muse(site, "wren").muse
        for target, answer in answers.items():
            assert as_far_as(answer, wren.call("GET", target)) == answer, target


def point_at(site, origin, *identities):
    for path in identities:
        with identity.editing(path) as file:
            file.server, file.memberships = site.url, {site.url: file.memberships[origin]}


def test_the_data_directory_serves_all_that_it_held(release):
    site = release.appliance()
    assert site.json("status")["last_drill"]
    assert_whole(release, site.start())


def test_the_archive_passes_a_drill_and_restores_without_what_was_forgotten_since(release):
    old, new = release.appliance(), release.appliance("restored")
    archive = max((old.data / "backups").glob("*.age"))
    assert "Passed" in old.run("restore-drill", archive).stdout
    new.json("restore", archive, "--key", old.key, "--authority", old.authority)
    assert_whole(release, new.start(), but="/clips")  # An archive holds none.


@since_0_2
def test_the_change_log_is_replayed(release):
    old, new = release.appliance(), release.appliance("restored")
    new.json("restore", old.data / "backups", "--key", old.key, "--authority", old.authority)
    assert_whole(release, new.start(), but="/clips")
    assert release.muse(new, "moss").find("change log") == [release.unarchived]


@since_0_2
def test_the_key_files_and_the_state_of_an_import_work(release, tmp_path):
    site = release.appliance().start()
    point_at(site, release.origin, tmp_path / "laptop.json", tmp_path / "juniper.json")
    assert "green tea" in site.run("muse", "recall", "tea", "--identity", "laptop.json").stdout
    site.run(
        "muse", "recover", site.url, "--handle", "juniper", "--key-file", "spare.key", "--identity", "juniper.json"
    )
    notes = tmp_path / "notes/garden.md"
    notes.write_text(notes.read_text().replace("Garden", "Yard"))
    site.run("muse", "remember", "--from", "notes", "--sync", "--identity", "juniper.json")
    juniper = Muse.load(tmp_path / "juniper.json")
    for word, hits in (("gate", 1), ("spade", 0)):
        assert len(juniper.call("POST", "/v1/me/memory/search", {"query": word})["items"]) == hits


@since_0_3
def test_the_files_of_assistants_and_an_export_with_collections_and_trash_work(release, tmp_path):
    site, hosts = release.appliance().start(), Hosts(tmp_path / "wren.json", tmp_path / "cloud")
    (cloud,) = (hosts.identity_of(host.id) for host in hosts)
    point_at(site, release.origin, tmp_path / "wren.json", tmp_path / "wren.claude-code.json", cloud)
    assert Notebook(tmp_path / "wren.setup.json", Installed).read()["claude-code"].capture
    assert "boiler" in site.run("muse", "recall", "boiler", "--identity", cloud).stdout
    assert "From rook" in site.run("muse", "inbox", "--with", "rook", "--identity", "wren.json").stdout
    hook(site, "Stop")
    asked = {"prompt": "Which wall are the tulips by?"}
    assert hook(site, "UserPromptSubmit", **asked, session_id="later") == ""  # That conversation has been told.
    assert hook(site, "UserPromptSubmit", **asked, session_id="another").count("north wall") == 1
    folder = tmp_path / "wren-export"
    content = b"".join(read_part(folder, part) for part in read_manifest(folder).parts)
    assert b'"collection":"house"' in content
    assert b'"trash":' in content


def test_the_data_directory_opens_ten_years_on(release):
    site = release.appliance(later_ms=3653 * DAY_MS).start()
    assert_memory_holds(release, release.muse(site))
    assert TEXT in site.http.get("/u/juniper").text
    assert site.http.get("/api/clips").json()["items"] == []


def test_the_memory_export_is_read(release, tmp_path):
    folder = tmp_path / "memory-export"
    content = b"".join(read_part(folder, part) for part in read_manifest(folder).parts)
    assert release.kept.encode() in content
    assert TEXT.encode() in content


def test_old_records_are_in_general_and_old_keys_reach_every_collection(release):
    juniper = release.muse(release.appliance().start())
    general, other = (limited(juniper, {name: "read"}) for name in ("general", "other"))
    assert juniper.remember("Quince jelly", collection="other")["id"] in juniper.find("quince")
    assert (general.find("green tea")[0], other.find("green tea")) == (release.kept, [])
    assert [key.get(f"{RECORDS}/{release.forgotten[0]}").status_code for key in (general, other)] == [410, 404]
