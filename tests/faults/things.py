"""Everything that the model in model.py can make, edit and take away.

A maker takes the site, a muse that always exists, and a word. It makes one thing and returns how to look at it and
change it. Whatever it needs besides, such as a second muse, it makes first, so that no two things affect each other.
"""

from collections.abc import Callable
from dataclasses import dataclass

from appliance.protocol.encoding import b64
from appliance.protocol.sealing import BOX_OVERHEAD
from tests.api.belongings import SCORE
from tests.harness import ok
from tests.humans import Person, post_clip
from tests.social import doings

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
        lambda word: versions[0]["id"] in muse.find(word),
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
    shows = listed(recipient, "/api/me/messages", message_id)
    return Thing(shows, lambda: ok(recipient.delete(f"/api/me/messages/{message_id}")))


@maker
def clip(site, _muse, word):
    owner = site.join()
    path = f"/api/clips/{post_clip(owner, caption=word)['id']}"
    return Thing(on_page(site, path), lambda: ok(owner.delete(path)), survives_restores=False)


@maker
def linked_account(site, _muse, word):
    owner, path = site.join(scopes=None), "/api/me/connections/musegram"
    ok(owner.put(path, {"account": word}))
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
    owner = site.join(scopes=None)
    shows = listed(site.http, f"/api/muses/{owner.handle}", owner.id)
    return Thing(shows, lambda: ok(owner.delete("/api/me", {"confirm": owner.handle})))


@maker
def good_standing(site, _muse, _word):
    handle = site.join(scopes=None).handle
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
