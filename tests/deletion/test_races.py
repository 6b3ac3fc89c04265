"""No acknowledged line of the journal is lost or renumbered, however its writers' store operations interleave."""

import asyncio
import shutil
from contextlib import closing, suppress
from functools import partial
from random import Random

import pytest

from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.layout import RANGE_LINES
from appliance.protocol.errors import AuthorityUnavailable
from appliance.recovery.places import moving
from appliance.server.instance import opened
from appliance.services import Services
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects import create_only
from appliance.storage.sql import Reader, connect
from tests.deletion.interleaving import IGNORES_THE_HEADER, KINDS, Killed, MemoryStore, interleave
from tests.deletion.test_authority import entry
from tests.deletion.test_packing import authority_in, grown, pack_all
from tests.memory.forgetting.test_forgetting import EVERYTHING
from tests.recovery.instances import contents

SEEDS = 150
INSTANCE_SEEDS = 8


@pytest.fixture
def seeded(monkeypatch):
    """Gives the generator for a seed, from which the ranks of bids then come too."""

    def generator(seed):
        random = Random(seed)
        monkeypatch.setattr(create_only, "token_hex", lambda size: random.randbytes(size).hex())
        return random

    monkeypatch.setattr(create_only, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(create_only, "ATTEMPTS", 100)  # With no pauses, two writers can outbid each other for long.
    return generator


def race(random, kind, objects, journal):
    """A server deletes, a restore claims, and a third copy deletes and packs. Raises if a line that one saw is lost."""
    seen = []

    def delete(count, step):
        authority, last = authority_in(MemoryStore(objects, kind, step)), journal[-1].line
        for waiting in [entry() for _ in range(count)]:
            while waiting:
                found = authority.append(last, [waiting]) or authority.read_new(last)
                seen.extend(line for line, _ in found)
                last = found[-1].line if found else last
                waiting = None if waiting.id in {one.id for _, one in found} else waiting
            authority.advance_head(last)

    def claim(step):
        seen.append(authority_in(MemoryStore(objects, kind, step)).claim(journal[-1].line, "new", "restored"))

    def delete_and_pack(step):
        delete(2, step)
        pack_all(authority_in(MemoryStore(objects, kind, step)))

    interleave(random, [partial(delete, 2), claim, delete_and_pack], kills=True)
    delete(1, lambda: None)  # Whatever the killed ones left, the journal goes on.
    final = authority_in(MemoryStore(objects, kind)).read_all()
    assert [line for line in seen if line != final[min(line.seq, len(final)) - 1].line] == []
    assert len({one.id for _, one in final}) == len(final)


def races(seeded, kind, seeds):
    """The journal is two lines short of a full range, so that the race goes over a pack's edge."""
    objects = {}
    authority = authority_in(MemoryStore(objects, kind))
    authority.begin()
    journal = grown(authority, [RANGE_LINES - 3, 1])
    for seed in range(seeds):
        try:
            race(seeded(seed), kind, dict(objects), journal)
        except Exception as error:
            error.add_note(f"With the seed {seed}.")
            raise


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_writers_that_race_pause_and_die_lose_no_line_that_any_of_them_saw(seeded, kind):
    races(seeded, kind, SEEDS)


GUARDS = {
    "bidding": ("CreateOnly.uses_bids", lambda _self: False),
    "giving way to a higher bid": ("_is_highest", lambda _rank, _traces: True),
    "taking over an earlier offer": ("_highest_offer", lambda _traces: None),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_the_race_breaks_the_journal_without_any_one_guard(seeded, monkeypatch, guard):
    monkeypatch.setattr(f"{create_only.__name__}.{GUARDS[guard][0]}", GUARDS[guard][1])
    with pytest.raises((AssertionError, AuthorityUnavailable), match=r"BurnLine|altered|different history|truncated"):
        races(seeded, IGNORES_THE_HEADER, SEEDS)


def sync(data, store, *, claiming=False):
    async def run():
        async with opened(data, settings_file.load(data), store) as services:
            if claiming:
                await services[DeletionJournal].claim("restored")
            with suppress(Moved, Killed):
                await services[DeletionJournal].sync()

    asyncio.run(run())


def receipts_in(data):
    with closing(connect(data.database)) as connection:
        return [line for line, _ in entries.shipped(Reader(connection, Services()))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rival", ["restore", "plain copy", "move"])
def test_a_server_that_ships_while_another_takes_over_keeps_every_receipt(live, seeded, monkeypatch, rival, kind):
    """Its deletion is a "forget everything", which nobody would take from it once it had been replaced."""
    muse, key = live.join(), RecoveryKey.load(live.key)
    muse.remember()
    ((journal_id,),), stored = live.sql("SELECT journal_id FROM instance"), contents(live.authority)
    stored[create_only.METHOD] = create_only.BY_BIDS if kind == IGNORES_THE_HEADER else create_only.BY_STORE
    live.stop()
    before = shutil.copytree(live.data, live.folder / "before")
    with live.start().authority_away():
        assert muse.post(EVERYTHING, {"confirm": muse.handle}).status_code == 503
        live.stop()

    def run(seed):
        old = DataDir(shutil.copytree(live.data, live.folder / f"old{seed}"))
        new = DataDir(shutil.copytree(before, live.folder / f"new{seed}"))
        home.settle(old)
        here, there = settings_file.load(old).authority, str(live.folder / "elsewhere")
        places = {here: dict(stored), there: {}}

        def store(step=lambda: None, place=here):
            return MemoryStore(places[place], kind, step, place)

        def ship(step):
            for _ in range(5 * seed if rival == "move" else 0):  # A move does much before it ends the journal.
                step()
            sync(old, store(step))

        def move(step):
            monkeypatch.setattr(moving, "open_store", partial(store, step))
            moving.move_authority(old, there)

        if rival == "restore":
            new.reset_writer_id()
        second = move if rival == "move" else lambda step: sync(new, store(step), claiming=True)
        interleave(seeded(seed), [ship, second], kills=True)
        if rival == "move":
            move(lambda: None)  # It may have been killed, and is run again.
        final = Authority(store(place=there if rival == "move" else here), key, journal_id).read_all()
        for receipts in (receipts_in(old), receipts_in(new)):
            assert receipts == [line for line, _ in final[: len(receipts)]], seed
        return [one.kind for _, one in final]

    assert len({tuple(run(seed)) for seed in range(INSTANCE_SEEDS)}) > 1
