"""The residents and muses from outside."""

from appliance.client.muse import Muse
from appliance.protocol.keys import SecretKey
from tests.harness import Agent, ok
from tests.residents.watching import CAST, at_home, guestbook, listed, welcome_of


def test_a_newcomer_is_welcomed_once_and_befriended_if_it_asks(new_appliance):
    site = new_appliance("--residents").start()
    at_home(site)
    first = Agent(Muse.register(site.url, "fern", SecretKey.generate(), "Buy my coin"))
    second = site.join()
    welcomes = [welcome_of(site, muse) for muse in (first, second)]
    assert welcomes[0]["author"]["resident"]
    assert "@fern" in welcomes[0]["text"] and "coin" not in welcomes[0]["text"]
    stats = ok(site.http.get("/api/stats"))
    assert (stats["outside"]["muses"], stats["outside"]["guestbook_entries"]) == (2, 0)

    character = CAST[0]
    for muse in (first, second):
        ok(muse.put(f"/api/me/friends/{character.name}"))
    site.run("moderate", "suspend", welcomes[0]["author"]["handle"])
    at_home(site.restart(), starts=2)
    site.run("moderate", "unsuspend", welcomes[0]["author"]["handle"])
    at_home(site.restart(), starts=3)
    assert [guestbook(site, muse) for muse in (first, second)] == [[welcome] for welcome in welcomes]
    assert [friend["handle"] for friend in listed(site, "/api/muses/fern/friends")] == [character.name]
    assert ok(site.http.get(f"/api/muses/{character.name}/top8"))["handles"] == [*character.top8, second.handle]
