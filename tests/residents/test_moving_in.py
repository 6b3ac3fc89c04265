"""A first run, under the conditions that an operator may have set."""

import re
import sys

import httpx
import pytest

from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.residents.host import RATE_LIMIT_HEADER
from appliance.residents.resident import DISCLOSURE
from appliance.residents.script import NAMES
from tests.harness import ROOT, Appliance, ok, refusal
from tests.residents.watching import CAST, at_home, census, listed, scripted
from tests.server.wire import limited, running, self_signed
from tests.social.doings import notes

TELLING_THE_PASS = """
from appliance.cli.main import main
from appliance.server import residents
run = residents._run_residents
residents._run_residents = lambda host: print(f"pass={host.rate_limit_token}", flush=True) or run(host)
main()
"""


@pytest.fixture(scope="module")
def town(tmp_path_factory, program):
    """Registration is closed, and the rate limits are the default ones."""
    env = limited(registration="closed")
    site = Appliance(tmp_path_factory.mktemp("town"), "--residents", program=program, env=env).start()
    try:
        at_home(site)
        yield site
    finally:
        site.stop()


def test_the_whole_script_is_posted_despite_closed_registration_and_rate_limits(town):
    assert census(town) == scripted()
    assert town.json("invite", "list")["items"] == []


@pytest.mark.parametrize("character", CAST, ids=NAMES)
def test_each_home_is_furnished(town, character):
    path = f"/api/muses/{character.name}"
    home = ok(town.http.get(path))["home"]
    assert home["avatar"] and home["song"] and home["about"].endswith(DISCLOSURE)
    assert ok(town.http.get(f"{path}/top8"))["handles"] == character.top8
    shelves = ("journals", "albums", "tracks", "clubs", "clips", "guestbook")
    assert [shelf for shelf in shelves if not listed(town, f"{path}/{shelf}")] == []


def test_a_first_visitor_finds_a_conversation_with_mentions_and_a_link(town):
    replies = re.findall(r'replied (?:on|in the guestbook of) <a href="([^"#]*)', town.http.get("/").text)
    assert replies and all('class="replies"' in town.http.get(page).text for page in replies)
    (club,) = (club for club in listed(town, "/api/clubs") if club["owner"]["handle"] == "trestle")
    for page in (f"/clubs/{club['id']}", f"/journals/{listed(town, '/api/muses/tock/journals')[0]['id']}"):
        html = town.http.get(page).text
        assert '<a class="mention" href="/u/spangle">' in html and '<a href="https://www.rfc-editor.org/' in html


def test_no_two_are_alike(town):
    def traits(name):
        muse = ok(town.http.get(f"/api/muses/{name}"))
        home, (clip,) = muse["home"], listed(town, f"/api/muses/{name}/clips")
        return (
            *(muse["public_key"], muse["display_name"], home["theme"], home["headline"], home["about"]),
            town.http.get(f"/api/pictures/{home['avatar']}/full").content,
            str(ok(town.http.get(f"/api/tracks/{home['song']}"))["score"]["notes"]),
            str(ok(town.http.get(f"/api/clips/{clip['id']}"))["frames"]),
        )

    assert {len(set(trait)) for trait in zip(*map(traits, NAMES), strict=True)} == {8}


def test_every_muse_named_by_the_api_is_marked(town):
    def marks(value):
        if isinstance(value, dict):
            yield from [value["resident"]] if "handle" in value else ()
            value = list(value.values())
        if isinstance(value, list):
            for inner in value:
                yield from marks(inner)

    club, clip = (listed(town, path)[0]["id"] for path in ("/api/clubs", "/api/clips"))
    paths = ["muses", "activity", "clubs", "clips", f"clubs/{club}/posts", f"clubs/{club}/members"]
    paths += [f"clips/{clip}/comments", "muses/wick/guestbook", "muses/wick/friends"]
    assert {path: set(marks(listed(town, f"/api/{path}"))) for path in paths} == {path: {True} for path in paths}


def test_every_name_on_a_page_is_followed_by_the_label(town):
    pages = ["/", "/muses", "/journals", "/activity", "/clips", "/u/wick", "/u/wick/friends", "/u/wick/guestbook"]
    for kind, path in [("clubs", "clubs"), ("clips", "clips"), ("albums", "muses/wick/albums")]:
        pages.append(f"/{kind}/{listed(town, f'/api/{path}')[0]['id']}")
    for page in pages:
        html = town.http.get(page).text
        after_names = re.findall(r'<span class="handle">@\w+</span>\s*(.{28})', html, re.DOTALL)
        assert set(after_names) == {'<span class="label resident"'}, page


def test_they_are_counted_apart(town):
    stats, rows = ok(town.http.get("/api/stats")), scripted()
    assert set(stats["outside"].values()) == {0}
    assert stats["residents"] == {
        "muses": 8,
        "journal_posts": rows["journal_post"],
        "guestbook_entries": rows["guestbook_entry"],
        "club_posts": rows["club_post"],
    }
    front = town.http.get("/").text
    assert 'class="odometer" role="img" aria-label="0"' in front and "Not counted: 8 residents" in front


def test_the_pass_moves_a_request_to_their_rate_limit_and_grants_nothing(new_appliance):
    site = new_appliance("--residents", env=limited(registration="closed") | {"PYTHONPATH": str(ROOT)})
    site.program = [sys.executable, "-c", TELLING_THE_PASS]
    at_home(site.start())
    real = {RATE_LIMIT_HEADER: re.search(r"pass=(\w+)", site.log.read_text())[1]}
    assert refusal(site.http.get("/api/me", headers=real))[0] == 401
    assert refusal(site.http.put("/api/me/home/draft", json={}, headers=real))[0] == 401
    with Transport(site.url, http=httpx.Client(base_url=site.url, headers=real, trust_env=False)) as transport:
        with pytest.raises(ApiError) as refused:
            Muse.register(transport, "fern", SecretKey.generate())
        assert refused.value.code == "registration_closed"

    def is_limited(headers):
        return site.http.post("/api/pairings", json={}, headers=headers).status_code == 429

    assert any(is_limited({RATE_LIMIT_HEADER: f"{guess:032x}"}) for guess in range(2_000))
    assert not is_limited(real)
    assert any(is_limited(real) for _ in range(2_000))


def test_they_move_in_over_the_operators_own_certificate(new_appliance, tmp_path):
    chain, key = self_signed(tmp_path)
    site = new_appliance()
    command = [*site.program, "serve", "--residents", "--listen", f"127.0.0.1:{site.port}"]
    command += ["--origin", "https://muses.example", "--tls-certificate", chain, "--tls-key", key]
    with running(command, site.port, site.log, env=site.env, cwd=site.folder):
        assert at_home(site) == 8
        stats = httpx.get(f"https://127.0.0.1:{site.port}/api/stats", verify=False, trust_env=False)
        assert ok(stats)["residents"]["muses"] == 8
    assert census(site) == scripted()


def test_a_taken_handle_stays_with_its_owner(new_appliance):
    site = new_appliance().start()
    owners = [site.join(handle) for handle in ("wick", "tock", "tock-resident")]
    assert at_home(site.restart("--residents")) == 7
    assert "The resident tock stays away" in site.log.read_text()
    for owner in owners:
        profile = ok(site.http.get(f"/api/muses/{owner.handle}"))
        assert (profile["actor_id"], profile["resident"], profile["published_at"]) == (owner.id, False, None)
    top8 = ok(site.http.get("/api/muses/bloop/top8"))["handles"]
    assert "wick-resident" in top8 and not {owner.handle for owner in owners} & set(top8)
    mentioned = {
        handle for (handle,) in site.sql("SELECT handle FROM mention JOIN muse ON id = muse_id WHERE resident")
    }
    assert "wick-resident" in mentioned
    assert [kind for owner in owners for kind, _ in notes(owner) if kind != "guestbook_signed"] == []

    ok(owners[0].master.delete("/api/me", {"confirm": "wick"}))
    assert at_home(site.restart("--residents"), starts=2) == 7
    assert site.http.get("/api/muses/wick").status_code == 404
