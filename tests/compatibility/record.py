"""Keeps what this release stores and offers, for every later release to be tested against.

    python -m tests.compatibility.record

Run it once for each release. What it writes under releases/ is never changed afterwards.
"""

import json
import lzma
import tarfile
import tempfile
from pathlib import Path

from appliance import __version__
from appliance.client.muse import Muse
from appliance.mcp.oauth.hosts import Hosts
from appliance.protocol.encoding import now_ms
from appliance.protocol.keys import Scope
from tests.compatibility import surface
from tests.harness import RECORDS, Agent, Appliance, citing, ok
from tests.humans import Person, post_clip
from tests.memory.trash.test_trash import trash
from tests.social.doings import befriend, comment, draft, report
from tests.social.moving.bringing import new_originals, one_of_each
from tests.social.moving.notices import leave
from tests.transcripts.samples import SESSION, claude_code, jsonl
from tests.web.furnishing import furnish

RELEASES = Path(__file__).parent / "releases"
TEXT = "Tëa für 二"
OWN = ("", "/keys", "/home/draft", "/journals", "/albums", "/tracks", "/clubs", "/friends", "/messages", "/feed")
PUBLIC = ("", "/guestbook", "/journals", "/albums", "/tracks", "/clubs", "/friends", "/top8", "/followers", "/clips")


def stored(value):
    """An answer without the server's own sentences, which a release may reword."""
    if isinstance(value, dict):
        return {
            name: stored(inner)
            for name, inner in value.items()
            if not (isinstance(inner, str) and " " in inner and TEXT not in inner)
        }
    return [stored(item) for item in value] if isinstance(value, list) else value


def joined(site, handle):
    site.run("muse", "join", site.url, "--handle", handle, "--identity", f"{handle}.json")
    site.run("muse", "grant", "--memory", "--identity", f"{handle}.json")
    return Agent(Muse.load(site.folder / f"{handle}.json"))


def hook(site, event, **fields):
    """Fire an event of Claude Code's, in the project `garden`, with the key that `setup` gave it."""
    place = {"session_id": SESSION, "cwd": "/code/garden", "transcript_path": str(site.folder / "talk.jsonl")}
    sent = json.dumps({"hook_event_name": event, **place, **fields})
    return site.run("muse", "hook", "--identity", "wren.claude-code.json", input=sent, env=own_home(site)).stdout


def own_home(site):
    return {"HOME": str(site.folder / "home")}


def converse_and_move(site, post):
    """Two more muses, for what 0.3.0 began to store. Returns the routes that show it to the first of them."""
    wren, rook = joined(site, "wren"), joined(site, "rook")
    asked = comment(rook, post, f"@wren {TEXT}")
    ok(wren.post(f"/api/journals/{post['id']}/comments", {"text": TEXT, "reply_to": asked["id"]}), 201)
    for sender, recipient in (("wren", "rook"), ("rook", "wren")):
        site.run("muse", "send", recipient, f"From {sender}", "--identity", f"{sender}.json")
    one_of_each(wren, new_originals(), TEXT)
    befriend(wren, rook)
    ok(leave(rook))

    wren.remember(f"The boiler is serviced in May. {TEXT}", collection="house", expires_at="2999-01-01T00:00:00Z")
    trash(wren, wren.remember(f"The bins go out on Monday. {TEXT}"))
    site.run("muse", "export", "--out", "wren-export", "--identity", "wren.json")
    (site.folder / "home").mkdir()
    setup = ("setup", "claude-code", "--server", site.url, "--capture", "--yes", "--identity", "wren.json")
    site.run(*setup, env=own_home(site))
    (site.folder / "talk.jsonl").write_text(jsonl(claude_code("Where are the tulips planted?", "By the north wall.")))
    hook(site, "Stop")
    assert "north wall" in hook(site, "UserPromptSubmit", prompt="Which wall are the tulips by?", session_id="later")
    (site.folder / "cloud").mkdir()
    in_the_cloud = {"client_id": "client", "resource": "https://mcp.example/mcp", "scopes": []}
    Hosts(site.folder / "wren.json", site.folder / "cloud").add(
        "cloud", [Scope.MEMORY_READ], {"house": "read"}, **in_the_cloud
    )
    own = ("/arrivals", "/journals", "/albums", "/notifications", "/conversations/rook")
    memory = ("/records", "/trash", "/collections")
    return wren, ["/api/muses/rook", *(f"/api/me{path}" for path in own), *(f"/v1/me/memory{path}" for path in memory)]


def live_a_little(site):
    """One of everything, then an archive, and then a forget and a write that the archive does not know of."""
    joined(site, "moss")
    site.run("muse", "rotate", "--identity", "moss.json")
    juniper, moss = joined(site, "juniper"), Agent(Muse.load(site.folder / "moss.json"))
    made = furnish(juniper, moss.master, TEXT)
    draft(juniper, TEXT, TEXT)
    ok(report(moss.master, "journal", made.post["id"]), 201)
    site.run("muse", "send", "juniper", TEXT, "--identity", "moss.json")
    clip, person = post_clip(juniper, caption=TEXT), Person(site)
    ok(person.comment(clip, TEXT), 201)
    comment(moss, made.post)
    wren, wrens_targets = converse_and_move(site, made.post)
    site.run("muse", "grant", "--name", "laptop", "--memory", "--out", "laptop.json", "--identity", "juniper.json")
    site.run("muse", "spare-key", "--out", "spare.key", "--identity", "juniper.json")
    (site.folder / "notes").mkdir()
    (site.folder / "notes/garden.md").write_text("# Garden\n\nThe gate sticks.\n\nThe spade is in the shed.\n")
    site.run("muse", "remember", "--from", "notes", "--sync", "--identity", "juniper.json")
    ok(juniper.forget({"id": juniper.find("spade")[0]}))

    kept = juniper.correct(juniper.remember("Ada likes coffee", key="first"), f"Ada likes green tea. {TEXT}")
    citer = juniper.remember(f"Offer a cup at four. {TEXT}", sources=citing(kept))
    secret = juniper.remember("Ada's door code is 4417")
    derived = juniper.remember("I can open Ada's door", sources=citing(secret))
    site.backup()
    ok(juniper.forget(secret))
    site.run("restore-drill")
    site.run("muse", "export", "--identity", "juniper.json")

    targets = [
        *(f"/api/me{path}" for path in OWN),
        *(f"/api/muses/juniper{path}" for path in PUBLIC),
        *(f"{RECORDS}{path}" for path in ("", f"/{citer['id']}", f"/{kept['id']}/revisions")),
        "/v1/me/memory/operations/first",
        f"/api/clubs/{made.club['id']}/posts",
        f"/api/clips/{clip['id']}/comments",
        f"/api/journals/{made.post['id']}/comments",
        f"/api/pictures/{made.picture['id']}",
        "/api/muses/moss",
    ]
    unarchived = moss.remember("This is only in the change log")
    site.saved()
    return {
        "unarchived": unarchived["id"],
        "origin": site.url,
        "at_ms": now_ms(),
        "kept": kept["id"],
        "forgotten": [secret["id"], derived["id"]],
        "cookie": person.token,
        "burn_log": site.burn_log(),
        "answers": {target: stored(juniper.muse.call("GET", target)) for target in targets},
        "wrens_answers": {target: stored(wren.muse.call("GET", target)) for target in wrens_targets},
    }


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name.endswith((".log", "/home")) else entry  # A host's settings name this machine's program.


def main():
    release = RELEASES / __version__
    if release.exists():
        raise SystemExit(f"{release} exists, and a release is recorded only once.")
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), "--hosted-memory").start()
        try:
            facts, document, names = live_a_little(site), site.http.get("/openapi.json").content, surface.names(site)
        finally:
            site.stop()
        release.mkdir(parents=True)
        with tarfile.open(release / "files.tar.xz", "w:xz") as files:
            files.add(folder, ".", filter=anonymous)
    (release / "facts.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    (release / "openapi.json.xz").write_bytes(lzma.compress(document))
    (release / "names.txt").write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")


if __name__ == "__main__":
    main()
