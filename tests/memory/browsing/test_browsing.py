from appliance.client import joining
from appliance.memory.browsing import subjects
from tests.harness import RECORDS, Agent, citing, note, ok, refusal
from tests.social.doings import word

MEMORY = "/v1/me/memory"


def everything(muse, path, **body):
    items, cursor = [], ""
    while cursor is not None:
        page = ok(muse.post(f"{MEMORY}/{path}", body | {"cursor": cursor}, key=False))
        items, cursor = items + page["items"], page["next_cursor"]
    return items


def ids(records):
    return [record["id"] for record in records]


def test_browsing_goes_by_date_and_loses_nothing_between_pages(muse):
    dates = ["2024-05-01", "1961-04-12", "2024-05-01", "2025-01-01", "2024-05-01", "0001-01-01"]
    written = [muse.remember(occurred_at=f"{date}T00:00:00Z") for date in dates]
    assert ids(everything(muse, "browse", limit=2)) == ids(written[index] for index in (3, 4, 2, 0, 1, 5))
    assert refusal(muse.post(f"{MEMORY}/browse", {"cursor": "12"})) == (400, "invalid_request")


def test_browsing_is_filtered_and_shows_nothing_of_another_muse(server, muse):
    old = muse.remember("é" * 5_000, subject="Ana", tags=["home"])
    new = muse.remember("Porto", subject="ANA", supersedes=[old["id"]], pinned=True)
    task = muse.remember("Call", kind="intention")
    anothers = server.join().remember(subject="Ana")
    assert ids(everything(muse, "browse", subject="ana")) == ids([new, old])
    assert ids(everything(muse, "browse", superseded=False)) == ids([task, new])
    assert ids(everything(muse, "browse", pinned=True)) == ids([new])
    assert ids(everything(muse, "browse", kinds=["intention"], status="active")) == ids([task])
    assert everything(muse, "browse", ids=[]) == []
    [listed] = everything(muse, "browse", ids=ids([old, anothers]))
    assert listed["superseded_at"] and listed["excerpt"].endswith("é…") and len(listed["excerpt"].encode()) <= 400
    linked = {"linked_to": {"id": anothers["id"], "relation": "derived"}}
    assert refusal(muse.post(f"{MEMORY}/browse", linked)) == (404, "not_found")


def test_links_give_both_directions_and_count_what_they_leave_out(muse):
    source = muse.remember()
    middle = muse.remember(sources=citing(source))
    derived = [muse.remember(sources=citing(middle)) for _ in range(9)]
    muse.correct(derived[0], "It cites nothing any more, but its first revision did")
    newer = muse.remember(supersedes=[middle["id"]])
    links = ok(muse.get(f"{RECORDS}/{middle['id']}/links"))
    assert {name: (linked["total"], len(linked["items"])) for name, linked in links.items()} == {
        "sources": (1, 1),
        "derived": (9, 8),
        "supersedes": (0, 0),
        "superseded_by": (1, 1),
    }
    assert ids(links["sources"]["items"] + links["superseded_by"]["items"]) == ids([source, newer])
    assert ids(everything(muse, "browse", linked_to={"id": middle["id"], "relation": "derived"})) == ids(derived[::-1])
    [listed] = ok(muse.get(f"{RECORDS}/{newer['id']}/links"))["supersedes"]["items"]
    assert (listed["id"], listed["source_count"], listed["derived_count"]) == (middle["id"], 1, 9)
    ok(muse.forget(middle))
    assert refusal(muse.get(f"{RECORDS}/{middle['id']}/links")) == (410, "memory_forgotten")


def test_the_timeline_counts_months_in_the_callers_zone(muse):
    def months(**body):
        timeline = ok(muse.post(f"{MEMORY}/timeline", body, key=False))
        assert timeline["total"] == sum(month["records"] for month in timeline["months"])
        return [(month["month"], month["records"]) for month in timeline["months"]]

    assert months() == []
    for at in ("2025-03-31T21:59:59Z", "2025-03-31T22:00:00Z", "2025-04-09T00:00:00Z"):
        muse.remember(occurred_at=at, tags=["spring"])
    assert months() == [("2025-03", 2), ("2025-04", 1)]
    assert months(timezone="Europe/Paris") == [("2025-03", 1), ("2025-04", 2)]
    for at in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"):
        muse.remember(occurred_at=at)
    assert len(months(timezone="Pacific/Kiritimati")) == 3 and len(months(timezone="America/Adak")) == 4
    assert len(months(tags=["spring"])) == 2


def test_each_subject_is_listed_once_and_counted_as_its_filter_counts_it(muse):
    for subject in ("C++", "Łódź", "C#", "ana", None, "C++", "Ana"):
        muse.remember(subject=subject, tags=["C#"])
    ok(muse.forget(muse.remember(subject="Gone")))

    def listed(**body):
        return [(item["subject"], item["records"]) for item in everything(muse, "subjects", **body)]

    assert listed() == listed(limit=1) == [("Ana", 2), ("C++", 2), ("C#", 1), ("Łódź", 1)]
    assert listed(containing="LODZ") == [("Łódź", 1)]


def test_the_command_lists_subjects_beyond_one_page(server, tmp_path):
    with joining.join(tmp_path / "muse.json", server.url, word(), memory=True) as joined:
        batch = [{"key": f"k{number}", "record": note(subject=f"topic {number}")} for number in range(100)]
        Agent(joined).remember(subject="Ana\x1b[2J")
        ok(Agent(joined).post(f"{MEMORY}/batch", {"items": batch}))
    listed = server.run("muse", "memory", "subjects", "--identity", tmp_path / "muse.json").stdout.splitlines()
    assert len(listed) == 101 and listed[0].split() == ["1", "topic", "99"] and "\x1b" not in listed[-1]


def test_a_page_of_subjects_ends_when_it_has_read_enough(live, monkeypatch):
    monkeypatch.setattr(subjects, "PAGE_SCAN_BYTES", 1)
    muse = live.join()
    for subject in ("wanted", "other", "another"):
        muse.remember(subject=subject)
    page = ok(muse.post(f"{MEMORY}/subjects", {"containing": "want"}))
    assert page["items"] == [] and page["next_cursor"]
    assert [item["subject"] for item in everything(muse, "subjects", containing="want")] == ["wanted"]


def test_only_a_dry_run_of_a_forget_needs_no_idempotency_key(muse):
    record = muse.remember()
    for method, path, body in (
        ("DELETE", f"{RECORDS}/{record['id']}", None),
        ("POST", f"{MEMORY}/forget", {"ids": [record["id"]]}),
    ):
        assert ok(muse.send(method, f"{path}?dry_run=true", body, key=False))["forgotten"] == [record["id"]]
        assert refusal(muse.send(method, path, body, key=False)) == (400, "idempotency_key_required")
    ok(muse.read(record))
