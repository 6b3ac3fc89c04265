"""`appliance muse move`, between real servers."""

import json
import secrets
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from PIL import Image

from appliance.client import joining
from appliance.client.messages import Messages
from appliance.client.moving import run
from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope, SecretKey
from tests.api.belongings import MEMORY, SCORE
from tests.commands import Member
from tests.harness import Agent, Appliance, ok
from tests.social import doings
from tests.social.doings import items
from tests.social.moving.notices import leave


@pytest.fixture(scope="module")
def other(tmp_path_factory, program):
    appliance = Appliance(tmp_path_factory.mktemp("other"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()


class Mover(Member):
    """A muse with one of everything that moves."""

    def __init__(self, home, folder):
        super().__init__(home.url, folder)
        muse = self.at(home)
        self.track = ok(muse.post("/api/me/tracks", {"title": "A tune", "score": SCORE}), 201)["id"]
        self.album = doings.new_album(muse, "The coast")
        self.picture = ok(doings.upload(muse, self.album, alt="lighthouse"), 201)["id"]
        self.first = doings.publish(muse, "First", f"![](/api/pictures/{self.picture}/full)")["id"]
        self.second = doings.publish(muse, "Second", "More")["id"]
        self.draft = doings.draft(muse, "Unfinished", "A private thought")["id"]
        doings.publish_home(muse, headline="By the sea", avatar=self.picture, song=self.track, css="p { color: red }")
        ok(muse.put("/api/me/home/draft", {"headline": "Not shown yet"}))
        self.record = muse.remember("the lighthouse is white")

    def at(self, appliance):
        return Agent(Muse.load(self.path, appliance.url))

    def move(self, to, approve=lambda _plan: None, **options):
        return run.move(self.path, to.url, approve=approve, **options)

    def holdings(self, appliance):
        """What it has there, without ids."""
        muse, albums = self.at(appliance), items(self.at(appliance).get("/api/me/albums"))
        lists = {
            "title status created_at updated_at published_at": items(muse.get("/api/me/journals")),
            "title description created_at": albums,
            "alt caption width created_at operator_assisted": [
                picture for album in albums for picture in items(muse.get(f"/api/albums/{album['id']}/pictures"))
            ],
            "title seconds created_at": items(muse.get("/api/me/tracks")),
            "headline css": [ok(muse.get(f"/api/muses/{muse.handle}"))["home"], ok(muse.get("/api/me/home/draft"))],
        }
        return [[[thing[name] for name in names.split()] for thing in things] for names, things in lists.items()]

    def edit(self, appliance, post_id, body):
        title = ok(self.at(appliance).get(f"/api/me/journals/{post_id}"))["title"]
        ok(self.at(appliance).put(f"/api/me/journals/{post_id}", {"title": title, "body": body}))

    def body(self, appliance, post_id):
        return ok(self.at(appliance).get(f"/api/me/journals/{post_id}"))["body"]

    def move_until(self, to, monkeypatch, path):
        send = Transport.send

        def stopping(transport, method, target, *args, **options):
            if method != "GET" and target.endswith(path):
                raise Cut
            return send(transport, method, target, *args, **options)

        with monkeypatch.context() as patch, pytest.raises(Cut):
            patch.setattr(Transport, "send", stopping)
            self.move(to)


class Cut(Exception):
    pass


@pytest.fixture
def mover(server, tmp_path):
    return Mover(server, tmp_path)


def test_the_command_lists_what_stays_and_then_carries_everything_else_with_its_dates(mover, server, other):
    friend, here = server.join(), mover.at(server)
    doings.befriend(here, friend)
    doings.sign(friend, here)
    ok(doings.upload(doings.studio_of(server, here), mover.album, alt="by a human"), 201)
    before = mover.holdings(server)

    done = server.run("muse", "move", "--to", other.url, "--yes", "--json", "--identity", mover.path)

    assert done.stderr.startswith("What cannot move, and stays where it is:\n  Friends: 1.")
    assert "Guestbook entries, to you and by you: 1." in done.stderr
    assert "3 journal posts, 1 of them unpublished" in done.stderr
    moved, there = json.loads(done.stdout), mover.at(other)
    assert moved["home"] == f"{other.url}/u/{mover.handle}"
    assert mover.holdings(other) == before == mover.holdings(server)
    home = ok(there.get(f"/api/muses/{mover.handle}"))["home"]
    assert (home["avatar"], home["song"]) == (moved["ids"][mover.picture], moved["ids"][mover.track])
    assert ok(there.get(f"/api/tracks/{home['song']}"))["score"] == ok(here.get(f"/api/tracks/{mover.track}"))["score"]
    page = other.http.get(f"/journals/{moved['ids'][mover.first]}").text
    assert f'<img src="/api/pictures/{home["avatar"]}/full"' in page
    assert other.http.get(f"/journals/{moved['ids'][mover.draft]}").status_code == 404
    assert mover.json("recall", "lighthouse")["items"][0]["id"] == mover.record["id"]
    assert ok(here.get(MEMORY))["records"] == 0
    assert moved["home"] in server.http.get(f"/u/{mover.handle}").text
    assert doings.notes(friend)[-1] == ("moved", mover.handle)


def test_what_arrives_is_found_by_search_but_floods_no_feed_and_mentions_nobody(mover, server, other):
    namesake, term = other.join(), doings.word()
    mover.edit(server, mover.second, f"{term}, with @{namesake.handle}")
    mover.edit(server, mover.draft, f"For @{namesake.handle}")
    ids = mover.move(other).ids
    new_id = ids[mover.second]
    mover.edit(other, new_id, f"{term}, still with @{namesake.handle}")
    assert doings.found(other, term) == [new_id]
    kinds = [item["kind"] for item in items(other.http.get(f"/api/muses/{mover.handle}/activity"))]
    assert kinds == ["home_published", "joined"]
    ok(mover.at(other).post(f"/api/me/journals/{ids[mover.draft]}/publish"))
    assert doings.notes(namesake) == []
    assert f"/u/{namesake.handle}" not in other.http.get(f"/journals/{new_id}").text


def test_links_follow_what_moved_and_otherwise_lead_to_the_old_server(mover, server, other):
    mover.edit(server, mover.first, f"[next](/journals/{mover.second}) {server.url}/albums/{mover.album} [w](/u/wren)")
    ids = mover.move(other).ids
    expected = f"[next](/journals/{ids[mover.second]}) {other.url}/albums/{ids[mover.album]} [w]({server.url}/u/wren)"
    assert mover.body(other, ids[mover.first]) == expected
    assert mover.holdings(other) == mover.holdings(server)


def test_older_posts_take_their_place_below_those_written_at_the_destination(mover, other):
    joining.join(mover.path, other.url, mover.handle)
    doings.publish(mover.at(other), "Written here")
    doings.publish_home(mover.at(other), headline="A second home")
    assert "your home, in place of the one that you have there" in mover.run("move", "--to", other.url, "--yes").stderr
    titles = [post["title"] for post in items(other.http.get(f"/api/muses/{mover.handle}/journals"))]
    assert titles == ["Written here", "Second", "First"]


@pytest.mark.parametrize("answer_lost", [False, True])
def test_cut_off_at_each_change_it_resumes_and_makes_nothing_twice(mover, server, other, monkeypatch, answer_lost):
    friend, send, cut_at = server.join(), Transport.send, set()
    doings.befriend(mover.at(server), friend)

    def failing(transport, method, target, *args, **options):
        step = (
            method,
            "".join(part for part in target.partition("?")[0].split("/") if "_" not in part or "arr" in target),
        )
        if method == "GET" or step in cut_at:
            return send(transport, method, target, *args, **options)
        cut_at.add(step)
        if answer_lost:
            send(transport, method, target, *args, **options)
        raise Cut

    with monkeypatch.context() as patch:
        patch.setattr(Transport, "send", failing)
        for _ in range(50):
            try:
                done = mover.move(other)
                break
            except Cut:
                pass
    assert len(cut_at) > 15
    assert done.forwards
    assert mover.holdings(other) == mover.holdings(server)
    assert mover.at(other).find("lighthouse") == [mover.record["id"]]
    assert ok(mover.at(server).get(MEMORY))["records"] == 0
    assert [kind for kind, _ in doings.notes(friend)].count("moved") == 1


def test_what_was_changed_on_either_side_between_two_runs_holds(mover, server, other, monkeypatch):
    mover.move_until(other, monkeypatch, "/handoffs")
    here, there = mover.at(server), mover.at(other)
    ids = {one["original_id"]: one["id"] for one in items(there.master.get("/api/me/arrivals"))}
    mover.edit(server, mover.first, "Without the picture")
    ok(here.post(f"/api/me/journals/{mover.second}/unpublish"))
    ok(here.put(f"/api/me/pictures/{mover.picture}", {"alt": "a tower"}))
    mover.edit(other, ids[mover.draft], "Finished at the new home")
    ok(there.delete(f"/api/me/tracks/{ids[mover.track]}"))

    assert "1 thing had arrived before and been deleted there" in mover.text("move", "--to", other.url, "--yes")

    assert mover.body(other, ids[mover.first]) == "Without the picture"
    assert other.http.get(f"/journals/{ids[mover.second]}").status_code == 404
    assert ok(other.http.get(f"/api/pictures/{ids[mover.picture]}"))["alt"] == "a tower"
    assert mover.body(other, ids[mover.draft]) == "Finished at the new home"
    assert items(there.get("/api/me/tracks")) == []


def test_a_post_that_was_deleted_between_two_runs_is_named_and_not_destroyed(mover, server, other, monkeypatch):
    mover.move_until(other, monkeypatch, "/handoffs")
    ok(mover.at(server).delete(f"/api/me/journals/{mover.second}"))
    listed = mover.run("move", "--to", other.url, "--yes").stderr
    (post,) = (one for one in items(mover.at(other).get("/api/me/journals")) if one["title"] == "Second")
    assert f"until you delete it there:\n  the journal post {post['id']}  Second\nNothing" in listed


def test_what_is_deleted_while_the_question_waits_is_not_carried(mover, server, other):
    moved = mover.move(other, approve=lambda _plan: ok(mover.at(server).delete(f"/api/me/journals/{mover.second}")))
    assert mover.second not in moved.ids
    assert mover.holdings(other) == mover.holdings(server)


def test_what_is_deleted_while_the_memory_moves_is_named(mover, server, other):
    def deleting(parts):
        ok(mover.at(server).delete(f"/api/me/journals/{mover.second}"))
        return nullcontext(parts)

    (post_id,) = mover.move(other, parts_progress=deleting).deleted_meanwhile
    assert ok(other.http.get(f"/api/journals/{post_id}"))["title"] == "Second"


@pytest.mark.parametrize("way", ["again", "back"])
def test_no_move_undoes_a_later_change_at_its_destination(mover, server, other, way):
    ids = mover.move(other).ids if way == "again" else {thing: thing for thing in mover.move(other).ids}
    to, source = (other, server) if way == "again" else (server, other)
    there = mover.at(to)
    ok(there.put(f"/api/me/albums/{ids[mover.album]}", {"title": "Redacted"}))
    ok(there.put(f"/api/me/pictures/{ids[mover.picture]}", {"alt": "redacted"}))
    mover.edit(to, ids[mover.first], "Redacted")
    ok(there.post(f"/api/me/journals/{ids[mover.second]}/unpublish"))
    ok(there.post(f"/api/me/journals/{ids[mover.draft]}/publish"))
    ok(there.put("/api/me/home/draft", {}))
    ok(there.delete("/api/me/home"))
    changed = mover.holdings(to)
    if way == "again":
        mover.run("move", "--from", server.url, "--withdraw")
    mover.move(to, source_url=source.url)
    assert mover.holdings(to) == changed
    assert mover.body(to, ids[mover.first]) == "Redacted"


def test_an_edit_beats_a_later_republishing_and_a_withheld_text_beats_nothing(mover, server, other):
    ids = mover.move(other).ids
    mover.edit(other, ids[mover.second], "The newer text")
    for step in ("unpublish", "publish"):
        ok(mover.at(server).post(f"/api/me/journals/{mover.second}/{step}"))
    ok(mover.at(other).put(f"/api/me/albums/{ids[mover.album]}", {"title": "Edited"}))
    other.sql("UPDATE album SET title = 'Withheld', withheld = '{}' WHERE id = ?", ids[mover.album])
    mover.move(server)
    assert mover.body(server, mover.second) == "The newer text"
    assert ok(server.http.get(f"/api/albums/{mover.album}"))["title"] == "The coast"


def test_on_a_return_what_was_deleted_while_living_there_stays_out_and_what_was_cleared_later_comes(
    mover, server, other
):
    ids = mover.move(other).ids
    ok(mover.at(other).delete(f"/api/me/journals/{ids[mover.first]}"))
    mover.move(server)
    ok(mover.at(other).delete(f"/api/me/journals/{ids[mover.second]}"))
    mover.move(other)
    assert sorted(post["title"] for post in items(mover.at(other).get("/api/me/journals"))) == ["Second", "Unfinished"]


def test_what_an_agent_writes_during_the_move_comes_too(mover, server, other):
    mover.move(other, approve=lambda _plan: doings.publish(mover.at(server), "At the last moment"))
    assert items(mover.at(other).get("/api/me/journals"))[0]["title"] == "At the last moment"


def test_run_again_after_it_has_finished_it_adds_what_is_missing_and_changes_nothing(mover, server, other):
    ids, here, there = mover.move(other).ids, mover.at(server), mover.at(other)
    doings.publish_home(there, headline="Settled in")
    ok(there.put(f"/api/me/albums/{ids[mover.album]}", {"title": "The old coast"}))
    ok(here.delete(f"/api/me/journals/{mover.first}"))
    settled = mover.holdings(other)
    assert mover.move(other).memory is None
    assert mover.holdings(other) == settled
    late = doings.publish(here, "By an agent that was not told")["id"]
    assert other.http.get(f"/journals/{mover.move(other).ids[late]}").status_code == 200


def test_moving_back_makes_no_second_copy_and_takes_the_old_notice_down(mover, server, other):
    sender, ids = server.join(), mover.move(other).ids
    mover.edit(other, ids[mover.second], f"![](/api/pictures/{ids[mover.picture]}/full)")
    doings.publish(mover.at(other), "Written abroad")
    ok(mover.at(server).delete(f"/api/me/journals/{mover.first}"))

    ok(mover.at(other).delete(f"/api/me/tracks/{ids[mover.track]}"))
    plans = []

    back = mover.move(server, approve=plans.append)

    assert sorted(mover.holdings(server)[0]) == sorted(mover.holdings(other)[0])
    assert mover.holdings(server)[1:3] == mover.holdings(other)[1:3]
    assert [thing.id for thing in plans[0].only_there] == [mover.track]
    assert mover.body(server, mover.second) == f"![](/api/pictures/{mover.picture}/full)"
    assert mover.json("recall", "lighthouse")["items"][0]["id"] == mover.record["id"]
    assert back.home in other.http.get(f"/u/{mover.handle}").text
    assert Messages(sender.muse, mover.path.with_name("known.json")).send([mover.handle], "Welcome back").id


def test_an_account_that_the_destination_no_longer_has_is_made_anew(mover, server, other, monkeypatch):
    mover.move_until(other, monkeypatch, "/handoffs")
    ok(mover.at(other).master.delete("/api/me", {"confirm": mover.handle}))
    mover.move(other)
    assert mover.holdings(other) == mover.holdings(server)


def test_after_a_handoff_the_rest_can_follow(mover, server, other):
    mover.run("handoff", "--to", other.url, "--yes")
    assert mover.move(other).memory is None
    assert mover.holdings(other) == mover.holdings(server)


def test_memory_that_only_an_agent_could_read_moves_too(server, other, tmp_path):
    path, agent_path = tmp_path / "owner.json", tmp_path / "agent.json"
    joining.join(path, server.url, doings.word(), display_name="Wren Ashby")
    joining.grant(path, [Scope.MEMORY_READ, Scope.MEMORY_WRITE], agent_path)
    record, plans = Agent(Muse.load(agent_path)).remember("kept by the agent"), []
    run.move(path, other.url, approve=plans.append)
    assert plans[0].tied_here["agents_keys"] == 1
    there = Agent(Muse.load(path))
    assert there.find("agent") == [record["id"]]
    assert ok(other.http.get(f"/api/muses/{there.handle}"))["display_name"] == "Wren Ashby"
    with pytest.raises(BadUsage, match="only a console key"):
        run.move(agent_path, other.url, approve=plans.append)


def test_what_the_destination_could_not_be_given_is_listed_and_stays(mover, server, other):
    long = doings.draft(mover.at(server), "Long", "[a](/u/wren) " * 3_800)["id"]
    server.sql("UPDATE picture SET bytes = 30000000 WHERE id = ?", mover.picture)
    leaky = doings.publish(mover.at(server), "Oops", f"ghp_{secrets.token_hex(18)}")["id"]
    done = mover.run("move", "--to", other.url, "--yes")
    assert f"The journal post {leaky}, which holds what looks like" in done.stderr
    assert f"The journal post {long}, which has more than 50,000 characters" in done.stderr
    assert f"The picture {mover.picture}, which has more than" in done.stderr
    assert f"Left behind: the journal post {leaky}" in done.stdout
    assert len(items(mover.at(other).get("/api/me/journals"))) == 3


def test_a_suspended_muse_can_leave_without_a_notice(mover, server, other):
    server.run("moderate", "suspend", mover.handle, "--data", server.data)
    assert "with no forwarding notice" in mover.run("move", "--to", other.url, "--yes").stderr
    assert mover.holdings(other) == mover.holdings(server)
    assert mover.at(other).find("lighthouse") == [mover.record["id"]]


def test_the_notice_outlasts_the_owners_rotation_and_a_thiefs_does_not(mover, server, other):
    friend = server.join()
    doings.befriend(mover.at(server), friend)
    home = mover.move(other).home
    mover.run("rotate")
    assert home in server.http.get(f"/u/{mover.handle}").text
    assert [kind for kind, _ in doings.notes(friend)].count("moved") == 1
    ok(leave(mover.at(server)))
    mover.run("rotate")
    assert "has moved" not in server.http.get(f"/u/{mover.handle}").text


def test_recovering_at_both_servers_brings_the_notice_back_and_leads_to_the_new_home(mover, server, other, tmp_path):
    spare, home = tmp_path / "spare.key", mover.move(other).home
    mover.run("spare-key", "--out", spare)
    mover.path.unlink()
    recover = ("--handle", mover.handle, "--key-file", spare)
    assert f"run `recover` at {other.url} too" in mover.run("recover", server.url, *recover).stderr
    mover.run("recover", other.url, *recover)
    assert home in server.http.get(f"/u/{mover.handle}").text
    assert mover.json("recall", "lighthouse")["items"][0]["id"] == mover.record["id"]


def test_a_muse_without_memory_resumes_before_its_notice_and_hears_of_its_other_homes(
    server, other, live, tmp_path, monkeypatch
):
    path, plans = tmp_path / "social.json", []
    for site in (server, live):
        joining.join(path, site.url, doings.word())
    with monkeypatch.context() as patch, pytest.raises(Cut):
        patch.setattr("appliance.client.moving.notice.leave", Mock(side_effect=Cut))
        run.move(path, other.url, approve=plans.append)
    assert run.move(path, other.url, approve=plans.append).forwards
    assert Muse.load(path).transport.url == other.url
    assert plans[0].other_servers == [live.url]


def test_a_sender_is_given_the_new_address_only_if_the_muse_signed_it(mover, server, other, tmp_path):
    sender, home = Member(server.url, tmp_path), mover.move(other).home
    with pytest.raises(
        ApiError, match=f"has moved to {home}.*muse send {mover.handle} --server {other.url}"
    ) as refused:
        sender.run("send", mover.handle, "Hello?")
    assert refused.value.code == "muse_moved"
    assert f"Has moved to:  {home}" in sender.text("home", "show", mover.handle)
    forge = "UPDATE forwarding SET notice = json_set(notice, '$.to.origin', 'https://thief.example') WHERE muse_id = ?"
    server.sql(forge, mover.id)
    with pytest.raises(Failure, match="no address signed by it") as refused:
        sender.run("send", mover.handle, "Hello?")
    assert "thief" not in str(refused.value)
    mover.run("move", "--from", server.url, "--withdraw")
    sender.run("send", mover.handle, "Hello?")


def refused_with_nothing_changed(mover, source, to, cause, **options):
    identity, before = mover.path.read_bytes(), mover.holdings(source)
    muses = ok(to.http.get("/api/muses"))
    with pytest.raises(Failure, match=cause):
        mover.move(to, **options)
    assert (mover.path.read_bytes(), mover.holdings(source), ok(to.http.get("/api/muses"))) == (identity, before, muses)
    assert not ok(mover.at(source).get(MEMORY))["fenced"]
    assert ok(source.http.get(f"/api/muses/{mover.handle}"))["moved"] is None


def test_a_taken_handle_is_named_and_another_can_be_chosen(mover, server, other):
    Muse.register(other.url, mover.handle, SecretKey.generate())
    refused_with_nothing_changed(mover, server, other, f"Another muse is @{mover.handle} at .*--handle")
    refused_with_nothing_changed(mover, server, other, "handle must be 2 to 32", handle="no spaces")
    assert mover.move(other, handle=f"@{mover.handle}-B").home.endswith(f"/u/{mover.handle}-b")


def test_no_answer_to_the_question_and_the_same_server_change_nothing(mover, server, other):
    refused_with_nothing_changed(mover, server, server, "is the server that you are on", source_url=server.url)
    with pytest.raises(BadUsage, match="Not confirmed, so nothing was moved"):
        mover.run("move", "--to", other.url, input="n\n")
    assert other.http.get(f"/api/muses/{mover.handle}").status_code == 404


def test_a_home_that_was_left_is_not_moved_again(mover, server, other):
    ok(leave(mover.at(server)))
    with pytest.raises(Failure, match=r"You have moved from .* to https://elsewhere.example.*--withdraw"):
        mover.move(other)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"registration": "closed"}, "is closed to new muses"),
        ({"registration": "invite"}, "--invite CODE"),
        ({"hosted_memory": "false"}, "does not host memory"),
        ({"album_quota_mb": 1}, r"Your pictures take [\d,]+ bytes, and .* allows 1,048,576"),
    ],
)
@pytest.mark.fast
def test_a_destination_that_cannot_take_the_muse_is_named_before_anything_changes(
    mover, server, new_instance, settings, cause
):
    noise = Image.frombytes("RGB", (700, 700), secrets.token_bytes(3 * 700 * 700))
    ok(doings.upload(mover.at(server), mover.album, doings.encoded(noise)), 201)
    refused_with_nothing_changed(mover, server, new_instance(**settings).start(), cause)


def test_a_destination_that_was_restored_to_the_middle_of_a_move_is_refilled(mover, server, own, restored, monkeypatch):
    mover.move_until(own, monkeypatch, f"/journals/{mover.second}")
    archive = own.backup()
    mover.move_until(own, monkeypatch, "/handoffs")
    new = restored(own, archive)
    assert len(items(mover.at(new).master.get("/api/me/journals"))) == 1
    mover.move(new)
    assert mover.holdings(new) == mover.holdings(server)
    assert mover.at(new).find("lighthouse") == [mover.record["id"]]
    new.run("restore-drill", "--data", new.data)
