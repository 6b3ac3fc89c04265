"""Two muses live the same seeded life in the collections that a limited key reaches. One is also busy in others.

A `World` notes every answer that its limited key gets. Ids, digests and times differ between any two muses, so each
is noted as the order in which it first appeared. A leak then shows as one value too many, or one that has changed.
"""

import json
import random
import re
import secrets
from collections import Counter
from urllib.parse import urlencode

from appliance.client.joining import EVERY_SCOPE
from appliance.client.transport import Credentials
from appliance.memory.access.guard import MayIncludeMemory, RequiresMemory
from appliance.protocol.keys import SecretKey
from appliance.server.features import REGISTRY
from tests.harness import RECORDS, Agent, citing, note, ok

MEMORY = "/v1/me/memory"
ROUTES = [
    route
    for route in REGISTRY.routes
    if isinstance(route.guard, RequiresMemory | MayIncludeMemory) or route.path.startswith(MEMORY)
]

# Outside, the same words are used in other proportions, beside near words that could be taken for a query's.
WORDS = [
    "heron",
    "pond",
    "garden",
    "deploy",
    "fern",
    "Ana",
    "Lopez",
    "lighthouse",
    "tomato",
    "seed",
    "invoice",
    "harbour",
    "kettle",
]
OUTSIDE_WORDS = [*WORDS[:5] * 4, *WORDS, "herons", "deployment", "gardener", "fernery", "lighthous", "zanzibar"]
QUERIES = ["heron", "ana lopez", "deplo garden", "lighthuse seed", "zanzibar", "what is still open?", "March 2019"]
SUBJECTS = [None, None, "Ana Lopez", "Garden", "Harbour"]
KINDS = ["episode", "episode", "claim", "claim", "intention", "procedure", "self_model"]
HIDDEN = ["diary", "Garden", "customers/42"]
ATTIC = "attic"  # For a record that has left the wall while others inside cite it. Nothing is done there.

_OPAQUE = re.compile(r"(?:[a-z]+_)?[0-9a-f]{24,}|[A-Za-z0-9_-]{86}|[A-Za-z0-9+/]{22}==|\bm[0-9a-f]{12}\b")
_RECENT_TIME = re.compile(r"20[2-9]\d-\d\d-\d\d(?:T[0-9:.]+Z)?|(?<=_ms\":)\d{13}")
# The burn log is public, and counts every muse's deletions. Whether a scrub has finished yet is a matter of timing.
_NOT_COMPARED = re.compile(r'"receipt":\{[^}]*\}|"scrubbed":\w+')


def limited(owner, collections, scopes=EVERY_SCOPE, name=None):
    """The holder of a new key that is limited to these collections."""
    key = SecretKey.generate()
    member = owner.muse.issue_key(key, scopes, name=name or secrets.token_hex(4), collections=collections)
    return Agent(owner.muse, Credentials(owner.id, member.console_key_id, key))


def move(agent, record, collection):
    """The answer to moving the record, at whatever revision it is."""
    revision = agent.read(record).json().get("revision", 1)
    return agent.send("PATCH", f"{RECORDS}/{record['id']}", {"expected_revision": revision, "collection": collection})


def route_of(method, target):
    path = target.partition("?")[0]
    (route,) = (
        one for one in ROUTES if one.method == method and re.fullmatch(re.sub("{.*?}", "[^/]+", one.path), path)
    )
    return route.name


def _content(dice, words, collection):
    when = f"2019-{dice.randint(1, 5):02}-{dice.randint(1, 28):02}T{dice.randint(0, 23):02}:00:00Z"
    return note(
        " ".join(dice.choices(words, k=dice.randint(2, 6))),
        kind=dice.choice(KINDS),
        collection=collection,
        subject=dice.choice(SUBJECTS),
        thread=dice.choice([None, "one", "two"]),
        tags=dice.sample(["red", "blue"], dice.randint(0, 1)),
        pinned=dice.random() < 0.1,
        occurred_at=when,
    )


def _shared_key(dice):
    """Both sides of the wall draw their Idempotency-Keys from these few."""
    return f"key-{dice.randrange(40)}"


class World:
    def __init__(self, site, limit, seed):
        self.owner, self.limit, self.dice = site.join(), limit, random.Random(seed)
        self.key = limited(self.owner, limit, name="assistant")
        self.writable = [name for name, access in limit.items() if access == "write"]
        self.ids, self.cited = [], set()  # Of the records that have been inside.
        self.gone_outside = []
        self.strangers = [f"mem_{secrets.token_hex(12)}" for _ in range(6)]  # In a busy world, these are real.
        self.foreign_export = f"exp_{secrets.token_hex(12)}"
        self.export = self.foreign_export
        self.sent, self.notes, self.statuses = [], [], Counter()
        self._numbers = {}

    def ask(self, method, target, body=None, key=None):
        """A request of the limited key. Returns the answer's JSON if it succeeded, and otherwise None."""
        answer = self.key.send(method, target, body, key=key)
        self.statuses[route_of(method, target), answer.status_code] += 1
        text = f"{method} {target} {json.dumps(body)} -> {answer.status_code} {_NOT_COMPARED.sub('', answer.text)}"
        numbered = _OPAQUE.sub(lambda one: f"#{self._numbers.setdefault(one[0], len(self._numbers))}", text)
        self.notes.append(_RECENT_TIME.sub("TIME", numbered))
        return answer.json() if answer.is_success and "ndjson" not in answer.headers["content-type"] else None

    def _any_id(self):
        return self.dice.choice(self.strangers if self.dice.random() < 0.15 or not self.ids else self.ids[-14:])

    def _revision(self, record_id):
        return (self.ask("GET", f"{RECORDS}/{record_id}") or {"revision": 1})["revision"]

    def _new(self, collections):
        content, roll = _content(self.dice, WORDS, self.dice.choice(collections)), self.dice.random()
        if roll < 0.3:
            self.cited.add(source := self._any_id())
            content["sources"] = [{"id": source, "revision": self._revision(source)}]
        elif roll < 0.45:
            content["supersedes"] = [self._any_id()]
        return content

    def _keep(self, *records):
        self.ids += [one["id"] for one in records if one and one["id"] and one["id"] not in self.ids]

    def _change(self, method, target, body=None):
        return self.ask(method, target, body, _shared_key(self.dice) if self.dice.random() < 0.4 else None)

    # What happens inside the wall, in both worlds.

    def write(self):
        self.sent.append((self._new([*self.writable * 6, *self.limit, *HIDDEN[:2]]), _shared_key(self.dice)))
        self._keep(self.ask("POST", RECORDS, *self.sent[-1]))

    def write_again(self):
        for content, key in self.dice.sample(self.sent, min(len(self.sent), 3)):
            self._keep(self.ask("POST", RECORDS, content, key))
            self._keep(self.ask("POST", RECORDS, content | {"payload": {"text": "other"}}, key))

    def write_batch(self):
        contents = [_content(self.dice, WORDS, self.dice.choice(self.writable)) for _ in range(4)]
        self.sent += [(content, _shared_key(self.dice)) for content in contents]
        items = [{"key": key, "record": content} for content, key in self.sent[-6:]]
        self._keep(*(self.ask("POST", f"{MEMORY}/batch", {"items": items}) or {"items": []})["items"])

    def correct(self):
        record_id, content = self._any_id(), self._new(self.writable)
        del content["collection"]
        self._change("PUT", f"{RECORDS}/{record_id}", content | {"expected_revision": self._revision(record_id)})

    def mark(self):
        record_id = self._any_id()
        marks = [{"pinned": True}, {"superseded": False}, {"collection": self.dice.choice([*self.limit, HIDDEN[0]])}]
        body = {"expected_revision": self._revision(record_id), **self.dice.choice(marks)}
        self._change("PATCH", f"{RECORDS}/{record_id}", body)

    def supersede(self):
        record_id, content = self._any_id(), _content(self.dice, WORDS, self.dice.choice(self.writable))
        body = {"expected_revision": self._revision(record_id), "record": content}
        self._keep(self._change("POST", f"{RECORDS}/{record_id}/supersede", body))

    def trash(self):
        self._change("POST", f"{MEMORY}/trash", {"ids": [self._any_id()], "with_history": self.dice.random() < 0.5})

    def restore(self):
        asked = {"everything": True} if self.dice.random() < 0.5 else {"ids": [self._any_id()]}
        self._change("POST", f"{MEMORY}/trash/restore", asked)

    def forget(self):
        if self.dice.random() < 0.5:
            self._change("DELETE", f"{RECORDS}/{self._any_id()}")
        else:
            self._change("POST", f"{MEMORY}/forget", {"ids": [self._any_id()]})

    def start_export(self):
        self.export = (self._change("POST", f"{MEMORY}/exports", {}) or {"id": self.export})["id"]

    def owner_writes_inside(self):
        content = _content(self.dice, WORDS, self.dice.choice(list(self.limit)))
        self._keep(ok(self.owner.post(RECORDS, content), 201))

    def owner_moves_in(self):
        record = ok(self.owner.post(RECORDS, _content(self.dice, WORDS, HIDDEN[0])), 201)
        self._keep(ok(move(self.owner, record, self.dice.choice(list(self.limit)))))

    def owner_moves_out(self):
        record_id = self.dice.choice(self.ids[-14:])
        is_free = record_id not in self.cited
        if move(self.owner, {"id": record_id}, HIDDEN[0] if is_free else ATTIC).is_success and is_free:
            self.gone_outside.append(record_id)

    def live_a_little(self):
        """Yields after each act."""
        acts = [self.write] * 4 + [self.write_batch, self.write_again, self.correct, self.correct, self.mark]
        acts += [self.supersede, self.trash, self.trash, self.restore, self.forget, self.forget, self.start_export]
        acts += [self.owner_writes_inside, self.owner_moves_in, self.owner_moves_out]
        for act in [self.owner_writes_inside, *self.dice.sample(acts, len(acts))]:
            yield act()

    def forget_a_collection(self):
        self.ask("POST", f"{MEMORY}/forget-collection", {"collection": self.writable[0]})

    # What the limited key reads.

    def _pages(self, method, path, **asked):
        cursor = {}
        for _ in range(3):
            query = asked | cursor
            page = self.ask(method, *([f"{path}?{urlencode(query, True)}"] if method == "GET" else [path, query]))
            if not (page and page["next_cursor"]):
                break
            cursor = {"cursor": page["next_cursor"]}

    def look_around(self):
        dice, ask = self.dice, self.ask
        narrowed = {"collections": [dice.choice(list(self.limit)), dice.choice(HIDDEN)]}
        for query in QUERIES:
            choices = [{}, {"include_superseded": True}, {"as_of": "2019-03-15T00:00:00Z"}, {"relevant_only": True}]
            ask("POST", f"{MEMORY}/search", {"query": query, **dice.choice([*choices, narrowed])})
        for asked in ({"max_bytes": 12_000}, {"focus": dice.choice(QUERIES), "max_bytes": 900}, narrowed):
            ask("POST", f"{MEMORY}/context", asked)
        for path in ("/v1/me/brief?include=continuity", "/v1/me/next?include=continuity&collections=diary", MEMORY):
            ask("GET", path)
        self._pages("GET", RECORDS, limit=7)
        self._pages("GET", RECORDS, limit=3, subject="Ana Lopez", **narrowed)
        self._pages("GET", f"{MEMORY}/trash", limit=2)
        self._pages("GET", f"{MEMORY}/collections", limit=1)
        self._pages("POST", f"{MEMORY}/browse", limit=7)
        self._pages("POST", f"{MEMORY}/browse", ids=self.strangers + self.gone_outside)
        self._pages("POST", f"{MEMORY}/subjects", limit=2)
        self._pages("POST", f"{MEMORY}/threads", limit=1)
        for text in ("heron", "ana lopez"):
            self._pages("POST", f"{MEMORY}/mentions", text=text, with_trashed=True, with_doubtful=True, with_parts=True)
        ask("GET", f"{RECORDS}?cursor={dice.randint(1, 60)}")
        ask("POST", f"{MEMORY}/timeline", {})
        ask("POST", f"{MEMORY}/overlaps", {})
        for record_id in [*(self._any_id() for _ in range(3)), *self.gone_outside[-2:], *self.strangers]:
            ask("GET", f"{RECORDS}/{record_id}")
        for part in ("/revisions", "/links", "/links"):
            ask("GET", f"{RECORDS}/{self._any_id()}{part}")
        for collection in (*self.writable, HIDDEN[0]):
            keys = [f"key-{number}" for number in range(40)]
            ask("POST", f"{MEMORY}/used-keys", {"keys": keys, "collection": collection})
            ask("POST", f"{MEMORY}/forget-collection?dry_run=true", {"collection": collection})
        for _ in range(6):
            ask("GET", f"{MEMORY}/operations/{_shared_key(dice)}")
        for export in (self.export, self.foreign_export):
            ask("GET", f"{MEMORY}/exports/{export}")
            ask("GET", f"{MEMORY}/exports/{export}/parts/0")
        self._pages("GET", f"{MEMORY}/events", consumer="reader", limit=15)
        position = ask("GET", f"{MEMORY}/events?consumer=reader&limit=100")["position"]
        for acknowledged in (position + 1, position):
            ask("POST", f"{MEMORY}/ack", {"consumer": "reader", "position": acknowledged})

    def try_the_whole_memory(self):
        for route in ROUTES:
            if getattr(route.guard, "whole_memory", False) or route.guard.master:
                self.ask(route.method, re.sub("{.*?}", "0", route.path), None if route.method == "GET" else {})


class Outside:
    """The owner's doings beyond the wall. They may cite what is inside, and change none of it."""

    def __init__(self, world, seed):
        self.world, self.owner, self.dice = world, world.owner, random.Random(seed)
        self.done = Counter()
        world.strangers = [self.owner.remember(collection=name)["id"] for name in HIDDEN * 2]
        self.ids = list(world.strangers)
        ok(self.owner.forget({"id": self.ids[0]}))
        ok(self.owner.post(f"{MEMORY}/trash", {"ids": [self.ids[1]]}))

    def _send(self, method, target, body=None):
        answer = self.owner.send(method, target, body, key=_shared_key(self.dice) if self.dice.random() < 0.3 else None)
        self.done[route_of(method, target)] += answer.is_success
        return answer.json() if answer.is_success else {}

    def _content(self):
        return _content(self.dice, OUTSIDE_WORDS, self.dice.choice(HIDDEN))

    def _any(self):
        record_id = self.dice.choice(self.ids[-8:] + self.world.gone_outside[-3:] * 2)
        return {"id": record_id, "revision": 1} | self.owner.read({"id": record_id}).json()

    def write(self):
        inside = self.owner.read({"id": self.dice.choice(self.world.ids[-14:])})
        links = [{"supersedes": [self.dice.choice(self.ids[-8:])]}, {}]
        links += [{"sources": citing(inside.json())}] * 3 if inside.is_success else []
        if record := self._send("POST", RECORDS, self._content() | self.dice.choice(links)):
            self.ids.append(record["id"])

    def write_batch(self, count=5):
        items = [{"key": secrets.token_hex(8), "record": self._content()} for _ in range(count)]
        items[0]["key"] = _shared_key(self.dice)
        self.ids += filter(
            None, (one["id"] for one in self._send("POST", f"{MEMORY}/batch", {"items": items}).get("items", ()))
        )

    def correct(self):
        record = self._any()
        self._send("PUT", f"{RECORDS}/{record['id']}", self._content() | {"expected_revision": record["revision"]})

    def move(self):
        record = self._any()
        body = {"expected_revision": record["revision"], "collection": self.dice.choice(HIDDEN)}
        self._send("PATCH", f"{RECORDS}/{record['id']}", body)

    def trash(self):
        self._send("POST", f"{MEMORY}/trash", {"ids": [record_id := self._any()["id"]]})
        if self.dice.random() < 0.4 and record_id not in self.world.ids:  # One that came from inside has history there.
            self._send("POST", f"{MEMORY}/trash/restore", {"ids": [record_id]})

    def forget(self):
        self._send("DELETE", f"{RECORDS}/{self._any()['id']}")

    def forget_a_collection(self):
        self._send("POST", f"{MEMORY}/forget-collection", {"collection": self.dice.choice(HIDDEN)})

    def export(self):
        self._send("POST", f"{MEMORY}/exports", {})

    def acknowledge(self):
        position = ok(self.owner.get(f"{MEMORY}/events?consumer=reader&limit=100"))["position"]
        self._send("POST", f"{MEMORY}/ack", {"consumer": "reader", "position": position})

    def act(self):
        acts = [self.write] * 6 + [self.write_batch, self.correct, self.move, self.trash, self.trash, self.forget]
        self.dice.choice([*acts, self.forget, self.export, self.acknowledge])()
