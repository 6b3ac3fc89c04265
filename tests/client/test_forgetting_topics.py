"""`appliance muse forget --about`, `--subject` and `--tag`, and the report that they write."""

import json

import pytest

from appliance.client.api import Api
from appliance.protocol.errors import ApiError, BadUsage
from tests.commands import Member
from tests.harness import RECORDS, citing, note, ok


@pytest.fixture
def ada(server, tmp_path):
    ada = Member(server.url, tmp_path)
    muse = ada.agent
    named = muse.remember("Lunch with MARTA's sister", tags=["family"])
    superseded = muse.remember("Marta lives in Leeds")
    ada.exact = {
        named["id"],
        superseded["id"],
        muse.remember("Is allergic to peanuts", subject="Marta")["id"],
        muse.correct(muse.remember("Marta called"), "Somebody called")["id"],
    }
    ada.derived = muse.remember("The sister is a midwife", sources=citing(named))["id"]
    ada.near = muse.remember("Martha runs the bakery")["id"]
    ada.other = muse.remember("She has moved", supersedes=[superseded["id"]], tags=["family"])["id"]
    return ada


def held(member):
    return {record["id"] for record in member.agent.muse.pages(RECORDS)}


def test_yes_takes_the_exact_matches_and_their_derivatives_with_one_receipt(ada, server):
    lines = len(server.burn_log())
    assert set(ada.json("forget", "--about", "marta", "--dry-run")["forgotten"]) == {*ada.exact, ada.derived}
    done = ada.json("forget", "--about", "marta", "--yes")
    assert set(done["forgotten"]) == {*ada.exact, ada.derived}
    assert (held(ada), server.burn_log()[lines:]) == ({ada.near, ada.other}, [done["receipt"]])
    assert ada.json("forget", "--about", "marta", "--yes")["forgotten"] == []


def test_it_lists_and_asks_and_a_near_record_goes_only_if_picked(ada, server):
    near = ada.agent.remember("Martaville is a town")["id"]
    before = held(ada)
    for answer in ("n\n", ""):
        refused = server.run("muse", "forget", "--about", "Marta", "--identity", ada.path, input=answer, exits=2)
        assert all(one in refused.stderr for one in (*ada.exact, ada.derived, "Marta called", f"5. {near}"))
        assert held(ada) == before
    ada.text("forget", "--about", "Marta", input="y\n")
    assert held(ada) == {ada.near, ada.other, near}
    ada.text("forget", "--about", "Marta", input="9\n1\n")
    assert len(held(ada) & {ada.near, near}) == 1 and ada.other in held(ada)


def test_a_person_is_found_by_each_part_of_the_name_and_any_record_can_be_read_or_left_out(server, tmp_path):
    ada = Member(server.url, tmp_path)
    remember = ada.agent.remember
    remember("Is allergic to peanuts", subject="Ana López")
    remember("Lunch with Ana López")
    remember("Ana earns 81,000", subject="salaries")
    divorce = remember("López's divorce is final. " + "It took long. " * 30 + "The last words.")["id"]
    namesake = remember("Ana Silva plays the oboe")["id"]

    unread = ada.json("forget", "--about", "Ana López", "--dry-run")
    assert (len(unread["forgotten"]), [one["why"] for one in unread["near"]]) == (2, ["part"] * 3)

    done = ada.run("forget", "--about", "Ana López", input="?4\n4\ny\n\n")
    headings = [line for line in done.stderr.splitlines() if line.startswith("These")]
    assert headings == [
        "These are filed under that subject:",
        "These match, now or in an earlier revision:",
        "These have a part of the name:",
        "These may be about someone or something else, and stay unless they are picked:",
    ]
    assert "The last words." in done.stderr and "Forget 3 records for good?" in done.stderr
    assert held(ada) == {divorce, namesake}


def test_a_subject_or_a_tag_matches_only_that_label_and_several_must_all_match(ada):
    def would_go(*options):
        return len(ada.json("forget", *options, "--dry-run")["forgotten"])

    assert [would_go("--subject", "marta"), would_go("--subject", "Mart"), would_go("--tag", "family")] == [1, 0, 3]
    assert would_go("--tag", "family", "--about", "marta") == 2
    for nothing in (["--about", ""], ["--about", "?!"], ["--subject", ""]):
        with pytest.raises(ApiError, match=nothing[0][2:].replace("about", "text")):
            ada.text("forget", *nothing, "--yes")


def test_every_mention_is_found_across_pages_and_more_than_a_thousand_are_forgotten(server, tmp_path):
    ada = Member(server.url, tmp_path)
    for batch in range(11):
        items = [{"key": f"{batch}/{n}", "record": note("keep" if n == 7 else "marta")} for n in range(100)]
        ok(ada.agent.post("/v1/me/memory/batch", {"items": items}))
    assert len(Api(ada.agent.muse).every_mention("marta")) == 1089
    assert len(ada.json("forget", "--about", "marta", "--yes")["forgotten"]) == 1089
    assert len(held(ada)) == 11


def test_the_report_holds_no_text_and_verifies_only_unaltered_and_on_its_own_server(ada, server, live, tmp_path):
    def verify(appliance, exits):
        arguments = ("burn-log", "verify", appliance.url, "--report", path, "--heads", tmp_path / "heads.json")
        done = server.run(*arguments, exits=exits)
        return done.stdout + done.stderr

    before, path = held(ada), tmp_path / "proof.json"
    for unwritable in (ada.path, tmp_path / "absent" / "proof.json"):
        with pytest.raises(BadUsage, match="Nothing was forgotten"):
            ada.text("forget", "--about", "marta", "--yes", "--report", unwritable)
    assert held(ada) == before
    ada.text("forget", "--about", "marta", "--yes", "--report", path)
    text = path.read_text()
    assert not any(word in text.lower() for word in ("marta", "peanuts", "midwife"))
    assert "The report holds: 5 records" in verify(server, 0)
    assert "another log" in verify(live, 1)
    path.write_text("\ufeff" + json.dumps(json.loads(text), indent=1).replace("\n", "\r\n"))
    verify(server, 0)
    path.write_text(text.replace(ada.derived, ada.near))
    assert "has been altered" in verify(server, 1)
