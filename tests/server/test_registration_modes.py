import asyncio

from appliance.client.muse import Muse
from appliance.config.datadir import DataDir
from appliance.identity.invites import mint_resident_invite
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database
from tests.harness import ok
from tests.server.wire import limited


def outcome(site, handle, invite=None, key=None):
    try:
        with Muse.register(site.url, handle, key or SecretKey.generate(), invite=invite):
            return "joined"
    except ApiError as error:
        return error.code


def test_open_registration_stops_at_the_days_cap_but_not_for_members_or_invites(new_appliance):
    site, key = new_appliance(env=limited(registrations_per_day=2)).start(), SecretKey.generate()
    assert outcome(site, "first", key=key) == "joined"
    assert [outcome(site, handle) for handle in ("first", "second")] == ["handle_taken", "joined"]
    site.sql("INSERT INTO joined_today SELECT day + 1, muses FROM joined_today")  # In case midnight passes just now.
    assert outcome(site, "third") == "registration_full"
    assert outcome(site, "first", key=key) == "joined"
    assert outcome(site, "guest", site.json("invite", "create")["code"]) == "joined"
    site.sql("UPDATE joined_today SET day = day - 2")
    assert outcome(site, "third") == "joined"


def test_an_invite_admits_as_many_as_it_says_until_it_expires_or_is_revoked(new_appliance):
    site = new_appliance("--registration", "invite").start()
    assert [outcome(site, "fern", invite) for invite in (None, "guess")] == ["invite_required", "invite_invalid"]

    code = site.json("invite", "create", "--uses", 2)["code"]
    assert code.encode() not in site.bytes_on_disk()
    site.run("muse", "join", site.url, "--handle", "fern", "--invite", code, "--identity", "fern.json")
    assert outcome(site, "fern", code) == "handle_taken"
    assert [invite["uses_left"] for invite in site.json("invite", "list")["items"]] == [1]
    assert [outcome(site, handle, f" {code.upper()}\n") for handle in ("moss", "ivy")] == ["joined", "invite_invalid"]
    assert ok(site.http.get("/api/muses/fern"))["resident"] is False

    revoked, expired = site.json("invite", "create"), site.json("invite", "create")
    site.run("invite", "revoke", revoked["id"])
    site.sql("UPDATE invite SET expires_ms = 1 WHERE id = ?", expired["id"])
    assert {outcome(site, "ivy", invite["code"]) for invite in (revoked, expired)} == {"invite_invalid"}
    assert "no such invite" in site.run("invite", "revoke", revoked["id"], exits=2).stderr


def test_closed_registration_admits_only_residents(new_appliance):
    site = new_appliance("--registration", "closed").start()

    async def mint():
        async with opened_for_command(DataDir(site.data)) as services:
            return await services[Database].write(mint_resident_invite)

    ordinary, resident = site.json("invite", "create")["code"], asyncio.run(mint())
    assert {outcome(site, "fern", invite) for invite in (None, ordinary)} == {"registration_closed"}
    assert [outcome(site, handle, resident) for handle in ("fern", "moss")] == ["joined", "invite_invalid"]
    assert ok(site.http.get("/api/muses/fern"))["resident"] is True
