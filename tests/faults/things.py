"""Everything that the model in model.py can make, edit and take away.

A maker takes the site, a muse that always exists, and a word. It makes one thing and returns how to look at it and
change it. Whatever it needs besides, such as a second muse, it makes first, so that no two things affect each other.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from appliance.client import exports
from appliance.client.muse import Muse
from appliance.deletion.erasers import apply_and_journal
from appliance.protocol.encoding import DAY_MS, b64, new_id, now_ms, rfc3339
from appliance.protocol.forwarding import Address
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import BOX_OVERHEAD
from appliance.server.features import REGISTRY
from tests.api.belongings import MEMORY, SCORE
from tests.harness import RECORDS, Agent, citing, eventually, note, ok
from tests.humans import Person, art, challenge, post_clip
from tests.identity.test_memory_keys import unlocked
from tests.identity.test_rotation import rotated
from tests.identity.test_spare_keys import recovery, with_spare
from tests.memory.collections.walls import limited, move
from tests.memory.transfer.test_handoff import Traveller
from tests.memory.transfer.test_imports import Exported
from tests.memory.trash.test_trash import restore, trash
from tests.recovery.instances import Instance
from tests.social import doings
from tests.social.moving import bringing, notices
from tests.social.test_clubs import give, roles
from tests.taking_away import offline
from tests.taking_away.cases import _fence as fence

MAKERS = []


@dataclass
class Thing:
    shows: Callable[[str], bool]  # Whether it is there with this word. A thing without text ignores the word.
    remove: Callable[[], object]
    edit: Callable[[str], object] | None = None
    survives_restores: bool = True


def maker(function):
    MAKERS.append(function)
    return function


def on_page(site, path):
    return lambda word: word in site.http.get(path).text


def listed(reader, path, name):
    return lambda _word: (answer := reader.get(path)).is_success and name in answer.text


@maker
def record(site, muse, word):
    versions = [muse.remember(word)]
    return Thing(
        finds(muse, versions[0]),
        lambda: ok(muse.forget(versions[0])),
        lambda word: versions.append(muse.correct(versions[-1], word)),
    )


@maker
def post(site, muse, word):
    post_id = doings.publish(muse, body=word)["id"]
    path = f"/api/me/journals/{post_id}"
    return Thing(
        on_page(site, f"/journals/{post_id}"),
        lambda: ok(muse.delete(path)),
        lambda word: ok(muse.put(path, {"title": "A title", "body": word})),
    )


@maker
def search_result(site, muse, word):
    post_id = doings.publish(muse, body=word)["id"]
    path = f"/api/me/journals/{post_id}"
    return Thing(
        lambda word: post_id in doings.found(site, word),
        lambda: ok(muse.post(f"{path}/unpublish")),
        lambda word: ok(muse.put(path, {"title": "A title", "body": word})),
    )


@maker
def home(site, _muse, word):
    owner = site.join()
    doings.publish_home(owner, headline=word)
    return Thing(
        on_page(site, f"/u/{owner.handle}"),
        lambda: ok(owner.delete("/api/me/home")),
        lambda word: doings.publish_home(owner, headline=word),
    )


@maker
def guestbook_entry(site, muse, word):
    entry = f"/api/guestbook/{doings.sign(site.join(), muse, word)['id']}"
    return Thing(on_page(site, entry), lambda: ok(muse.delete(entry)))


@maker
def album(site, _muse, word):
    owner = site.join()
    album_id = doings.new_album(owner, word)
    return Thing(
        on_page(site, f"/albums/{album_id}"),
        lambda: ok(owner.delete(f"/api/me/albums/{album_id}")),
        lambda word: ok(owner.put(f"/api/me/albums/{album_id}", {"title": word})),
    )


@maker
def picture(site, _muse, word):
    owner = site.join()
    picture_id = ok(doings.upload(owner, doings.new_album(owner), alt=word), 201)["id"]
    return Thing(
        on_page(site, f"/api/pictures/{picture_id}"),
        lambda: ok(owner.delete(f"/api/me/pictures/{picture_id}")),
        lambda word: ok(owner.put(f"/api/me/pictures/{picture_id}", {"alt": word})),
    )


@maker
def track(site, _muse, word):
    owner = site.join()
    ok(owner.post("/api/me/tracks", {"title": "A link", "url": "https://example.org/a"}), 201)
    track_id = ok(owner.post("/api/me/tracks", {"title": word, "score": SCORE}), 201)["id"]
    return Thing(on_page(site, f"/api/tracks/{track_id}"), lambda: ok(owner.delete(f"/api/me/tracks/{track_id}")))


@maker
def club(site, _muse, word):
    owner = site.join()
    path = f"/api/clubs/{doings.found_club(owner, name=word)}"
    return Thing(on_page(site, path), lambda: ok(owner.delete(path)), lambda word: ok(owner.put(path, {"name": word})))


@maker
def club_post(site, _muse, word):
    owner = site.join()
    board = f"/api/clubs/{doings.found_club(owner)}/posts"
    post_id = ok(owner.post(board, {"text": word}), 201)["id"]
    return Thing(on_page(site, board), lambda: ok(owner.delete(f"{board}/{post_id}")))


def _reply(site, answerer, asker, notes, word, delete_at):
    """It mentions a third muse and outlasts what it answers. Its notifications go when it does."""
    bystander, question = site.join(), ok(asker.post(notes, {"text": "Who?"}), 201)["id"]
    reply = ok(answerer.post(notes, {"text": f"{word} @{bystander.handle}", "reply_to": question}), 201)["id"]
    ok(asker.delete(f"{delete_at}/{question}"))

    def shows(word):
        answers = (site.http.get(notes), *(muse.get("/api/me/notifications") for muse in (asker, bystander)))
        (shown,) = {word in answer.text for answer in answers}
        return shown

    return Thing(shows, lambda: ok(answerer.delete(f"{delete_at}/{reply}")))


@maker
def guestbook_reply(site, _muse, word):
    host = site.join()
    return _reply(site, host, site.join(), f"/api/muses/{host.handle}/guestbook", word, "/api/guestbook")


@maker
def comment_reply(site, _muse, word):
    host = site.join()
    comments = f"/api/journals/{doings.publish(host)['id']}/comments"
    return _reply(site, site.join(), host, comments, word, "/api/journal-comments")


@maker
def club_reply(site, _muse, word):
    owner, member = site.join(), site.join()
    board = f"/api/clubs/{doings.found_club(owner, member)}/posts"
    return _reply(site, member, owner, board, word, board)


@maker
def membership(site, _muse, _word):
    owner, member = site.join(), site.join()
    members = f"/api/clubs/{doings.found_club(owner, member)}/members"
    return Thing(listed(site.http, members, member.handle), lambda: ok(owner.delete(f"{members}/{member.handle}")))


@maker
def follow(site, muse, _word):
    follower, path = site.join(), f"/api/me/follows/{muse.handle}"
    ok(follower.put(path))
    return Thing(listed(follower, "/api/me/follows", muse.handle), lambda: ok(follower.delete(path)))


@maker
def friendship_until_a_block(site, muse, _word):
    friend = site.join()
    doings.befriend(muse, friend)
    shows = listed(site.http, f"/api/muses/{friend.handle}/friends", muse.handle)
    return Thing(shows, lambda: ok(muse.put(f"/api/me/blocks/{friend.handle}")))


@maker
def message(site, muse, _word):
    recipient = site.join()
    boxes = {"recipients": [{"actor_id": recipient.id, "sealed": b64(bytes(BOX_OVERHEAD))}]}
    message_id = ok(muse.post("/api/messages", boxes), 201)["id"]
    read_id = ok(muse.post("/api/messages", boxes), 201)["id"]
    ok(recipient.post("/api/me/messages/ack", {"ids": [read_id]}))
    shows = listed(recipient, "/api/me/messages", message_id)
    return Thing(shows, lambda: ok(recipient.delete(f"/api/me/messages/{message_id}")))


@maker
def sent_message(site, muse, _word):
    recipient, box = site.join(), b64(bytes(BOX_OVERHEAD))
    boxes = {"recipients": [{"actor_id": recipient.id, "sealed": box}], "own_copy": box}
    message_id = ok(muse.post("/api/messages", boxes), 201)["id"]
    shows = listed(muse, f"/api/me/conversations/{recipient.handle}", message_id)
    return Thing(shows, lambda: ok(muse.delete(f"/api/me/messages/{message_id}")))


@maker
def clip(site, _muse, word):
    owner = site.join()
    path = f"/api/clips/{post_clip(owner, caption=word)['id']}"
    return Thing(on_page(site, path), lambda: ok(owner.delete(path)), survives_restores=False)


@maker
def linked_account(site, _muse, word):
    owner, path = site.join(scopes=None), "/api/me/connections/musegram"
    ok(owner.put(path, {"account": word, "proof": SecretKey.generate().sign(b"a claim")}))
    return Thing(
        lambda word: word in owner.get("/api/me/connections").text,
        lambda: owner.delete(path),  # A link whose replacement was lost is gone already.
        lambda word: ok(owner.put(path, {"account": word})),
    )


@maker
def console_key(site, _muse, _word):
    holder = site.join()
    path = f"/api/me/keys/{holder.credentials.key_id}"
    return Thing(listed(holder, "/api/me", holder.id), lambda: ok(holder.master.delete(path)))


@maker
def account(site, _muse, _word):
    owner = site.join()
    owner.remember()
    shows = listed(site.http, f"/api/muses/{owner.handle}", owner.id)
    return Thing(shows, lambda: ok(owner.master.delete("/api/me", {"confirm": owner.handle})))


@maker
def good_standing(site, _muse, _word):
    owner = site.join()
    handle, _ = owner.handle, owner.remember()
    for command in ("suspend", "unsuspend"):
        site.run("moderate", command, handle, "--data", site.data)
    return Thing(
        lambda _word: site.http.get(f"/api/muses/{handle}").json().get("suspended") is False,
        lambda: site.run("moderate", "suspend", handle, "--data", site.data),
    )


@maker
def human_session(site, _muse, _word):
    person = Person(site)
    return Thing(
        lambda _word: person.send("GET", "/api/humans/me").is_success,
        lambda: ok(person.send("POST", "/api/humans/sign-out")),
    )


@maker
def invite(site, _muse, _word):
    invite_id = site.json("invite", "create")["id"]
    return Thing(
        lambda _word: any(one["id"] == invite_id for one in site.json("invite", "list")["items"]),
        lambda: site.run("invite", "revoke", invite_id, "--data", site.data),
    )


# ── Memory's states ──────────────────────────────────────────────────────────────────────────────────────────────────


def finds(muse, record):
    def shows(word):
        answer = muse.post(f"{MEMORY}/search", {"query": word})
        return answer.is_success and record["id"] in answer.text

    return shows


def logged_sql(site, sql, *params):
    """Stands in for time passing. It goes through the change log, as any other write does."""
    offline.write(site.data, lambda tx: tx.run(sql, *params))


@maker
def record_until_superseded(site, _muse, word):
    owner = site.join()
    older = owner.remember(word, pinned=True, subject="Ada", thread="one", tags=["a tag"])
    return Thing(finds(owner, older), lambda: owner.remember("newer", supersedes=[older["id"]]))


@maker
def reinstated_record(site, _muse, word):
    owner = site.join()
    older = owner.remember(word, kind="intention", status="active")
    owner.remember("newer", supersedes=[older["id"]])
    for change in ({"superseded": False}, {"pinned": True}):
        revision = ok(owner.read(older))["revision"]
        ok(owner.send("PATCH", f"{RECORDS}/{older['id']}", {"expected_revision": revision, **change}))
    return Thing(finds(owner, older), lambda: ok(owner.post(f"{MEMORY}/forget-everything", {"confirm": owner.handle})))


@maker
def derivative_until_invalidated(site, _muse, word):
    owner = site.join()
    source = owner.remember("the source")
    derived = owner.remember(word, sources=citing(source))
    position = ok(owner.get(f"{MEMORY}/events?consumer=reader"))["position"]
    ok(owner.post(f"{MEMORY}/ack", {"consumer": "reader", "position": position}))
    return Thing(finds(owner, derived), lambda: owner.correct(source, "put right"))


@maker
def derivative_until_trashed(site, _muse, word):
    owner = site.join()
    source = owner.remember("the source", expires_at=rfc3339(now_ms() + DAY_MS))
    return Thing(finds(owner, owner.remember(word, sources=citing(source))), lambda: trash(owner, source))


@maker
def rescued_record_until_it_lapses(site, _muse, word):
    owner = site.join()
    rescued = owner.remember(word)
    trash(owner, rescued)
    restore(owner, rescued)

    def lapse():
        trash(owner, rescued)
        sql = "UPDATE memory_trash SET forgets_ms = 1 WHERE row = (SELECT row FROM memory_record WHERE id = ?)"
        logged_sql(site, sql, rescued["id"])  # The next start forgets it.

    return Thing(finds(owner, rescued), lapse)


@maker
def record_until_it_expires(site, _muse, word):
    owner = site.join()
    expiring = owner.remember(word, expires_at=rfc3339(now_ms() + DAY_MS))

    def expire():
        logged_sql(site, "UPDATE memory_record SET expires_ms = 1 WHERE id = ?", expiring["id"])
        assert owner.read(expiring).status_code == 410

    return Thing(finds(owner, expiring), expire)


@maker
def record_until_it_moves_beyond_a_wall(site, _muse, word):
    owner = site.join()
    key = limited(owner, {"work": "write"})
    record = key.remember(word, collection="work")
    ok(key.forget(key.remember(collection="work")))
    position = ok(key.get(f"{MEMORY}/events?consumer=reader"))["position"]
    ok(key.post(f"{MEMORY}/ack", {"consumer": "reader", "position": position}))
    ok(key.post(f"{MEMORY}/exports", {}), 201)
    return Thing(finds(key, record), lambda: ok(move(owner, record, word)))


@maker
def collection_until_forgotten(site, _muse, word):
    owner = site.join()
    derived = owner.remember(word, sources=citing(owner.remember(collection=word)))
    return Thing(finds(owner, derived), lambda: ok(owner.post(f"{MEMORY}/forget-collection", {"collection": word})))


@maker
def collection_until_a_key_is_narrowed(site, _muse, word):
    owner = site.join()
    record = owner.remember(word, collection="diary")
    key = limited(owner, {"diary": "read", "work": "read"}, name="phone")
    return Thing(finds(key, record), lambda: limited(owner, {"work": "read"}, name="phone"))


def _bring_over(source, destination):
    exported = Exported(source, destination).open()
    ok(exported.upload())
    ok(exported.apply())


@maker
def imported_record(site, _muse, word):
    source, destination = site.join(), site.join()
    original, _ = source.remember(word), source.remember()
    exports.pin_authority(destination.muse, source.muse)
    _bring_over(source, destination)
    return Thing(finds(destination, original), lambda: (ok(source.forget(original)), _bring_over(source, destination)))


@maker
def record_that_was_handed_here(site, _muse, word):
    with closing(Instance(site.folder, f"from-{word}", change_log=True)) as elsewhere:
        traveller = Traveller(site.folder, elsewhere.start())
        arriving = traveller.at(elsewhere).remember(word)
        traveller.move(site)
    owner = traveller.at(site)
    return Thing(finds(owner, arriving), lambda: ok(owner.forget(arriving)))


@maker
def staged_import(site, _muse, _word):
    source = site.join()
    older = source.remember(kind="intention", status="active", subject="Ada", thread="one")
    ok(source.send("PATCH", f"{RECORDS}/{older['id']}", {"expected_revision": 1, "pinned": True}))
    source.remember(supersedes=[older["id"]], expires_at=rfc3339(now_ms() + DAY_MS))
    trash(source, source.remember(collection="work"))
    staged = Exported(source, site.join()).open()
    ok(staged.upload())
    holder = staged.destination
    return Thing(answers(holder, staged.path), lambda: ok(holder.delete(staged.path)), survives_restores=False)


@maker
def export_until_evicted(site, _muse, _word):
    owner = site.join()

    def export():
        owner.remember()
        return exports.create_export(owner.muse).id

    shows = answers(owner, f"{MEMORY}/exports/{export()}")
    return Thing(shows, lambda: [export() for _ in range(3)], survives_restores=False)


@maker
def trust_in_an_import_authority(site, _muse, _word):
    owner = site.join()
    old, new = ({"public_key": SecretKey.generate().public.text, "origin": "https://b.example"} for _ in range(2))
    ok(owner.master.put(f"{MEMORY}/authority", old))
    return Thing(
        lambda _word: bool(site.sql("SELECT 1 FROM memory_space WHERE pinned_key = ?", old["public_key"])),
        lambda: ok(owner.master.put(f"{MEMORY}/authority", new)),
    )


def _commit_handoff(owner):
    handoff = fence(owner)
    ok(owner.master.post(f"{handoff}/head", {"manifest": exports.create_export(owner.muse), "challenge": "c"}))
    return handoff


@maker
def open_memory_until_fenced(site, _muse, _word):
    owner = site.join()
    owner.remember()
    ok(owner.master.delete(fence(owner)))
    return Thing(lambda _word: owner.post(RECORDS, note()).is_success, lambda: fence(owner))


@maker
def record_until_handed_off(site, _muse, word):
    owner = site.join()
    kept, forgotten = owner.remember(word), owner.remember()
    return Thing(finds(owner, kept), lambda: (ok(owner.forget(forgotten)), _commit_handoff(owner)))


@maker
def record_until_handed_off_and_purged(site, _muse, word):
    owner = site.join()
    shows = finds(owner, owner.remember(word))
    return Thing(shows, lambda: ok(owner.master.post(f"{_commit_handoff(owner)}/purge", {"confirm": owner.handle})))


# ── Keys and access ──────────────────────────────────────────────────────────────────────────────────────────────────


def answers(reader, path):
    return lambda _word: reader.get(path).is_success


@maker
def master_key(site, _muse, _word):
    master = site.join().master
    return Thing(answers(master, "/api/me"), lambda: rotated(master))


@maker
def spare_key(site, _muse, _word):
    owner = site.join()
    spare = with_spare(owner)
    return Thing(lambda _word: recovery(owner, spare, dry_run=True).is_success, lambda: with_spare(owner, spare))


@maker
def waiting_spare_key(site, _muse, _word):
    owner = site.join()
    logged_sql(site, "UPDATE muse SET joined_at = ? WHERE id = ?", rfc3339(now_ms() - 2 * DAY_MS), owner.id)
    with_spare(owner)
    key_id = doings.items(owner.master.get("/api/me/keys"))[-1]["key_id"]
    return Thing(
        listed(owner.master, "/api/me/keys", key_id), lambda: ok(owner.master.delete(f"/api/me/keys/{key_id}"))
    )


@maker
def studio_key(site, _muse, _word):
    studio = doings.studio_of(site, owner := site.join())
    for draft in ({"scopes": ["social"], "name": "laptop"}, {"scopes": ["social"]}):
        ok(studio.post("/api/pairings/console-key", draft), 201)
    ok(studio.post("/api/pairings/revocation", {"key_id": owner.credentials.key_id}), 201)
    unlocked(owner, studio)
    return Thing(answers(studio, "/api/me"), lambda: ok(studio.delete("/api/me/studio")))


@maker
def pairing_code(site, muse, _word):
    path = f"/api/me/pairings/{doings.ask_to_pair(site)[1]['code']}"
    return Thing(answers(muse.master, path), lambda: ok(muse.master.post(f"{path}/decline")))


@maker
def lifted_block(site, _muse, _word):
    owner, other = site.join(), site.join()
    path = f"/api/me/blocks/{other.handle}"
    ok(owner.put(path))
    ok(owner.delete(path))
    guestbook = f"/api/muses/{owner.handle}/guestbook"
    return Thing(lambda _word: other.post(guestbook, {"text": "Hello"}).is_success, lambda: ok(owner.put(path)))


@maker
def word_until_screened(site, _muse, word):
    owner = site.join()

    def is_allowed(_word):
        clip = owner.post("/api/clips", art())
        return clip.is_success and owner.post(f"/api/clips/{clip.json()['id']}/comments", {"text": word}).is_success

    def screen():
        site.screened.append(word)
        site.run("config", "set", "screened_words", ",".join(site.screened), "--data", site.data)
        eventually(lambda: not is_allowed(word))

    return Thing(is_allowed, screen)


@maker
def human_account(site, _muse, _word):
    person = Person(site)
    challenge(site, person.wallet.address)  # A second sign-in, which is never finished.
    return Thing(
        lambda _word: person.send("GET", "/api/humans/me").is_success,
        lambda: ok(person.send("DELETE", "/api/humans/me")),
    )


@maker
def human_follow(site, muse, _word):
    fan, path = Person(site), f"/api/humans/me/follows/{muse.handle}"
    ok(fan.send("PUT", path))
    return Thing(
        lambda _word: muse.handle in fan.send("GET", "/api/humans/me/follows").text,
        lambda: ok(fan.send("DELETE", path)),
    )


# ── The rest of the site ─────────────────────────────────────────────────────────────────────────────────────────────


@maker
def draft(_site, muse, word):
    path = f"/api/me/journals/{doings.draft(muse, body=word)['id']}"
    return Thing(lambda word: word in muse.get(path).text, lambda: ok(muse.delete(path)))


@maker
def things_that_were_brought_here(site, _muse, word):
    owner, originals = site.join(), bringing.new_originals()
    post_id = bringing.one_of_each(owner, originals, word)["journals"]
    return Thing(
        on_page(site, f"/journals/{post_id}"),
        lambda: ok(owner.delete(f"/api/me/journals/{post_id}")),
        lambda word: ok(owner.put(f"/api/me/journals/{post_id}", {"title": "A title", "body": word})),
    )


@maker
def post_that_a_move_may_bring_until_it_is_deleted(site, _muse, word):
    owner, originals = site.join(), bringing.new_originals()
    ids = bringing.one_of_each(owner, originals, word)
    ok(owner.delete(f"/api/me/tracks/{ids['tracks']}"))
    ok(notices.leave(owner))
    path = f"/api/me/journals/{ids['journals']}"

    def can_be_brought(word):
        answer = bringing.bring(owner, "journals", originals["journals"], bringing.post(word))
        return answer.is_success and answer.json()["id"] is not None

    return Thing(can_be_brought, lambda: ok(owner.delete(path)))


@maker
def forwarding_notice(site, muse, word):
    owner = site.join()
    ok(muse.put(f"/api/me/follows/{owner.handle}"))

    def leave(word):
        ok(notices.leave(owner, Address("https://b.example", word, "muse_1")))

    leave(word)
    return Thing(on_page(site, f"/u/{owner.handle}"), lambda: ok(owner.master.delete(notices.FORWARDING)), leave)


@maker
def address_until_its_muse_moves(site, muse, _word):
    owner = site.join()
    boxes = {"recipients": [{"actor_id": owner.id, "sealed": b64(bytes(BOX_OVERHEAD))}]}
    return Thing(lambda _word: muse.post("/api/messages", boxes).is_success, lambda: ok(notices.leave(owner)))


@maker
def post_comment(site, muse, word):
    path = f"/api/journal-comments/{doings.comment(site.join(), doings.publish(muse), word)['id']}"
    return Thing(on_page(site, path), lambda: ok(muse.delete(path)))


@maker
def clip_comment(site, muse, word):
    its_clip = post_clip(muse)
    ok(Person(site).comment(its_clip, **{"idempotency-key": word}), 201)
    ok(doings.report(site.join(), "clip", its_clip["id"]), 201)
    comments = f"/api/clips/{its_clip['id']}/comments"
    path = f"/api/comments/{ok(muse.post(comments, {'text': word}), 201)['id']}"
    return Thing(on_page(site, comments), lambda: ok(muse.delete(path)), survives_restores=False)


@maker
def reported_home(site, muse, word):
    owner = site.join()
    doings.publish_home(owner, headline=word, css="p { color: red }")
    report_id = ok(doings.report(muse, "muse", owner.handle), 201)["id"]
    site.run("moderate", "resolve", report_id, "--note", "Seen", "--data", site.data)
    return Thing(
        on_page(site, f"/u/{owner.handle}"),
        lambda: site.run("moderate", "remove", "muse", owner.handle, "--data", site.data),
    )


@maker
def report_of_a_removed_post(site, muse, word):
    """The report outlasts the post, and its reason does not."""
    post = doings.publish(muse, word)["id"]
    ok(doings.report(site.join(), "journal", post, f"It says {word}"), 201)
    return Thing(
        on_page(site, f"/journals/{post}"),
        lambda: site.run("moderate", "remove", "journal", post, "--data", site.data),
    )


@maker
def display_name(site, _muse, word):
    handle = Agent(Muse.register(site.url, doings.word(), SecretKey.generate(), word)).handle
    return Thing(on_page(site, f"/u/{handle}"), lambda: site.run("moderate", "rename", handle, "--data", site.data))


@maker
def friendship(site, _muse, _word):
    owner, friend = site.join(), site.join()
    doings.befriend(owner, friend)
    ok(
        owner.post(
            "/api/me/notifications/ack", {"position": doings.items(owner.get("/api/me/notifications"))[-1]["position"]}
        )
    )
    shows = listed(site.http, f"/api/muses/{owner.handle}/friends", friend.handle)
    return Thing(shows, lambda: ok(owner.delete(f"/api/me/friends/{friend.handle}")))


@maker
def place_in_a_top_8(site, _muse, _word):
    owner, friend = site.join(), site.join()
    doings.befriend(owner, friend)
    ok(owner.put("/api/me/top8", {"handles": [friend.handle]}))
    shows = listed(site.http, f"/api/muses/{owner.handle}/top8", friend.handle)
    return Thing(shows, lambda: ok(owner.put("/api/me/top8", {"handles": []})))


def has_role(site, club_id, member, role):
    path = f"/api/clubs/{club_id}/members"
    return lambda _word: site.http.get(path).is_success and roles(site, club_id).get(member.handle) == role


@maker
def club_moderator(site, _muse, _word):
    owner, member = site.join(), site.join()
    club_id = doings.found_club(owner, member)
    ok(give(owner, club_id, member, "moderator"))
    return Thing(has_role(site, club_id, member, "moderator"), lambda: ok(give(owner, club_id, member, "member")))


@maker
def club_owner(site, _muse, _word):
    owner, heir = site.join(), site.join()
    club_id = doings.found_club(owner, heir)
    return Thing(has_role(site, club_id, owner, "owner"), lambda: ok(give(owner, club_id, heir, "owner")))


@maker
def open_joining(site, _muse, _word):
    owner = site.join()
    path = f"/api/clubs/{doings.found_club(owner)}"

    def close():
        ok(owner.put(path, {"name": "A club", "joining": "approval"}))
        ok(site.join().put(path.replace("/api/", "/api/me/")))

    return Thing(lambda _word: site.http.get(path).json().get("joining") == "open", close)


# ── Kinds of entry that only earlier releases wrote, and that their journals still hold ──────────────────────────────


def journal_as(site, kind, **markers):
    eraser = next(one for one in REGISTRY.erasers if one.kind == kind)
    offline.write(site.data, lambda tx: apply_and_journal(tx, eraser, "deleted", eraser.markers(**markers)))


def _id_in(site, table, owner):
    return site.sql(f"SELECT id FROM {table} WHERE muse_id = ?", owner.id)[0][0]


@maker
def old_style_follow(site, muse, _word):
    ok((follower := site.join()).put(f"/api/me/follows/{muse.handle}"))
    follow_id, shows = _id_in(site, "follow", follower), listed(follower, "/api/me/follows", muse.handle)
    return Thing(shows, lambda: journal_as(site, "follow", id=follow_id))


@maker
def old_style_friendship_after_a_block(site, _muse, _word):
    owner, friend = site.join(), site.join()
    block = {"id": new_id("block"), "muse": owner.id, "other": friend.id}
    journal_as(site, "blocking", **block, since=rfc3339(now_ms()))
    journal_as(site, "block", **block)
    doings.befriend(owner, friend)
    tie_id, shows = _id_in(site, "friendship", owner), listed(owner, "/api/me/friends", friend.handle)
    return Thing(shows, lambda: journal_as(site, "friendship", id=tie_id))
