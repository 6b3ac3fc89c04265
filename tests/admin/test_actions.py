import asyncio
import threading

import pytest

from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.recovery.backups import jobs
from appliance.recovery.drill.report import Check
from tests.harness import eventually, ok, refusal
from tests.operating import Operator
from tests.social import doings
from tests.social.doings import word

REFUSED = (409, "admin_refused")


def test_a_muse_is_deleted_only_by_its_id_with_its_handle_typed(server):
    operator, muse = Operator(server), server.join()
    assert refusal(operator.act(f"muses/{muse.id}/delete", confirm="yes")) == REFUSED
    assert ok(operator.act(f"muses/{muse.id}/delete", confirm=f" @{muse.handle.upper()}"))["warning"] is None
    heir = server.join(muse.handle)
    for action, fields in (("delete", {"confirm": muse.handle}), ("suspend", {}), ("rename", {})):
        assert refusal(operator.act(f"muses/{muse.id}/{action}", **fields)) == (404, "not_found")
    assert not ok(server.http.get(f"/api/muses/{heir.handle}"))["suspended"]


def test_registration_changes_at_once_and_an_invite_admits_a_muse(live):
    operator = Operator(live)
    ok(operator.act("registration", mode="invite"))
    assert live.json("config", "show")["registration"] == "invite"
    with pytest.raises(ApiError, match="takes an invite"):
        live.join()
    code = ok(operator.act("invites", uses=2, days=1))["to_copy"].split()[-1]
    Muse.register(live.url, word(), SecretKey.generate(), invite=code).transport.close()
    assert "1 use left" in operator.text("joining")
    assert code not in operator.html("joining")
    assert refusal(operator.act("invites", uses=0, days=1)) == (400, "invalid_request")

    live.sql("UPDATE access_setting SET override = 'closed' WHERE name = 'registration'")
    assert refusal(operator.act("registration", mode="open")) == REFUSED
    assert live.json("config", "show")["registration"] == "invite"


def test_the_operator_is_told_when_a_change_is_not_yet_safe_from_a_restore(live):
    operator, muse = Operator(live), live.join()
    with live.authority_away():
        assert "A restore could undo this" in ok(operator.act(f"muses/{muse.id}/suspend"))["warning"]
        assert muse.handle in operator.text("muses?suspended=true")


def test_jobs_run_one_at_a_time_and_show_checks_as_they_finish(live, monkeypatch):
    started, may_end = [], threading.Event()

    async def command(name, _data, _settings, on_check):
        started.append(name)
        on_check(Check("archive", True, "4 files.", "The archive decrypts"))
        await asyncio.to_thread(may_end.wait, 30)
        return "It ended with status -9."

    monkeypatch.setattr(jobs, "run_command", command)
    operator = Operator(live)
    for _ in range(2):
        ok(operator.act("jobs", job="drill"))
    assert refusal(operator.act("jobs", job="backup")) == REFUSED
    eventually(lambda: "The archive decrypts" in Operator(live).text("health"))
    assert "The drill failed" not in operator.text("health")
    may_end.set()
    eventually(lambda: "The last drill failed. It ended with status -9." in operator.text("health"))
    assert started == ["restore-drill"]


def test_what_the_page_takes_away_stays_away_through_a_restore(live):
    suspended, pardoned, deleted, author = (live.join() for _ in range(4))
    renamed = Muse.register(live.url, word(), SecretKey.generate(), "A rude name").membership
    post, operator = doings.publish(author)["id"], Operator(live)
    report = ok(doings.report(suspended, "journal", post), 201)["id"]
    invite = live.json("invite", "create")["id"]
    ok(operator.act(f"muses/{pardoned.id}/suspend"))
    ok(operator.act("registration", mode="open"))

    def state(site):
        return [
            [muse["handle"] for muse in site.json("moderate", "suspended")["items"]],
            site.http.get(f"/api/muses/{deleted.handle}").status_code,
            ok(site.http.get(f"/api/muses/{renamed.handle}"))["display_name"],
            site.http.get(f"/api/journals/{post}").status_code,
            len(site.json("invite", "list")["items"]),
            site.sql("SELECT value FROM access_setting WHERE name = 'registration'"),
        ]

    assert state(live) == [[pardoned.handle], 200, "A rude name", 200, 1, [("open",)]]
    archive = live.backup()
    for path in (
        f"muses/{suspended.id}/suspend",
        f"muses/{pardoned.id}/unsuspend",
        f"muses/{renamed.actor_id}/rename",
        f"reports/{report}/remove",
        f"invites/{invite}/revoke",
    ):
        ok(operator.act(path))
    ok(operator.act(f"muses/{deleted.id}/delete", confirm=deleted.handle))
    ok(operator.act("registration", mode="closed"))
    live.stop()
    assert state(live.restored(archive).start()) == [[suspended.handle], 404, renamed.handle, 404, 0, [("closed",)]]
