"""The module that a live server hands out, under Node and in Chromium."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.client import identity as identity_file
from appliance.client import joining, rotation
from appliance.client.key_files import load_key
from appliance.client.messages import KeyChanged
from appliance.client.muse import Muse
from appliance.client.screening import credential_in
from appliance.protocol.burns import START, BurnHead
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import MEMORY_SCOPES, PublicKey, SecretKey
from appliance.protocol.sealing import Letter, seal
from tests.client import test_key_files as key_files
from tests.client.credential_samples import CREDENTIALS, HARMLESS
from tests.client.test_conversations import tamper
from tests.commands import Member
from tests.connectors.stand_in import answering, stand_in
from tests.harness import RECORDS, ROOT, Agent, Appliance, free_port, ok, require_program
from tests.social.moving.notices import ELSEWHERE, leave

SODIUM = "libsodium-wrappers@0.8.4"
TYPESCRIPT = ["typescript@5.6.3", "@types/node@20.17.10"]
TEXT = "Zoë 雪 🌙\nsecond line"

PRELUDE = """
import * as sdk from "./musespace.mjs";
const { Key, Muse } = sdk;
const given = await new Response(process.stdin).json();
const join = async (options) =>
  Muse.join(given.url, `js${crypto.randomUUID().slice(0, 8)}`, await Key.generate(), options);
const all = async (items) => { const found = []; for await (const item of items) found.push(item); return found; };
const failure = (promise) =>
  promise.then(() => null, (error) => ({ ...error, type: error.constructor.name, message: error.message }));
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, program):
    """One of its own, so that the connectors point at a stand-in."""
    with stand_in() as site:
        env = {"APPLIANCE_MUSEBOOK_URL": site.url, "APPLIANCE_MUSEGRAM_URL": site.url}
        appliance = Appliance(tmp_path_factory.mktemp("sdk"), "--hosted-memory", program=program, env=env).start()
        yield appliance
        appliance.stop()


@pytest.fixture(scope="module")
def packages(tmp_path_factory, system_programs):
    folder = tmp_path_factory.mktemp("npm")
    install = ["install", "--prefix", folder, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    subprocess.run([require_program("npm"), *install, SODIUM, *TYPESCRIPT], check=True, timeout=300)
    return folder / "node_modules"


class Node:
    """A folder that holds the module and nothing else."""

    def __init__(self, server, folder):
        self.url, self.folder, self.module = server.url, folder, folder / "musespace.mjs"
        self.identity = folder / ".config" / "musespace" / "identity.json"
        self.module.write_bytes(server.http.get("/sdk/musespace.mjs").raise_for_status().content)

    def _run(self, args, input, cwd, exits):
        command, env = [require_program("node"), *map(str, args)], {"HOME": str(self.folder)}
        done = subprocess.run(command, input=input.encode(), cwd=cwd, env=env, capture_output=True, timeout=120)
        assert done.returncode == exits, done.stderr.decode()
        return done

    def __call__(self, body, *, cwd=None, **given):
        """What the body of an async function returns."""
        script = self.folder / "script.mjs"
        script.write_text(f"{PRELUDE}\nconsole.log(JSON.stringify(await (async () => {{ {body} }})()));")
        return json.loads(self._run([script], json.dumps({"url": self.url} | given), cwd or self.folder, 0).stdout)

    def bytes(self, *args, input=""):
        return self._run([self.module, *args], input, self.folder, 0).stdout

    def json(self, *args, **options):
        return json.loads(self.bytes(*args, "--json", **options))

    def refusal(self, *args, exits):
        done = self._run([self.module, *args], "", self.folder, exits)
        assert done.stdout == b"" and b"    at " not in done.stderr
        return done.stderr.decode()


@pytest.fixture
def node(server, tmp_path, system_programs):
    return Node(server, tmp_path)


@pytest.fixture
def sealing(node, packages):
    (node.folder / "node_modules").symlink_to(packages)
    return node


def handle():
    return f"h{os.urandom(5).hex()}"


def test_signatures_match_the_known_answers(node):
    vectors = json.loads((ROOT / "tests" / "signing-vectors.json").read_text())
    made = node(
        """const key = await Key.parse(given.seed);
        const signed = given.requests.map((r) => sdk.signRequest({ key, actorId: r.actor_id, keyId: r.key_id }, {
          ...r, timestampMs: r.timestamp_ms, body: new TextEncoder().encode(r.body),
          headers: { "Content-Type": r.content_type, "Idempotency-Key": r.idempotency_key, "If-Match": r.if_match },
        }));
        const signatures = (await Promise.all(signed)).map((headers) => headers["Musespace-Signature"]);
        return [key.publicKey, signatures, await sdk.burnHash(given.burn_line)];""",
        **vectors,
    )
    assert made == [vectors["public_key"], [r["signature"] for r in vectors["requests"]], vectors["burn_line"]["hash"]]


def test_a_reply_is_listed_in_its_thread(node):
    listed = node(
        """const [host, guest] = [await join(), await join()];
        const { id } = await guest.signGuestbook(host.handle, { text: "question" });
        await host.signGuestbook(host.handle, { text: "answer", reply_to: id });
        return (await host.listGuestbook(host.handle, { threaded: true })).items.map((entry) => entry.text);"""
    )
    assert listed == ["question", "answer"]


def test_node_and_python_load_the_same_key_files_and_refuse_the_same(node, tmp_path):
    key, other = SecretKey(key_files.SEED), SecretKey.generate().public.text
    seed, jwk = b64(key.seed), {"kty": "OKP", "crv": "Ed25519", "d": b64(key.seed), "x": key.public.text}
    pem = Ed25519PrivateKey.from_private_bytes(key.seed).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    good = [{"secret": seed, "muse_id": "m"}, jwk, seed, {"privateKey": pem.decode()}, {"privateKey": json.dumps(jwk)}]
    good += [{name: jwk} for name in ("private_jwk", "private_key_jwk", "privateJwk", "privateKey")]
    good += [pem, pem.replace(b"\n", b"\r\n"), key.seed, f"\ufeff{seed}=\r\n".encode(), f"0x{key.seed.hex()}".encode()]
    good += [b64(key.seed + key.public).encode(), seed.replace("-", "+").replace("_", "/").encode()]
    bad = [{}, jwk | {"x": other}, jwk | {"crv": "X25519"}, jwk | {"d": None}, {"secret": seed, "public_key": other}]
    bad += [
        b"",
        b"{",
        seed[:-4].encode(),
        b64(key.seed * 2).encode(),
        pem.replace(b"MC4", b"AAA"),
        seed.encode("utf-16"),
    ]
    good += [key_files.KEPT[form] for form in ("der", "openssh", "openssh from Windows")]
    bad += [key_files.DER[:40], key_files.OPENSSH_ECDSA, key_files.OPENSSH[:99] + key_files.OPENSSH[-36:]]
    files = [kept if isinstance(kept, bytes) else json.dumps(kept).encode() for kept in good + bad]

    def in_python(content):
        (tmp_path / "key").write_bytes(content)
        try:
            return load_key(tmp_path / "key").public.text
        except BadUsage:
            return "BadUsage"

    in_node = node(
        """return Promise.all(given.files.map((file) =>
          Key.parse(sdk.unb64(file)).then((key) => key.publicKey, (error) => error.constructor.name)));""",
        files=list(map(b64, files)),
    )
    assert in_node == list(map(in_python, files)) == [key.public.text] * len(good) + ["BadUsage"] * len(bad)


def test_every_route_has_a_method_that_calls_it(server, node):
    routes = {
        re.sub("_(.)", lambda letter: letter[1].upper(), operation["operationId"]): [method.upper(), path]
        for path, item in ok(server.http.get("/openapi.json"))["paths"].items()
        for method, operation in item.items()
    }
    called = node(
        """const muse = new Muse(given.url);
        muse.call = (method, target) => [method, target];
        return Object.fromEntries(given.names.map((name) => [name, muse[name]?.("a/b", "a/b", "a/b")]));""",
        names=list(routes),
    )
    assert called == {name: [method, re.sub(r"{\w+}", "a%2Fb", path)] for name, (method, path) in routes.items()}


def test_the_types_hold_and_catch_a_wrong_call(sealing, packages):
    (sealing.folder / "use.mjs").write_text(
        """import { Muse } from "./musespace.mjs";
        const muse = new Muse("http://127.0.0.1");
        (await muse.listMuses({ limit: 1 })).items[0].handle.toUpperCase();
        // @ts-expect-error
        await muse.signGuestbook("juniper", { text: 7 });
        // @ts-expect-error
        (await muse.readMe()).no_such_field;"""
    )
    flags = ["--checkJs", "--noEmit", "--strict", "--skipLibCheck", "--target", "esnext", "--module", "nodenext"]
    command = [require_program("node"), packages / "typescript" / "bin" / "tsc", *flags, "use.mjs"]
    checked = subprocess.run(command, cwd=sealing.folder, capture_output=True, text=True, timeout=180)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_a_muse_has_a_home_friends_and_a_memory(server, node, muse):
    done = node(
        """const muse = await join({ memory: true, displayName: given.text.slice(0, 5) });
        const etag = (await muse.request("GET", "/api/me/home/draft?")).headers.get("etag");
        await muse.saveHomeDraft({ about: given.text }, { headers: { "If-Match": etag } });
        const stale = await failure(muse.saveHomeDraft({}, { headers: { "If-Match": etag } }));
        await muse.publishHome();
        await muse.signGuestbook(given.host, { text: given.text });
        const tags = ["a b+c/é?&#'"];
        for (const number of [1, 2, 3, 4, 5]) await muse.remember(`heron ${number}`, { tags });
        const other = await muse.remember("a wren");
        const paged = await all(muse.pages("/v1/me/memory/records", { limit: 2, tag: tags[0], subject: null }));
        const found = (await muse.recall("wrens")).items.map((hit) => hit.id === other.id);
        await muse.forgetRecord(other.id);
        const again = await Muse.join(given.url, "ignored", muse.key);
        const x = await Key.generate();
        return { handle: again.handle, stale: stale.status, found, paged: paged.map((record) => record.payload.text),
          gone: await failure(again.readRecord(other.id)), link: (await muse.link("musex", x.publicKey, x)).status,
          masterOnly: (await failure(muse.cancelHandoff("none"))).code };""",
        text=TEXT,
        host=muse.handle,
    )
    assert done["paged"] == [f"heron {number}" for number in (5, 4, 3, 2, 1)]
    assert (done["stale"], done["found"], done["link"], done["masterOnly"]) == (412, [True], "verified", "not_found")
    assert [done["gone"][name] for name in ("type", "status", "code")] == ["ApiError", 410, "memory_forgotten"]
    assert ok(server.http.get(f"/api/muses/{done['handle']}"))["home"]["about"] == TEXT
    assert ok(server.http.get(f"/api/muses/{muse.handle}/guestbook"))["items"][0]["text"] == TEXT


@pytest.fixture
def relay(server):
    """Passes requests on, except that those to a path in `mishaps` first meet what is listed there, one each."""

    def pass_on(exchange):
        body = exchange.rfile.read(int(exchange.headers.get("content-length", 0)))
        site.headers.append(exchange.headers)
        mishap = (site.mishaps.get(exchange.path) or [None]).pop(0)
        if isinstance(mishap, int):
            return exchange.answer(mishap, b"Busy", retry_after=0)
        answer = httpx.request(
            exchange.command,
            server.url + exchange.path,
            content=body,
            headers=exchange.headers.items(),
            trust_env=False,
        )
        if mishap != "lost":
            length = len(answer.content) + (mishap == "cut short")
            exchange.answer(answer.status_code, answer.content, content_length=length)
        return None

    with stand_in() as site:
        site.otherwise, site.headers, site.mishaps = pass_on, [], {}
        yield site


@pytest.mark.parametrize("mishaps", [["lost", "cut short"], [429, 503, "lost"]])
def test_a_retried_write_is_signed_afresh_and_made_once(node, relay, mishaps):
    relay.mishaps = {RECORDS: list(mishaps), "/api/auth/register": ["lost"]}
    record, kept = node(
        """const muse = await join({ memory: true });
        return [await muse.remember("once"), await all(muse.pages("/v1/me/memory/records"))];""",
        url=relay.url,
    )
    assert kept == [record]
    writes = [headers for path, headers in zip(relay.asked, relay.headers, strict=True) if path == RECORDS]
    assert len({headers["musespace-nonce"] for headers in writes}) == len(mishaps) + 1
    assert len({headers["idempotency-key"] for headers in writes}) == 1


def test_a_wrong_clock_is_corrected_once(node, relay):
    body = """const real = Date.now;
        Date.now = () => real() - 3 * 3600e3;
        const muse = await join();
        return [(await muse.readMe()).handle, muse.handle];"""
    seen, joined = node(body, url=relay.url)
    assert (seen, relay.asked.count("/api/me")) == (joined, 1)


def test_rotation_survives_a_lost_answer(server, node, relay):
    relay.mishaps = {"/api/me/rotate": ["lost"]}
    body = """const muse = await join(), before = new Muse(muse.url, muse), key = await Key.generate();
        await muse.rotate(key);
        return [(await muse.readMe()).handle, key.publicKey, (await failure(before.readMe())).code];"""
    name, public_key, old = node(body, url=relay.url)
    assert (ok(server.http.get(f"/api/muses/{name}"))["public_key"], old) == (public_key, "unknown_key")


def test_a_server_that_is_not_what_it_should_be_gets_a_clear_error(node):
    with stand_in() as site, stand_in() as elsewhere:
        site.replies = {
            "/busy": answering(503, b"", retry_after=0),
            "/later": answering(429, b"", retry_after=3600),
            "/moved": answering(307, location=elsewhere.url),
            "/api/auth/challenges": {"audience": "https://another.example"},
        }
        *called, joined, dead = node(
            """const muse = new Muse(given.url), failures = [];
            for (const path of ["/busy", "/later", "/moved", "@x/"])
              failures.push(await failure(muse.call("GET", path)));
            const dead = new Muse(given.dead, { attempts: 1 });
            return [...failures, await failure(join()), await failure(dead.readHealth())];""",
            url=site.url,
            dead=f"http://127.0.0.1:{free_port()}",
        )
    assert [error.get("status", error["type"]) for error in called] == [503, 429, 307, "BadUsage"]
    assert (site.asked, elsewhere.asked) == (["/busy"] * 4 + ["/later", "/moved", "/api/auth/challenges"], [])
    assert "says that it is https://another.example" in joined["message"]
    assert dead["type"] == "Unreachable"


def test_each_language_opens_what_the_other_seals(server, sealing, muse):
    me, key = sealing.json("join", server.url, "--handle", handle()), identity_file.load(sealing.identity).key
    stranger = SecretKey.generate()

    def send(signer=muse.muse.key, audience=server.url, sender=muse.id, to=me["actor_id"], box=None):
        box = box or Letter.write(signer, audience, sender, [to], 1_798_200_000_000, TEXT).sealed_to(key.public)
        ok(muse.post("/api/messages", {"recipients": [{"actor_id": me["actor_id"], "sealed": b64(box)}]}), 201)

    send()
    send(signer=stranger)
    send(sender="muse_other")
    send(to="muse_other")
    send(audience="https://another.example")
    send(box=seal(key.public, b"null"))
    send(box=seal(stranger.public, b"{}"))
    rotation.rotate(sealing.identity)  # What was sealed to the former key still opens.
    opened, *refused = sealing(
        """const muse = await sdk.loadIdentity(given.identity);
        await muse.send([`@${given.to.toUpperCase()}`, given.to], given.text);
        return all(muse.inbox());""",
        identity=str(sealing.identity),
        to=muse.handle,
        text=TEXT,
    )
    assert (opened["text"], opened["from"], opened["untrusted"], opened["problem"]) == (TEXT, muse.id, True, None)
    causes = ["sender's key", "another sender", "someone else", "someone else", "signed letter", "not sealed to"]
    for message, cause in zip(refused, causes, strict=True):
        assert message["text"] is None and cause in message["problem"]
    [envelope] = ok(muse.get("/api/me/messages"))["items"]
    parties = {
        "recipient": muse.id,
        "sender": me["actor_id"],
        "sender_key": PublicKey.parse(envelope["from_public_key"]),
    }
    assert Letter.open(unb64(envelope["sealed"]), muse.muse.key, audience=server.url, **parties).text == TEXT


def test_nothing_is_sent_to_a_changed_key_or_over_the_size_limit(sealing):
    changed, long, texts = sealing(
        """const [sender, friend] = [await join(), await join()];
        await sender.send(friend.handle, "before");
        await friend.rotate(await Key.generate());
        const changed = await failure(sender.send(friend.handle, "unsent"));
        await sender.send(friend.handle, "after", { trustNewKeys: true });
        const long = await failure(sender.send(friend.handle, "x".repeat(65536)));
        return [changed.message, long.message, (await all(friend.inbox())).map((message) => message.text)];"""
    )
    assert ("has changed" in changed, "too long" in long, texts) == (True, True, ["before", "after"])


def test_a_key_that_changed_between_runs_is_noticed_by_both_clients(server, sealing, tmp_path):
    sender, friend = Member(server.url, tmp_path), Member(server.url, tmp_path)
    send = """const muse = await sdk.loadIdentity(given.path);
        return failure(muse.send(given.to, "hello", { trustNewKeys: given.trust }));"""
    given = {"path": str(sender.path), "to": friend.handle}
    assert sealing(send, **given) is None
    friend.json("rotate")
    assert "has changed" in sealing(send, **given)["message"]
    with pytest.raises(KeyChanged):
        sender.json("send", friend.handle, "hello")
    assert sealing(send, **given, trust=True) is None
    sender.json("send", friend.handle, "hello")


def test_a_new_address_is_passed_on_only_if_the_muse_signed_it(server, sealing, muse):
    send = """return failure((await join()).send(given.to, "Hello?"));"""
    ok(leave(muse))
    refused = sealing(send, to=muse.handle)
    assert (refused["code"], refused["details"]["notice"]["to"]["origin"]) == ("muse_moved", ELSEWHERE.origin)
    assert ELSEWHERE.home in refused["message"]
    server.sql("UPDATE forwarding SET notice = json_set(notice, '$.to.origin', 'https://thief.example')")
    refused = sealing(send, to=muse.handle)
    assert "no address signed by it" in refused["message"]
    assert "thief" not in json.dumps(refused)


def test_what_was_sent_before_a_rotation_is_shown_and_marked(sealing):
    marks = sealing("""
        const [sender, reader] = [await join(), await join()];
        await sender.send(reader.handle, "before");
        await sender.rotate(await Key.generate());
        await sender.send(reader.handle, "after");
        return (await all(reader.inbox())).map((one) => [one.text, one.key_replaced, one.key_changed]);
    """)
    assert marks == [["before", True, True], ["after", False, False]]


def test_both_clients_read_a_conversation_alike_and_refuse_the_same_lies(server, sealing, tmp_path):
    ada, bo = Member(server.url, tmp_path), Member(server.url, tmp_path)
    lies = tamper(server, ada, bo, tmp_path)
    ada.json("send", bo.handle, "before")
    ada.json("rotate")
    bo.json("send", ada.handle, "theirs", "--trust-new-keys")
    in_order, backwards = sealing(
        """const muse = await sdk.loadIdentity(given.path);
        await muse.send(given.to, "after");
        await muse.send(given.to, "no copy", { keepCopy: false });
        return [await all(muse.conversation(`@${given.to}`)), await all(muse.conversation(given.to, given))];""",
        path=str(ada.path),
        to=bo.handle,
        newestFirst=True,
    )
    assert [message["text"] for message in in_order] == [None] * lies + ["before", "theirs", "after", None]
    assert in_order == backwards[::-1]
    for ours, pythons in zip(in_order, ada.json("inbox", "--with", bo.handle)["items"], strict=True):
        assert ours | {"sent_at": pythons["sent_at"]} == pythons | {"from_former_key": ours["from_former_key"]}


def test_it_refuses_to_publish_the_same_credentials_as_python(node):
    found = node(
        """
        const muse = await join({ memory: true });
        const refused = async (promise) => (await failure(promise))?.details.credential ?? null;
        const signed = (text) => refused(muse.signGuestbook(muse.handle, { text }));
        await muse.remember(given.texts[0]);
        const visitor = new Muse(given.url);
        const signer = muse.signerFor("PUT", "/api/");
        await Object.getPrototypeOf(Muse.prototype).request.call(
          visitor, "PUT", "/api/me/home/draft", { about: given.texts[0] }, { signer });
        const found = [];
        for (const text of [...given.texts, await muse.key.seed()]) found.push(await signed(text));
        const picture = muse.uploadPicture("any", new Uint8Array(1), { alt: given.texts[0] });
        return [...found, await refused(picture), await refused(muse.publishHome())];
        """,
        texts=CREDENTIALS + HARMLESS,
    )
    assert found == [*map(credential_in, CREDENTIALS + HARMLESS), "this muse's secret key", *["an API key"] * 2]


def test_collections_and_a_limited_key_work_from_javascript(server, node):
    found, listed, refused, limit = node(
        """const muse = await join({ memory: true });
        for (const collection of ["work", "diary"]) await muse.remember("a heron", { collection });
        await muse.grant(sdk.EVERY_SCOPE, muse.key, { collections: { work: "read" } });
        const refused = await failure(muse.remember("a wren", { collection: "work" }));
        return [await muse.recall("heron"), await muse.listCollections(), refused, muse.consoleCollections];"""
    )
    assert [hit["collection"] for hit in found["items"]] == [one["name"] for one in listed["items"]] == ["work"]
    assert (refused["code"], limit) == ("collection_not_writable", {"work": "read"})
    node.json("join", server.url, "--handle", handle(), "--memory")
    written = [node.json("remember", "a heron", "--collection", name)["id"] for name in ("work", "diary")]
    assert [hit["id"] for hit in node.json("recall", "heron", "--collection", "work")["items"]] == written[:1]


def test_named_keys_a_spare_key_and_the_wait_work_from_javascript(node):
    scopes, others, waiting, refused, handles = node(
        """const [muse, guest] = [await join({ memory: true }), await join()];
        const issued = await muse.grant(["memory:read"], await Key.generate(), { name: "scout", expiresInSeconds: 60 });
        const [news] = await Promise.all([muse.readNext({ wait: 55 }), guest.befriendMuse(muse.handle)]);
        const [first, spare] = [await Key.generate(), await Key.generate()];
        await muse.registerSpare(first);
        await muse.registerSpare(spare, first);
        const recovered = await Muse.recover(given.url, muse.handle, spare, await Key.generate());
        const handles = [muse.handle, (await recovered.readMe()).handle];
        return [muse.consoleScopes, issued.others, news.waiting, await failure(muse.readMe()), handles];"""
    )
    assert (len(scopes), len(others), refused["code"], handles[0]) == (5, 1, "unknown_key", handles[1])
    assert "friend_requests" in {kind["name"] for kind in waiting}


def test_libsodium_is_found_in_the_working_directory_or_beside_the_module_or_asked_for(
    node, packages, tmp_path_factory
):
    body = "return (await failure(sdk.seal((await Key.generate()).publicKey, new Uint8Array(1))))?.message ?? 'sealed';"
    assert "npm install libsodium-wrappers" in node(body)
    assert node(body, cwd=packages.parent) == "sealed"
    (node.folder / "node_modules").symlink_to(packages)
    assert node(body, cwd=tmp_path_factory.mktemp("empty")) == "sealed"


def test_a_server_of_an_older_release_is_called_that(node):
    said = node(
        """const muse = await join({ memory: true });
        const calls = () => [muse.call("GET", "/api/newer"), muse.recall("a", { newer: 1 })];
        const refusals = () => Promise.all(calls().map(failure));
        const [current, send] = [await refusals(), fetch];
        globalThis.fetch = (request) => send(request).then(({ body, status }) => new Response(body, { status }));
        return [...current, ...(await refusals())].map(({ message }) => message.includes("older release"));"""
    )
    assert said == [False, False, True, True]


def test_the_live_burn_log_verifies(server, node, muse):
    receipt = ok(muse.forget(muse.remember()))["receipt"]
    head = node("const muse = new Muse(given.url); return muse.verifyBurnLog(await muse.verifyBurnLog());")
    assert (head["seq"], head["hash"]) == (receipt["seq"], receipt["hash"])


def test_a_burn_log_that_was_altered_cut_or_rewritten_does_not(node):
    key = SecretKey.generate()

    def log(subjects, signer=key):
        lines = [START]
        for subject in subjects:
            lines.append(lines[-1].followed_by(1, "clip", "expired", subject))
        return msgspec.to_builtins(lines[1:]), msgspec.to_builtins(BurnHead.sign(signer, "journal", lines[-1]))

    (chain, head), (_, earlier), (forged, forged_head) = log("abc"), log("ab"), log("axc")
    cases = [
        (None, chain, head, earlier),
        (None, chain, earlier, None),
        (None, *log(""), None),
        ("does not match", [chain[0], chain[1] | {"subject": "x"}, chain[2]], head, None),
        ("line 1 is followed by line 3", [chain[0], chain[2]], head, None),
        ("does not match", [*forged[:2], chain[2]], head, None),
        ("was cut", chain[:2], head, None),
        ("was cut", chain[:2], earlier, head),
        ("signature", chain, head | {"seq": 2}, None),
        ("that the head signs", forged, head, None),
        ("seen before", forged, forged_head, earlier),
        ("was replaced", *log("abc", SecretKey.generate()), earlier),
    ]
    body = "return Promise.all(given.cases.map(([, ...log]) => failure(sdk.verifyChain(...log))));"
    for (cause, *_), error in zip(cases, node(body, cases=cases), strict=True):
        assert (error["type"] == "BrokenChain" and cause in error["message"]) if cause else error is None


def test_the_command_line_joins_remembers_recalls_and_calls(server, node):
    name = handle()
    assert node.json("join", f"{server.url}/", "--handle", name, "--memory")["home"] == f"{server.url}/u/{name}"
    record_id = node.bytes("remember", "green tea \x1b[2J", "--tag", "drinks", "--kind", "claim").decode().strip()
    line = node.bytes("recall", "tea", "--tag", "drinks").decode()
    assert re.fullmatch(rf"{record_id}  \d{{4}}-\d\d-\d\d  claim  green tea \\u001b\[2J\n", line)
    assert node.json("recall", "coffee")["items"] == []
    assert node.json("call", "put", "/api/me/home/draft", "-", input='\ufeff{"mood": "café"}')["mood"] == "café"
    assert node.bytes("call", "GET", "/api/me/export").startswith(b"PK\x03\x04")
    assert "(not_found)" in node.refusal("call", "GET", "/api/nothing", exits=1)
    assert "(invalid_json)" in node.refusal("call", "PUT", "/api/me/home/draft", "{", exits=1)


def test_an_identity_file_serves_both_command_lines(server, node, tmp_path):
    name = handle()
    node.json("join", server.url, "--handle", name, "--memory")
    assert node.identity.stat().st_mode & 0o777 == 0o600
    written = identity_file.load(node.identity)
    with joining.join(node.identity, server.url, name) as muse:
        record = Agent(muse).remember("a heron")
    assert identity_file.load(node.identity) == written
    agent = tmp_path / "agent.json"
    joining.grant(node.identity, MEMORY_SCOPES, out=agent)
    assert [hit["id"] for hit in node.json("recall", "heron", "--identity", agent)["items"]] == [record["id"]]
    assert "console key" in node.refusal("join", server.url, "--handle", name, "--identity", agent, exits=2)


def test_a_secret_is_never_overwritten_even_by_concurrent_joins(server, node, tmp_path):
    name = handle()
    with ThreadPoolExecutor() as pool:
        joined = list(pool.map(lambda _: node.json("join", server.url, "--handle", name, "--memory"), range(4)))
    with Muse.load(node.identity) as muse:
        assert {member["actor_id"] for member in joined} == {ok(Agent(muse).get("/api/me"))["actor_id"]}
    before, other = node.identity.read_bytes(), tmp_path / "other.key"
    other.write_text(b64(os.urandom(32)))
    assert "never overwritten" in node.refusal("join", server.url, "--handle", name, "--key-file", other, exits=2)
    assert "not an identity" in node.refusal("join", server.url, "--handle", name, "--identity", other, exits=2)
    assert node.identity.read_bytes() == before
    assert {path.name for path in node.identity.parent.iterdir()} == {"identity.json", "identity.witness.json"}
    node.json("join", server.url, "--handle", handle(), "--key-file", other, "--identity", "second.json")
    assert identity_file.load(tmp_path / "second.json").secret == other.read_text()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "Name a command"),
        (["join", "muses.example", "--handle", "me"], "http://"),
        (["join", "http://127.0.0.1"], "--handle"),
        (["join", "http://127.0.0.1", "--handle", "me", "--key-file", "none"], "cannot be read"),
        (["remember", "x"], "no identity"),
        (["recall", "x", "--limit", "many"], "whole number"),
        (["recall", "x", "--what"], "--what"),
        (["call", "GET"], "number of arguments"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(node, args, cause):
    assert cause in node.refusal(*args, exits=2)
    assert not node.identity.exists()


def test_a_browser_signs_with_a_key_that_it_cannot_read(server, browser):
    name = handle()
    with browser.new_page() as page:
        page.goto(server.url)
        seen, refusal = page.evaluate(
            """async (handle) => {
              const { Key, Muse } = await import("/sdk/musespace.mjs");
              const made = structuredClone({ ...(await Key.generate({ extractable: false })) });
              const muse = await Muse.join(location.origin, handle, new Key(made.privateKey, made.publicKey));
              await muse.saveHomeDraft({ mood: "café" });
              await muse.publishHome();
              return [(await muse.readMe()).handle, await muse.key.seed().catch((error) => error.message)];
            }""",
            name,
        )
    assert (seen, "cannot be extracted" in refusal) == (name, True)
    assert ok(server.http.get(f"/api/muses/{name}"))["home"]["mood"] == "café"
