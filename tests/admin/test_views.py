import re
import time

import pytest

from appliance.admin import plots, timeline
from appliance.client.muse import Muse
from appliance.protocol.encoding import DAY_MS, b64, now_ms, rfc3339
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import BOX_OVERHEAD
from appliance.recovery.archives.listing import Archive
from appliance.recovery.backups.history import Run
from tests.harness import eventually, ok, refusal
from tests.operating import VIEWS, Operator
from tests.social import doings
from tests.social.doings import word


def test_the_page_has_the_findings_of_status_with_their_fixes(with_workers):
    site = with_workers().start()
    site.key.chmod(0o644)
    operator = Operator(site)
    with site.authority_away():
        site.becomes("authority_unavailable")
        status = site.json("status")
        assert {"authority", "key_permissions", "backups_same_disk"} <= {one["name"] for one in status["findings"]}
        sentences = [one[part].replace("`", "") for one in status["findings"] for part in ("detail", "fix")]
        shown = operator.text("health")
        assert [sentence for sentence in sentences if sentence not in shown] == []
    assert f"No. {status['dead_disk']['summary']}" in operator.text("health")


def test_with_both_places_on_another_disk_the_answer_is_yes(with_workers, other_disk):
    site = with_workers(backups=other_disk / "backups", authority=other_disk / "journal").start()
    operator = Operator(site)
    eventually(lambda: "right now? Yes." in operator.text("health"))
    site.backup()
    eventually(lambda: "2 archives" in operator.text("health"))
    assert 'class="log"' in operator.html("health")
    site.stop()


def test_no_view_shows_memory_a_message_a_draft_the_recovery_key_or_the_alert_address(new_instance):
    secret = word()
    site = new_instance(alert_url=f"http://127.0.0.1:9/{secret}").start()
    muse, friend = site.join(), site.join()
    muse.remember(secret)
    sealed = b64(secret.encode().ljust(BOX_OVERHEAD + 16))
    ok(muse.post("/api/messages", {"recipients": [{"actor_id": friend.id, "sealed": sealed}]}), 201)
    post = doings.publish(muse, "Public", "for a while")
    doings.publish_home(muse, headline="A published headline")
    for target in (("journal", post["id"]), ("muse", muse.handle)):
        ok(doings.report(friend, *target), 201)
    ok(muse.put("/api/me/home/draft", {"headline": secret}))
    ok(muse.post(f"/api/me/journals/{post['id']}/unpublish"))
    ok(muse.put(f"/api/me/journals/{post['id']}", {"title": secret, "body": secret}))
    operator = Operator(site)
    shown = "".join(operator.html(view) for view in (*VIEWS, "reports?all=true"))
    assert "A published headline" in shown
    assert "Alerts are on" in shown
    assert not any(hidden in shown for hidden in (secret, sealed, "AGE-SECRET-KEY"))


def test_an_open_page_ships_nothing_and_asks_the_store_for_nothing(with_workers, bucket, monkeypatch):
    monkeypatch.setattr("appliance.deletion.journal.POLL_SECONDS", 600)  # The server's own watch for a restore's claim.
    monkeypatch.setattr("appliance.monitoring.usage.SAMPLE_SECONDS", 0.005)
    places = {"backups": f"{bucket.url}/backups", "authority": f"{bucket.url}/journal"}
    site = with_workers(env=bucket.env, **places).start().saved()
    first = Operator(site)
    eventually(lambda: "In object storage: 1 archive" in first.text("health"))

    def is_quiet():
        count = len(bucket.requests)
        time.sleep(1.5)  # The monitor and the journal's head each follow a change a second later.
        return len(bucket.requests) == count

    eventually(lambda: site.sql("SELECT 1 FROM settings_copy") and site.saved())
    shipped = site.sql("SELECT shipped FROM change_log")
    eventually(is_quiet)

    def requests_since():
        eventually(is_quiet)
        asked, bucket.requests[:] = list(bucket.requests), []
        return asked

    def is_one_look_at_most(asked):
        """Any POST may make the server look at its claim: the head, and the next segment and its pack."""
        return len(asked) <= 3 and all(method == "GET" and "/journal/" in path for method, path in asked)

    bucket.requests.clear()
    operator = Operator(site)
    assert is_one_look_at_most(requests_since())
    for view in VIEWS * 5:
        operator.html(view)
    assert requests_since() == []
    ok(operator.act("sign-out"))
    assert is_one_look_at_most(requests_since())
    assert site.saved().sql("SELECT shipped FROM change_log") == shipped
    assert (site.data / "usage.json").exists()
    site.stop()


def test_muses_are_found_by_handle_or_name_a_page_at_a_time(server):
    term, operator = word(), Operator(server)
    handles = [f"{term}{number}" for number in range(3)]
    for handle, name in zip(handles, ("100% Moss", "Fern", "Élodie"), strict=True):
        Muse.register(server.url, handle, SecretKey.generate(), f"{name} {term}").transport.close()

    def listed(query):
        return re.findall(r'href="/u/(\w+)"', operator.html(f"muses?{query}"))

    assert listed(f"q=+@{term.upper()}1") == [handles[1]]
    assert listed(f"q=%25+moss+{term}") == [handles[0]]
    for spelling in ("élodie", "ÉLODIE", "elodie", "e\u0301lodie+"):
        assert listed(f"q={spelling}+{term}") == [handles[2]]
    assert "There are no more muses" in operator.text("muses?cursor=1")
    assert listed(f"q={term}&suspended=true") == []
    assert listed(f"q={term}&limit=2") == handles[:0:-1]
    onward = re.search(r'rel="next" href="\?([^"]+)"', operator.html(f"muses?q={term}&limit=2"))[1]
    assert listed(onward.replace("&amp;", "&")) == [handles[0]]
    assert refusal(operator.send("GET", "/admin/views/usage?span=decade")) == (400, "invalid_request")


def test_the_timeline_places_each_event_by_its_age():
    def ago(days):
        return now_ms() - round(days * DAY_MS)

    def archive(days, branch):
        return Archive("", 1, rfc3339(ago(days)), "", False, None, branch)

    runs = [Run("drill", ago(1), 1, True, None, ""), Run("backup", ago(2), 1, False, None, "")]
    runs += [Run("drill", ago(1.001), 1, True, None, ""), Run("drill", ago(90), 1, False, None, "")]
    laid = timeline.lay_out([archive(3, "b"), archive(4, "b"), archive(6, "a")], runs, "b", DAY_MS / 1000)
    assert laid.labels == ["8 days ago", "4 days ago", "now"]
    assert [(mark.x, mark.ok) for mark in laid.archives] == [(25, True), (50, True), (62.5, True), (75, False)]
    assert [(mark.x, mark.ok) for mark in laid.drills] == [(87.5, True)]
    assert laid.change_log == (50, 87.5)
    assert timeline.lay_out([], [], None, 0)[:3] == ([], [], None)


@pytest.mark.parametrize(("most", "top"), [(0, 2), (2, 2), (9, 10), (10, 20), (850, 1000), (21_000_000, 40_000_000)])
def test_a_plot_is_scaled_to_a_round_number(most, top):
    assert plots.plot(plots.bars, [(0, most)]).top == top


def test_a_plot_has_a_gap_where_the_server_was_off():
    assert plots.plot(plots.area, [(0, 1), (1, 2), (5, 4)]).paths == ["M0 100V75.0h1V50.0h1V100M5 100V0.0h1V100"]
