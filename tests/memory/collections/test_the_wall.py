"""Whatever is done in other collections, every answer to a limited key stays the same. walls.py has the two worlds."""

import pytest

from appliance.client import exports
from appliance.memory.search.cache import SEGMENT_ROWS
from tests.harness import eventually
from tests.in_process import ApplianceWithInProcessCommands
from tests.memory.collections.walls import ROUTES, Outside, World
from tests.memory.search.meaning import embedded, service_of
from tests.memory.search.test_search_segments import invented_vectors

ROUNDS = 4


def live_both(site, limit, seed, halfway=lambda _outside: None):
    quiet, busy = World(site, limit, seed), World(site, limit, seed)
    outside = Outside(busy, seed)
    busy.foreign_export = busy.export = exports.create_export(busy.owner.muse).id

    def compare():
        for expected, got in zip(quiet.notes, busy.notes, strict=True):
            assert got == expected
        del quiet.notes[:], busy.notes[:]

    def look_around():
        for world in (quiet, busy):
            embedded(world.owner)
            world.look_around()
        compare()

    for number in range(ROUNDS):
        for _ in zip(quiet.live_a_little(), busy.live_a_little(), strict=True):
            compare()
            outside.act()
        for _ in range(2):  # Nothing is done inside between these, so only the outside could make them differ or end.
            quiet.start_export()
            busy.start_export()
            outside.forget()
            outside.trash()
        if number == 1:
            halfway(outside)
        if number == 2:
            outside.forget_a_collection()
        look_around()
    for world in (quiet, busy):
        world.try_the_whole_memory()
        world.forget_a_collection()
    look_around()
    assert sum(outside.done.values()) > 12 * ROUNDS
    return busy


def assert_every_route_is_covered(world):
    """A new route of memory fails this, until a World asks it or its guard refuses every limited key."""
    for route in ROUTES:
        statuses = {status for name, status in world.statuses if name == route.name}
        if getattr(route.guard, "whole_memory", False) or route.guard.master:
            assert statuses == {403}, route.name
        else:
            assert route.status in statuses, f"Have a World in walls.py ask {route.name}. Its answers: {statuses}."


def test_a_key_for_general_and_a_project_notices_nothing_of_the_other_collections(server):
    limit = {"general": "write", "garden": "write", "recipes": "read"}
    assert_every_route_is_covered(live_both(server, limit, seed=1))


@pytest.fixture
def with_a_model(new_appliance):
    with service_of(invented_vectors) as service:
        flags = ("--hosted-memory", "--embeddings", f"{service.url}/v1", "--embeddings-model", "invented")
        yield new_appliance(*flags, kind=ApplianceWithInProcessCommands).start()


def test_nor_does_one_for_a_project_when_search_has_vectors_and_shares_a_stored_segment(with_a_model):
    def fill_a_segment(outside):
        while len(set(outside.ids)) < SEGMENT_ROWS:  # A batch is refused if its Idempotency-Key has been used.
            outside.write_batch(100)
        embedded(outside.owner)
        eventually(lambda: with_a_model.sql("SELECT 1 FROM memory_segment WHERE vectors NOTNULL"), 60)

    live_both(with_a_model, {"garden": "write", "general": "read"}, seed=2, halfway=fill_a_segment)
