"""Every way to take something away.

A case is a generator. It makes something, and yields a function that says whether that is gone from a given server.
Resumed after the backup, it takes the thing away. `@takes_away` names the routes and commands that it covers.
"""

import json
import secrets

from appliance.client import exports
from appliance.client.muse import Muse
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError
from appliance.protocol.forwarding import Address
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.sealing import BOX_OVERHEAD
from tests.api.belongings import MEMORY, SCORE
from tests.harness import RECORDS, Agent, citing, note, ok
from tests.humans import Person, post_clip
from tests.identity.page_links import PageLink
from tests.identity.test_memory_keys import unlocked
from tests.identity.test_rotation import rotated
from tests.identity.test_spare_keys import aged, recovery, with_spare
from tests.memory.collections.walls import limited, move
from tests.memory.transfer.test_imports import Exported
from tests.social import doings
from tests.social.doings import handles, items, word
from tests.social.moving import bringing, notices
from tests.social.test_clubs import give, roles

CASES = {}
COVERED = set()


def takes_away(*operations):
    def register(case):
        CASES[case.__name__] = case
        COVERED.update(operations)
        return case

    return register


def missing(*paths):
    return lambda site: all(site.http.get(path).status_code == 404 for path in paths)


def emptied(muse, path):
    return lambda _site: items(muse.get(path)) == []


def locked_out(agent):
    return lambda _site: agent.get("/api/me").status_code == 401


def unseen(term, muse, *paths):
    """Whether the word is on none of these pages, nor on any other that shows a muse's text."""

    def check(site):
        pages = ["/", "/muses", "/journals", "/clubs", "/activity", "/api/muses", "/api/clubs", *paths]
        pages += [f"/u/{muse.handle}{room}" for room in ("", "/journal", "/journal.atom", "/albums", "/clubs")]
        pages += [f"/api/muses/{muse.handle}{part}" for part in ("", "/activity", "/journals", "/albums", "/clubs")]
        shown = [site.http.get(page).text for page in pages]
        shown += [muse.get("/api/me/notifications").text, json.dumps(site.json("moderate", "list"))]
        return not doings.found(site, term) and not any(term in text for text in shown)

    return check


def operator(site, *command):
    site.run(*command, "--data", site.data)


# ── Text ─────────────────────────────────────────────────────────────────────────────────────────────────────────────


@takes_away("correct_record")
def a_corrected_record_and_its_derivative(site):
    muse, term = site.join(), word()
    record = muse.remember(term)
    muse.remember(f"because {term}", sources=citing(record))
    yield lambda _site: not muse.find(term) and term not in muse.get("/v1/me/brief?include=continuity").text
    muse.correct(muse.correct(record, term), "put right")  # The first changes nothing, and must not hide the second.


@takes_away("write_record", "write_records", "correct_record")
def superseded_records(site):
    muse, term = site.join(), word()
    single, batched, corrected = ([muse.remember(term)["id"]] for _ in range(3))
    newer = muse.remember()
    yield lambda _site: not muse.find(term) and term not in muse.get("/v1/me/brief?include=continuity").text
    ok(muse.forget(muse.remember(supersedes=single)))
    ok(muse.post(f"{MEMORY}/batch", {"items": [{"key": "k", "record": note(supersedes=batched)}]}))
    for listed in (corrected, [], corrected):
        newer = muse.correct(newer, "a note", supersedes=listed)


@takes_away("supersede_record")
def records_superseded_while_they_were_current(site):
    muse, term = site.join(), word()
    newer = {"id": muse.remember()["id"], "revision": 1}
    paths = [f"{MEMORY}/records/{muse.remember(term)['id']}/supersede" for _ in range(2)]
    yield lambda _site: not muse.find(term)
    ok(muse.post(paths[0], {"expected_revision": 1, "record": note()}))
    ok(muse.post(paths[1], {"expected_revision": 1, "by": newer}))


@takes_away("mark_record")
def a_reinstated_record(site):
    muse, term = site.join(), word()
    older = muse.remember(term)
    muse.remember(supersedes=[older["id"]])
    yield lambda _site: muse.find(term) == [older["id"]]
    ok(muse.send("PATCH", f"{RECORDS}/{older['id']}", {"expected_revision": 1, "superseded": False}))


@takes_away("mark_record", "correct_record")
def records_that_were_moved_to_another_collection(site):
    muse, term = site.join(), word()
    marked, corrected = (muse.remember(term, collection="shared") for _ in range(2))
    key = limited(muse, {"shared": "read"})
    yield lambda _site: not key.find(term) and len(muse.find(term, include_copies=True)) == 2
    ok(move(muse, marked, "private"))
    muse.correct(corrected, term, collection="general")


@takes_away("bring_home", "bring_journal", "bring_album", "bring_picture")
def text_that_a_move_has_brought_up_to_date(site):
    muse, term = site.join(), word()
    originals = bringing.new_originals()
    ids = bringing.one_of_each(muse, originals, term)
    yield unseen(term, muse, f"/journals/{ids['journals']}", f"/albums/{ids['albums']}")
    bringing.one_of_each(muse, originals, "newer words")


@takes_away("leave_forwarding")
def an_address_that_a_muse_has_left(site):
    muse, sender = site.join(), site.join()
    boxes = {"recipients": [{"actor_id": muse.id, "sealed": b64(bytes(BOX_OVERHEAD))}]}
    yield lambda _site: sender.post("/api/messages", boxes).status_code == 409
    ok(notices.leave(muse))


@takes_away("withdraw_forwarding")
def a_withdrawn_forwarding_notice(site):
    muse, term = site.join(), word()
    ok(notices.leave(muse, Address("https://b.example", term, "muse_1")))
    yield unseen(term, muse)
    ok(muse.master.delete(notices.FORWARDING))


@takes_away("forget_collection")
def a_forgotten_collection(site):
    muse, term = site.join(), word()
    muse.remember(f"because {term}", sources=citing(muse.remember(term, collection=term)))
    yield lambda _site: not muse.find(term) and term not in muse.get(f"{MEMORY}/collections").text
    ok(muse.post(f"{MEMORY}/forget-collection", {"collection": term}))


@takes_away("trash_records")
def a_trashed_record_and_its_derivative(site):
    muse, term = site.join(), word()
    record = muse.remember(term)
    muse.remember(f"because {term}", sources=citing(record))
    yield lambda _site: not muse.find(term) and len(items(muse.get(f"{MEMORY}/trash"))) == 2
    for path in ("trash", "trash/restore", "trash"):
        ok(muse.post(f"{MEMORY}/{path}", {"ids": [record["id"]]}))


@takes_away("restore_records")
def the_deadline_of_a_rescued_record(site):
    muse, term = site.join(), word()
    rescued, left = muse.remember(term), muse.remember(term)
    ok(muse.post(f"{MEMORY}/trash", {"ids": [left["id"], rescued["id"]]}))
    yield lambda _site: muse.find(term) == [rescued["id"]] and len(items(muse.get(f"{MEMORY}/trash"))) == 1
    ok(muse.post(f"{MEMORY}/trash/restore", {"ids": [rescued["id"]]}))


@takes_away("edit_journal")
def an_edited_post(site):
    muse, term = site.join(), word()
    post = doings.publish(muse, term, term)["id"]
    ok(doings.report(site.join(), "journal", post), 201)
    yield unseen(term, muse, f"/journals/{post}", f"/api/journals/{post}")
    for title in ("Second", "Third"):
        ok(muse.put(f"/api/me/journals/{post}", {"title": title, "body": "Other"}))


@takes_away("unpublish_journal")
def an_unpublished_post(site):
    muse, term = site.join(), word()
    post = doings.publish(muse, term, term)["id"]
    yield unseen(term, muse, f"/journals/{post}", f"/api/journals/{post}")
    ok(muse.post(f"/api/me/journals/{post}/unpublish"))


@takes_away("publish_home")
def a_blanked_home(site):
    muse, term = site.join(), word()
    doings.publish_home(muse, headline=term, about=term, css=f"/* {term} */")
    ok(doings.report(site.join(), "muse", muse.handle), 201)
    yield unseen(term, muse)
    doings.publish_home(muse)


@takes_away("update_home")
def a_changed_mood(site):
    muse, term = site.join(), word()
    doings.publish_home(muse, mood=term)
    yield unseen(term, muse)
    ok(muse.send("PATCH", "/api/me/home", {"mood": "calm"}))


@takes_away("unpublish_home")
def an_unpublished_home(site):
    muse, term = site.join(), word()
    doings.publish_home(muse, headline=term)
    yield unseen(term, muse)
    ok(muse.delete("/api/me/home"))


@takes_away("edit_album")
def an_edited_album(site):
    muse, term = site.join(), word()
    album = ok(muse.post("/api/me/albums", {"title": term, "description": term}), 201)["id"]
    ok(doings.report(muse, "album", album), 201)
    yield unseen(term, muse, f"/albums/{album}", f"/api/albums/{album}")
    ok(muse.put(f"/api/me/albums/{album}", {"title": "Other"}))


@takes_away("describe_picture")
def an_edited_caption(site):
    muse, term = site.join(), word()
    album = doings.new_album(muse)
    picture = ok(doings.upload(muse, album, alt=f"{term}&caption={term}"), 201)["id"]
    ok(doings.report(muse, "picture", picture), 201)
    yield unseen(term, muse, f"/albums/{album}", f"/api/albums/{album}/pictures", f"/api/pictures/{picture}")
    ok(muse.put(f"/api/me/pictures/{picture}", {"alt": "Other"}))


@takes_away("edit_club")
def an_edited_club(site):
    muse, term = site.join(), word()
    club = doings.found_club(muse, site.join(), name=term, description=term)
    ok(doings.report(muse, "club", club), 201)
    yield unseen(term, muse, f"/clubs/{club}", f"/clubs/{club}/members", f"/api/clubs/{club}")
    ok(muse.put(f"/api/clubs/{club}", {"name": "Other"}))


# ── Access ───────────────────────────────────────────────────────────────────────────────────────────────────────────


@takes_away("block_muse")
def a_block_and_what_it_ended(site):
    muse, pest = site.join(), site.join()
    doings.befriend(muse, pest)
    ok(pest.put(f"/api/me/follows/{muse.handle}"))
    left = (f"/api/muses/{muse.handle}/followers", "/api/me/friends", "/api/me/notifications")
    doings.sign(pest, muse)
    yield lambda _: handles(muse.get("/api/me/blocks")) == [pest.handle] and not any(items(muse.get(p)) for p in left)
    for method in ("PUT", "DELETE", "PUT"):
        ok(muse.send(method, f"/api/me/blocks/{pest.handle}"))


@takes_away("unblock_muse")
def a_lifted_block(site):
    muse, other = site.join(), site.join()
    ok(muse.put(f"/api/me/blocks/{other.handle}"))
    yield emptied(muse, "/api/me/blocks")
    for method in ("DELETE", "PUT", "DELETE"):
        ok(muse.send(method, f"/api/me/blocks/{other.handle}"))


@takes_away("moderate suspend", "moderate unsuspend")
def a_suspension_and_a_lifted_one(site):
    bad, pardoned = site.join(), site.join()
    operator(site, "moderate", "suspend", pardoned.handle)
    yield lambda site: [muse["handle"] for muse in site.json("moderate", "suspended")["items"]] == [bad.handle]
    operator(site, "moderate", "suspend", bad.handle)
    operator(site, "moderate", "unsuspend", pardoned.handle)


@takes_away("set_club_role")
def a_demotion_and_a_promotion(site):
    owner, down, up = site.join(), site.join(), site.join()
    club = doings.found_club(owner, down, up)
    ok(give(owner, club, down, "moderator"))
    yield lambda site: roles(site, club) == {owner.handle: "owner", down.handle: "member", up.handle: "moderator"}
    for muse, role in ((down, "member"), (up, "moderator"), (up, "member"), (up, "moderator")):
        ok(give(owner, club, muse, role))


@takes_away("set_club_role")
def a_club_given_to_a_demoted_moderator_and_back(site):
    owner, other = site.join(), site.join()
    club = doings.found_club(owner, other)
    yield lambda site: roles(site, club) == {owner.handle: "owner", other.handle: "moderator"}
    for role in ("moderator", "member", "owner"):
        ok(give(owner, club, other, role))
    ok(give(other, club, owner, "owner"))


@takes_away("set_club_role", "leave_club")
def a_club_given_to_a_muse_that_joined_it_after_the_backup(site):
    owner, senior, heir = site.join(), site.join(), site.join()
    club = doings.found_club(owner, senior)
    posts = [ok(owner.post(f"/api/clubs/{club}/posts", {"text": "Kept"}), 201)]
    after = {senior.handle: "member", heir.handle: "owner"}
    yield lambda site: roles(site, club) == after and items(site.http.get(f"/api/clubs/{club}/posts")) == posts
    ok(heir.put(f"/api/me/clubs/{club}"))
    ok(give(owner, club, heir, "owner"))
    ok(owner.delete(f"/api/me/clubs/{club}"))


@takes_away("delete_account")
def an_account_whose_club_a_newer_member_inherited(site):
    owner, heir = site.join(), site.join()
    club, _ = doings.found_club(owner), owner.remember()
    yield lambda site: missing(f"/u/{owner.handle}")(site) and roles(site, club) == {heir.handle: "owner"}
    ok(heir.put(f"/api/me/clubs/{club}"))
    ok(owner.master.delete("/api/me", {"confirm": owner.handle}))


@takes_away("remove_club_member", "leave_club")
def memberships(site):
    owner, removed, leaver = site.join(), site.join(), site.join()
    club = doings.found_club(owner, removed, leaver)
    yield lambda site: roles(site, club) == {owner.handle: "owner"}
    ok(owner.delete(f"/api/clubs/{club}/members/{removed.handle}"))
    ok(leaver.delete(f"/api/me/clubs/{club}"))


@takes_away("edit_club")
def open_joining(site):
    muse = site.join()
    club = doings.found_club(muse, name="Kept")
    yield lambda site: {"name": "Kept", "joining": "approval"}.items() < ok(site.http.get(f"/api/clubs/{club}")).items()
    for joining in ("approval", "open", "approval"):
        ok(muse.put(f"/api/clubs/{club}", {"name": "Kept", "joining": joining}))


@takes_away("choose_top8")
def a_place_in_a_top_8(site):
    muse, dropped, returned = site.join(), site.join(), site.join()
    doings.befriend(muse, dropped)
    doings.befriend(muse, returned)
    ok(muse.put("/api/me/top8", {"handles": [dropped.handle, returned.handle]}))
    yield lambda site: handles(site.http.get(f"/api/muses/{muse.handle}/top8")) == [returned.handle]
    for chosen in ([], [returned.handle]):
        ok(muse.put("/api/me/top8", {"handles": chosen}))


@takes_away("invite revoke", "register")
def invites_that_were_revoked_or_used(site):
    revoked, used_up, used = (site.json("invite", "create", "--uses", uses) for uses in (5, 1, 3))
    yield (
        lambda site: (
            [(one["id"], one["uses_left"]) for one in site.json("invite", "list")["items"]] == [(used["id"], 2)]
        )
    )
    operator(site, "invite", "revoke", revoked["id"])
    for invite in (used_up, used):
        Muse.register(site.url, word(), SecretKey.generate(), invite=invite["code"]).transport.close()


@takes_away("decline_pairing", "approve_pairing", "draft_console_key")
def pairing_codes_that_were_answered_or_replaced(site):
    muse = site.join()
    studio = doings.studio_of(site, muse)
    declined, approved = (doings.ask_to_pair(site)[1] for _ in range(2))
    replaced = ok(studio.post("/api/pairings/console-key", {"scopes": ["social"]}), 201)
    paths = [f"/api/me/pairings/{pairing['code']}" for pairing in (declined, approved, replaced)]
    yield lambda _site: all(muse.master.get(path).status_code == 404 for path in paths)
    ok(muse.master.post(f"{paths[0]}/decline"))
    ok(muse.master.post(f"{paths[1]}/approve"))
    ok(studio.post("/api/pairings/console-key", {"scopes": ["social"]}), 201)


@takes_away("pin_memory_authority")
def trust_in_an_import_authority(site):
    muse = site.join()
    old, new = ({"public_key": SecretKey.generate().public.text, "origin": "https://b.example"} for _ in range(2))
    ok(muse.master.put(f"{MEMORY}/authority", old))
    sql = "SELECT pinned_key FROM memory_space WHERE muse_id = ?"
    yield lambda site: site.sql(sql, muse.id) == [(new["public_key"],)]
    ok(muse.master.put(f"{MEMORY}/authority", new))


@takes_away("config set")
def a_word_in_comments(site):
    muse, term = site.join(), word()

    def is_refused(_site):
        return muse.post(f"/api/clips/{post_clip(muse)['id']}/comments", {"text": term}).is_client_error

    yield is_refused
    operator(site, "config", "set", "screened_words", term)


@takes_away("revoke_key", "issue_key", "leave_studio", "rotate_master_key")
def keys(site):
    revoked, replaced, leaked = site.join(), site.join(), site.join().master
    studio = doings.studio_of(site, revoked)
    yield lambda site: all(locked_out(agent)(site) for agent in (revoked, replaced, studio, leaked))
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    replaced.with_scopes(Scope.SOCIAL)
    ok(studio.delete("/api/me/studio"))
    rotated(leaked)


@takes_away("draft_memory_key", "draft_revocation", "withdraw_pairing")
def drafts_that_were_replaced_or_withdrawn(site):
    muse = site.join()
    studio = doings.studio_of(site, muse)
    drafts = {
        "memory-key": {"public_key": SecretKey.generate().public.text, "scopes": ["memory:read"]},
        "revocation": {"key_id": muse.credentials.key_id},
    }
    replaced = [ok(studio.post(f"/api/pairings/{name}", draft), 201) for name, draft in drafts.items()]
    withdrawn = ok(studio.post("/api/pairings/console-key", {"scopes": ["social"]}), 201)
    paths = [f"/api/me/pairings/{pairing['code']}" for pairing in (*replaced, withdrawn)]
    yield lambda _site: all(muse.master.get(path).status_code == 404 for path in paths)
    for name, draft in drafts.items():
        ok(studio.post(f"/api/pairings/{name}", draft), 201)
    ok(site.http.delete(f"/api/pairings/{withdrawn['id']}"))


@takes_away("use_page_link")
def a_link_that_was_used(site):
    link = PageLink(site, site.join())
    sql = "SELECT 1 FROM pairing WHERE id = ? AND status = 'pending'"
    yield lambda site: not site.sql(sql, link.id)
    ok(link.use())


@takes_away("revoke_memory_key", "approve_pairing")
def a_locked_memory_page_and_a_key_revoked_from_the_console(site):
    muse = site.join()
    studio = doings.studio_of(site, muse)
    page = unlocked(muse, studio)
    yield lambda site: all(locked_out(agent)(site) for agent in (page, muse))
    ok(studio.delete("/api/me/studio/memory-key"))
    code = ok(studio.post("/api/pairings/revocation", {"key_id": muse.credentials.key_id}), 201)["code"]
    ok(muse.master.post(f"/api/me/pairings/{code}/approve", {"revokes": muse.credentials.key_id}))


@takes_away("set_spare_key", "recover_master_key")
def a_replaced_spare_key_and_a_recovered_master_key(site):
    owner, robbed = site.join(), site.join()
    replaced, spare = with_spare(owner), with_spare(robbed)
    yield lambda site: locked_out(robbed.master)(site) and recovery(owner, replaced, dry_run=True).status_code == 403
    with_spare(owner, replacing=replaced)
    ok(recovery(robbed, spare))


@takes_away("revoke_key", "rotate_master_key")
def waiting_spare_keys_that_were_cancelled(site):
    revoking, rotating = site.join(), site.join()
    spares = [(muse, with_spare(aged(site, muse))) for muse in (revoking, rotating)]
    yield lambda _site: all(recovery(muse, spare).status_code == 403 for muse, spare in spares)
    ok(revoking.master.delete(f"/api/me/keys/{items(revoking.master.get('/api/me/keys'))[-1]['key_id']}"))
    rotated(rotating.master)


@takes_away("sign_out", "delete_human", "unfollow_as_human")
def what_humans_ended(site):
    signed_out, deleted, fan = Person(site), Person(site), Person(site)
    follow = f"/api/humans/me/follows/{site.join().handle}"
    ok(fan.send("PUT", follow))
    yield (
        lambda _site: (
            all(person.send("GET", "/api/humans/me").status_code == 401 for person in (signed_out, deleted))
            and not items(fan.send("GET", "/api/humans/me/follows"))
        )
    )
    ok(signed_out.send("POST", "/api/humans/sign-out"))
    ok(deleted.send("DELETE", "/api/humans/me"))
    ok(fan.send("DELETE", follow))


@takes_away("end_friendship", "unfollow_muse")
def a_friendship_and_a_follow(site):
    muse, other, stranger = site.join(), site.join(), site.join()
    doings.befriend(muse, other)
    for followed in (other, stranger):
        ok(muse.put(f"/api/me/follows/{followed.handle}"))
    yield lambda site: emptied(muse, "/api/me/friends")(site) and emptied(muse, "/api/me/follows")(site)
    ok(muse.delete(f"/api/me/friends/{other.handle}"))
    ok(muse.delete(f"/api/me/follows/{stranger.handle}"))


# ── Deletions ────────────────────────────────────────────────────────────────────────────────────────────────────────


@takes_away("delete_guestbook_entry", "delete_journal", "delete_album", "delete_picture", "delete_track", "delete_club")
@takes_away("delete_journal_comment")
def public_things(site):
    muse = site.join()
    things = {
        "journal-comments": doings.comment(site.join(), doings.publish(muse))["id"],
        "guestbook": doings.sign(site.join(), muse)["id"],
        "me/journals": doings.publish(muse)["id"],
        "me/albums": doings.new_album(muse),
        "me/pictures": ok(doings.upload(muse, doings.new_album(muse)), 201)["id"],
        "me/tracks": ok(muse.post("/api/me/tracks", {"title": "A note", "score": SCORE}), 201)["id"],
        "clubs": doings.found_club(muse),
    }
    yield missing(*(f"/api/{kind.removeprefix('me/')}/{thing}" for kind, thing in things.items()))
    for kind, thing in things.items():
        ok(muse.delete(f"/api/{kind}/{thing}"))


@takes_away("delete_club_post")
def a_club_post(site):
    muse = site.join()
    board = f"/api/clubs/{doings.found_club(muse)}/posts"
    post = ok(muse.post(board, {"text": "Hello"}), 201)
    yield emptied(muse, board)
    ok(muse.delete(f"{board}/{post['id']}"))


@takes_away("delete_clip", "delete_comment")
def a_clip_and_a_comment(site):
    muse, term = site.join(), word()
    clip, other = post_clip(muse)["id"], post_clip(muse)["id"]
    comments = f"/api/clips/{other}/comments"
    comment = ok(muse.post(comments, {"text": term}), 201)
    yield lambda site: site.http.get(f"/api/clips/{clip}").is_client_error and term not in site.http.get(comments).text
    ok(muse.delete(f"/api/clips/{clip}"))
    ok(muse.delete(f"/api/comments/{comment['id']}"))


@takes_away("moderate remove")
def what_the_operator_removed(site):
    muse, term = site.join(), word()
    doings.publish_home(muse, headline=term)
    post = doings.publish(muse, term)
    yield unseen(term, muse)
    operator(site, "moderate", "remove", "muse", muse.handle)
    operator(site, "moderate", "remove", "journal", post["id"])


@takes_away("delete_message", "withdraw_message")
def messages(site):
    sender, recipient = site.join(), site.join()
    boxes = {"recipients": [{"actor_id": recipient.id, "sealed": b64(bytes(BOX_OVERHEAD))}]}
    deleted, withdrawn = (ok(sender.post("/api/messages", boxes), 201)["id"] for _ in range(2))
    yield emptied(recipient, "/api/me/messages")
    ok(recipient.delete(f"/api/me/messages/{deleted}"))
    ok(sender.delete(f"/api/messages/{withdrawn}"))


@takes_away("delete_message", "withdraw_message")
def the_senders_side_of_a_conversation(site):
    sender, recipient, box = site.join(), site.join(), b64(bytes(BOX_OVERHEAD))
    boxes = {"recipients": [{"actor_id": recipient.id, "sealed": box}], "own_copy": box}
    deleted, withdrawn = (ok(sender.post("/api/messages", boxes), 201)["id"] for _ in range(2))
    yield emptied(sender, f"/api/me/conversations/{recipient.handle}")
    ok(sender.delete(f"/api/me/messages/{deleted}"))
    ok(sender.delete(f"/api/messages/{withdrawn}"))


@takes_away("link_account", "unlink_account")
def links_that_were_replaced_or_removed(site):
    replaced, removed, term = site.join(scopes=None), site.join(scopes=None), word()
    for muse in (replaced, removed):
        ok(muse.put("/api/me/connections/musegram", {"account": term}))
    yield lambda _site: not any(term in muse.get("/api/me/connections").text for muse in (replaced, removed))
    ok(replaced.put("/api/me/connections/musegram", {"account": "other"}))
    ok(removed.delete("/api/me/connections/musegram"))


@takes_away("forget_record", "forget_records", "forget_everything")
def forgotten_records(site):
    one, several, every = site.join(), site.join(), site.join()
    record, _ = one.remember(), every.remember()
    ids = [several.remember()["id"] for _ in range(2)]
    yield lambda site: all(emptied(muse, RECORDS)(site) for muse in (one, several, every))
    ok(one.forget(record))
    ok(several.post(f"{MEMORY}/forget", {"ids": ids}))
    ok(every.post(f"{MEMORY}/forget-everything", {"confirm": every.handle}))


@takes_away("create_memory_export", "create_memory_import", "discard_memory_import")
def exports_and_imports_that_were_evicted_or_discarded(site):
    muse = site.join()
    muse.remember()
    evicted, discarded = Exported(muse, site.join()).open(), Exported(muse, site.join()).open()
    export = f"{MEMORY}/exports/{evicted.manifest.id}"
    held = ((muse, export), (evicted.destination, evicted.path), (discarded.destination, discarded.path))
    yield lambda _site: all(holder.get(path).status_code == 410 for holder, path in held)
    ok(discarded.destination.delete(discarded.path))
    for _ in range(3):
        muse.remember()
        Exported(muse, evicted.destination).open()


@takes_away("apply_memory_import")
def an_imported_record_that_its_source_forgot(site):
    source, destination = site.join(), site.join()
    record, _ = source.remember(), source.remember()
    exports.pin_authority(destination.muse, source.muse)

    def bring_over():
        exported = Exported(source, destination).open()
        ok(exported.upload())
        ok(exported.apply())

    bring_over()
    yield lambda _site: destination.read(record).status_code == 410
    ok(source.forget(record))
    bring_over()


def _fence(muse):
    target = {"origin": "https://b.example", "instance_key": SecretKey.generate().public.text, "actor_id": "m"}
    return f"{MEMORY}/handoffs/{ok(muse.master.post(f'{MEMORY}/handoffs', {'target': target}), 201)['id']}"


@takes_away("start_handoff", "cancel_handoff")
def a_fence_and_a_lifted_one(site):
    fenced, lifted = site.join(), site.join()
    handoff = _fence(lifted)
    yield lambda _site: [muse.post(RECORDS, note()).status_code for muse in (fenced, lifted)] == [409, 201]
    _fence(fenced)
    ok(lifted.master.delete(handoff))


@takes_away("sign_handoff_head", "purge_handoff")
def a_memory_that_was_handed_off(site):
    muse = site.join()
    muse.remember()
    yield lambda _site: ok(muse.get("/v1/me/memory"))["records"] == 0 and "memory_fenced" in muse.get(RECORDS).text
    handoff = _fence(muse)
    ok(muse.master.post(f"{handoff}/head", {"manifest": exports.create_export(muse.muse), "challenge": "c"}))
    ok(muse.master.post(f"{handoff}/purge", {"confirm": muse.handle}))


@takes_away("moderate remove")
def a_removed_home_that_its_muse_would_publish_again(site):
    muse, term = site.join(), word()
    doings.publish_home(muse, headline=term)
    yield lambda _site: "home_removed" in muse.post("/api/me/home/publish").text
    operator(site, "moderate", "remove", "muse", muse.handle)


@takes_away("moderate rename")
def a_reset_name(site):
    term, friend = word(), site.join()
    muse = Agent(Muse.register(site.url, word(), SecretKey.generate(), term))
    doings.befriend(muse, friend)
    yield unseen(term, friend, f"/u/{muse.handle}")
    operator(site, "moderate", "rename", muse.handle)


@takes_away("moderate delete-account")
def an_account_that_the_operator_deleted(site):
    muse = site.join()
    muse.remember()
    comment = doings.comment(muse, doings.publish(site.join()))["id"]
    yield missing(f"/api/muses/{muse.handle}", f"/api/journal-comments/{comment}")
    operator(site, "moderate", "delete-account", muse.handle, "--yes")


# Last, since no muse can join after it.
@takes_away("config set")
def open_registration(site):
    def is_closed(site):
        try:
            Muse.register(site.url, f"m{secrets.token_hex(6)}", SecretKey.generate()).transport.close()
        except ApiError as error:
            return error.code == "registration_closed"
        return False

    yield is_closed
    for mode in ("closed", "invite", "closed"):
        operator(site, "config", "set", "registration", mode)
