"""Random histories of writes, corrections, forgets, exports, backups and restores, against a model in plain dicts."""

import copy
import itertools
import json
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from appliance.client.joining import EVERY_SCOPE
from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.keys import SecretKey
from appliance.recovery.backups.backup import back_up
from appliance.recovery.restores.plan import Wanted
from appliance.recovery.restores.restore import Request, restore
from appliance.server.features import REGISTRY
from appliance.server.runtime import RUNTIME
from tests.harness import RECORDS, Agent, note, ok, refusal
from tests.recovery.instances import Instance

ACTIONS = ["write"] * 4 + ["correct"] * 2 + ["forget"] * 2 + ["export", "backup", "restore"]
choice = st.integers(0, 1000)
choices = st.lists(choice, max_size=2)


@dataclass
class Remembered:
    key: str
    texts: list[str]
    cites: set[str]
    ever_cited: set[str] = field(default_factory=set)
    active: bool = True


def family(records, roots, citations):
    found = set(roots)
    while more := {id for id, record in records.items() if getattr(record, citations) & found} - found:
        found |= more
    return found & set(records)


class MemoryMachine(RuleBasedStateMachine):
    """The server runs on a thread here, since a process for every restore would be slow."""

    kept_out = set()  # records that an archive held and its restore left out

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.serving = ExitStack()
        self.numbers = itertools.count()
        self.records, self.archives, self.exports = {}, [], []
        self.corrected = {}  # each record's latest correction, which the journal knows of
        self.journaled = {}  # what every forget so far has named
        self.forgotten = {}  # those, and what derived from them in the archive that was restored last

    def serve(self, data):
        self.data = data
        self.url = self.serving.enter_context(RUNTIME.serving(data, settings_file.load(data)))

    @initialize()
    def first_run(self):
        appliance = Instance(self.folder).start()
        appliance.stop()
        self.authority, self.key = str(appliance.authority), appliance.key
        self.serve(DataDir(appliance.data))
        muse = Muse.register(self.url, "model", SecretKey.generate())
        muse.grant(EVERY_SCOPE)
        self.muse = Agent(muse)

    def teardown(self):
        self.serving.close()
        shutil.rmtree(self.folder)

    def pick(self, number):
        return list(self.records)[number % len(self.records)]

    def sources(self, numbers, barred=()):
        picked = {self.pick(number) for number in numbers} if self.records else set()
        cited = {id for id in picked if self.records[id].active and id not in barred}
        return cited, [{"id": id, "revision": len(self.records[id].texts)} for id in sorted(cited)]

    # One rule that draws its action, since Hypothesis would leave some separate rules out of every run.
    @rule(action=st.sampled_from(ACTIONS), number=choice, numbers=choices)
    def act(self, action, number, numbers):
        match action if self.records else "write":
            case "write":
                self.write(numbers)
            case "correct":
                self.correct(number, numbers)
            case "forget":
                self.forget(number)
            case "export":
                self.export()
            case "restore" if self.archives:
                self.restore(number)
            case _:
                self.backup()

    def write(self, numbers):
        text, (cited, sources) = f"word{next(self.numbers)}", self.sources(numbers)
        record = self.muse.remember(text, key=text, sources=sources)
        self.records[record["id"]] = Remembered(text, [text], cited, set(cited))

    def correct(self, number, numbers):
        id, text = self.pick(number), f"word{next(self.numbers)}"
        record, derived = self.records[id], family(self.records, [id], "cites")
        cited, sources = self.sources(numbers, barred=derived)
        self.muse.correct({"id": id, "revision": len(record.texts)}, text, sources=sources)
        for other in derived:
            self.records[other].active = other == id
        record.texts.append(text)
        self.corrected[id] = text
        record.cites = cited
        record.ever_cited |= cited

    def forget(self, number):
        id = self.pick(number)
        gone = self.drop([id])
        assert set(ok(self.muse.forget({"id": id}))["forgotten"]) == gone
        self.journaled |= {id: self.forgotten[id] for id in gone}

    def drop(self, roots):
        gone = family(self.records, roots, "ever_cited")
        self.forgotten |= {id: self.records.pop(id) for id in gone}
        return gone

    def export(self):
        manifest = ok(self.muse.post("/v1/me/memory/exports", {}), 201)
        target = f"/v1/me/memory/exports/{manifest['id']}/parts/0"
        lines = map(json.loads, self.muse.get(target).text.splitlines())
        expected = [(id, text) for id, record in self.records.items() for text in record.texts]
        assert [(line["id"], line["payload"]["text"]) for line in lines] == expected
        self.exports.append((target, set(self.records)))

    def backup(self):
        archive = back_up(self.data, settings_file.load(self.data), REGISTRY.snapshot_trims).archive
        self.archives.append((archive, copy.deepcopy(self.records)))

    def restore(self, number):
        archive, records = self.archives[number % len(self.archives)]
        self.serving.close()
        data = DataDir(self.folder / f"restored{next(self.numbers)}")
        request = Request(archive, self.key, {"authority": self.authority}, Wanted(archive_only=True))
        restore(RUNTIME, request, data, may_take_over=lambda _where: True)
        self.serve(data)
        self.muse.muse.transport = Transport(self.url)
        self.records, self.forgotten = copy.deepcopy(records), dict(self.journaled)
        self.kept_out.update(self.drop(self.journaled))
        outdated = [id for id, record in self.records.items() if self.corrected.get(id) not in (None, record.texts[-1])]
        for id in family(self.records, outdated, "cites"):
            self.records[id].active = False

    @invariant()
    def the_server_agrees(self):
        served = {item["id"]: (item["payload"]["text"], item["state"]) for item in self.muse.muse.pages(RECORDS)}
        assert served == {
            id: (record.texts[-1], "active" if record.active else "invalidated") for id, record in self.records.items()
        }
        words = " ".join(text for record in (self.records | self.forgotten).values() for text in record.texts)
        found = set(self.muse.find(words or "nothing", limit=24))
        active = {id for id, record in self.records.items() if record.active}
        assert found <= active
        assert len(found) == min(24, len(active))
        for id, record in list(self.forgotten.items())[-4:]:
            assert refusal(self.muse.read({"id": id})) == (410, "memory_forgotten")
            assert refusal(self.muse.post(RECORDS, note(record.key), key=record.key)) == (410, "memory_forgotten")
        for target, held in self.exports[-3:]:
            assert self.muse.get(target).status_code != 200 or not held & set(self.forgotten)


@pytest.mark.slow
def test_memory_agrees_with_the_model_through_any_history():
    run_state_machine_as_test(
        seed(1)(MemoryMachine),
        settings=settings(
            max_examples=4,
            stateful_step_count=60,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert MemoryMachine.kept_out, "No history had a restore of an archive that held a forgotten record."
