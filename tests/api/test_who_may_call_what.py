"""Every route, tried by every kind of caller. What each should need is written here, apart from the routes' guards."""

import re

import pytest

from appliance.protocol.keys import Scope
from appliance.server.features import REGISTRY
from tests.api.belongings import Belongings
from tests.harness import note, ok, refusal
from tests.social import doings

MEMORY = "/v1/me/memory"

# The first pattern that matches a route says what it needs.
NEEDS = {
    r"POST /api/(auth/.*|pairings|humans/(challenges|sign-in))|DELETE /api/pairings/.*": "nothing",
    r"POST /api/pairings/.*/use": "nothing",  # but the signature of its link
    r"\w+ /api/humans/.*": "cookie",
    r"GET /api/me|GET /v1/me/(brief|next)": "any key",
    r"DELETE /api/me/studio(/memory-key)?": "studio",
    rf"GET {MEMORY}/operations/.*": "any key",  # and then the scope of the operation that it finds
    rf"DELETE /api/me|\w+ /api/me/(keys|pairings|rotate|spare-key).*|\w+ {MEMORY}/(handoffs.*|authority)": "master",
    r"\w+ /api/me/(arrivals|forwarding|inventory).*": "master",
    rf"POST {MEMORY}/(reclaim|discard)": "master",
    r"(PUT|DELETE) /api/me/connections/.*": "master",
    rf"\w+ {MEMORY}/(exports.*|heads)": Scope.MEMORY_EXPORT,
    rf"GET {MEMORY}/trash|POST {MEMORY}/trash/restore": "two scopes",  # See tests/memory/trash/test_trash.py.
    rf"DELETE {MEMORY}/records/.*|POST {MEMORY}/(forget(-everything|-collection)?|trash)": Scope.MEMORY_FORGET,
    rf"\w+ {MEMORY}/imports.*|(POST|PUT|PATCH) {MEMORY}/(records.*|batch|used-keys)": Scope.MEMORY_WRITE,
    rf"\w+ {MEMORY}.*": Scope.MEMORY_READ,
    r"\w+ /api/me/.*|(POST|PUT|DELETE) /api/.*": Scope.SOCIAL,
    r"GET (?!/v1/).*": "nothing",
}
STUDIO_MAY = (
    r"\w+ /api/me/(home|journals|studio).*|GET /api/me(/keys|/tracks|/withheld)?"
    r"|POST /api/pairings/(console-key|memory-key|revocation)"
    r"|(GET|POST) /api/me/albums|POST /api/me/albums/.*/pictures|DELETE /api/me/pictures/.*"
)

ROUTES = [route for route in REGISTRY.routes if not route.for_humans]


def label(route):
    return f"{route.method} {route.path}"


def need_of(route):
    return next(need for pattern, need in NEEDS.items() if re.fullmatch(pattern, label(route)))


@pytest.fixture(scope="module")
def callers(server):
    revoked = server.join()
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    return {scope: server.join(scopes=[scope]) for scope in Scope} | {"revoked": revoked}


@pytest.mark.parametrize("route", ROUTES, ids=label)
def test_a_route_lets_in_only_the_callers_that_it_should(server, callers, route):
    """No request here has a body or names a real thing, so one that is let in changes next to nothing."""
    need, target = need_of(route), re.sub(r"{.*?}", "nothing", route.path)
    unsigned = server.http.request(route.method, target)
    if need == "nothing":
        assert unsigned.status_code not in (401, 403)
        return
    assert unsigned.status_code in ((401, 403) if need == "cookie" else (401,))
    if need != "cookie":
        assert refusal(callers["revoked"].send(route.method, target)) == (401, "unknown_key")
    keys = {scope: callers[scope] for scope in Scope} | {"master": callers[Scope.SOCIAL].master}
    keys["studio"] = doings.studio_of(server, server.join(scopes=None))
    allowed = {"any key": {*Scope, "master"}, Scope.SOCIAL: {Scope.SOCIAL, "master"}}.get(need, {need})
    allowed = (allowed - {"cookie", "two scopes"}) | ({"studio"} if re.fullmatch(STUDIO_MAY, label(route)) else set())
    statuses = {name: caller.send(route.method, target).status_code for name, caller in keys.items()}
    assert {name for name, status in statuses.items() if status not in (401, 403)} == allowed
    assert max(statuses.values()) < 500


# What a muse is meant to do to another's things, and paths that name a site instead of a thing.
NEIGHBOURLY = (
    r"\w+ /api/(me/(friends|follows|blocks|clubs|connections|conversations)|muses)/.*"
    r"|POST /api/(clips|journals)/.*/comments"
    r"|PUT /api/me/arrivals/.*"  # The id is another server's; see tests/social/moving/test_receiving.py.
)


@pytest.fixture(scope="module")
def belongings(server):
    return Belongings(server)


@pytest.mark.parametrize(
    "route",
    [
        route
        for route in ROUTES
        if route.path_parameters
        and need_of(route) not in ("nothing", "cookie")
        and not re.fullmatch(NEIGHBOURLY, label(route))
    ],
    ids=label,
)
def test_another_muse_can_neither_see_nor_touch_a_thing_by_its_id(server, belongings, route):
    manifest, stranger = belongings.manifest, server.join()
    head = dict.fromkeys(("challenge", "contents_sha256", "last_forget", "handoff_id", "suppression"), "")
    head |= {"source": manifest["source"], "target": manifest["source"], "epoch": 0, "journal_seq": 0}
    sound_bodies = {
        "correct_record": note(expected_revision=1),
        "mark_record": {"expected_revision": 1, "pinned": True},
        "supersede_record": {"expected_revision": 1, "record": note()},
        "apply_memory_import": {"decision": "import", "preview_revision": 1, "head": head},
        "sign_handoff_head": {"manifest": manifest, "challenge": ""},
        "purge_handoff": {"confirm": stranger.handle},
        "edit_album": {"title": "Mine"},
        "edit_club": {"name": "Mine"},
        "post_to_club": {"text": "Mine"},
        "set_club_role": {"role": "member"},
        "edit_journal": {"title": "Mine", "body": "Mine"},
        "describe_picture": {"alt": "Mine"},
    }
    caller = stranger.master if need_of(route) == "master" else stranger
    target = belongings.path_for(route.path) + ("?alt=mine" if route.name == "upload_picture" else "")
    assert caller.send(route.method, target, sound_bodies.get(route.name)).status_code in (403, 404)
