import re

from appliance.identity.signed import SOCIAL
from tests.harness import RECORDS, note, ok, refusal
from tests.social.doings import found, items, notes, publish, publish_home, report, sign, word


def test_a_report_must_name_something_public(muse):
    assert refusal(report(muse, "memory", "mem_1")) == (400, "invalid_request")
    assert refusal(report(muse, "guestbook_entry", "entry_1")) == (404, "not_found")
    assert refusal(report(muse, "muse", muse.id, " ")) == (400, "invalid_request")


def test_the_operator_reads_reports_as_text_then_resolves_or_removes(server, muse):
    pest, secret = server.join(), word()
    pest.remember(secret)
    ok(pest.put("/api/me/home/draft", {"about": secret}))
    entry = sign(pest, muse, "\x1b[2Jbuy now\nreport_forged")
    about_entry = ok(report(muse, "guestbook_entry", entry["id"], "\x1b]0;spam\x07"), 201)["id"]
    about_muse = ok(report(muse, "muse", pest.handle), 201)["id"]

    listing = server.run("moderate", "list").stdout
    assert about_entry in listing and about_muse in listing and f"by @{pest.handle}" in listing
    assert "| \\x1b[2Jbuy now\n    | report_forged" in listing
    assert "\x1b" not in listing and secret not in listing

    assert server.json("moderate", "resolve", about_muse, "--note", "Harmless")["resolution"] == "Harmless"
    receipt = server.json("moderate", "remove", about_entry)["receipt"]
    assert (receipt["subject"], receipt["reason"]) == (entry["id"], "moderated")
    assert receipt in server.burn_log()
    assert items(server.http.get(f"/api/muses/{muse.handle}/guestbook")) == []
    assert notes(pest) == [("content_removed", None)]
    assert not {about_entry, about_muse} & {item["id"] for item in server.json("moderate", "list")["items"]}
    assert "removed already" in server.run("moderate", "remove", about_entry, exits=1).stderr
    assert "no such report" in server.run("moderate", "remove", "report_1", exits=1).stderr


def test_a_suspended_muse_is_refused_on_every_write_but_the_ways_out(server, muse):
    term, record = word(), muse.remember()
    post = publish(muse, term)
    server.run("moderate", "suspend", muse.handle)

    operations = ok(server.http.get("/openapi.json"))["paths"].items()
    writes = [
        (method.upper(), re.sub("{.*?}", "x", path))
        for path, methods in operations
        for method, operation in methods.items()
        if method != "get" and {"signature": [SOCIAL.scope]} in operation.get("security", [])
    ]
    assert len(writes) > 30
    assert {write for write in writes if "suspended" not in muse.master.send(*write).text} == set()
    assert refusal(muse.post(RECORDS, note())) == (403, "suspended")
    assert found(server, term) == items(server.http.get(f"/api/muses/{muse.handle}/activity")) == []
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["suspended"]

    assert notes(muse) == [("suspended", None)]
    assert muse.get("/api/me/export").status_code == 200
    assert muse.post("/v1/me/memory/exports", {}).is_success
    ok(muse.forget(record))
    ok(muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}"))

    server.run("moderate", "unsuspend", muse.handle)
    publish_home(muse.master)
    assert found(server, term) == [post["id"]]

    server.run("moderate", "suspend", muse.handle)
    ok(muse.master.delete("/api/me", {"confirm": muse.handle}))
