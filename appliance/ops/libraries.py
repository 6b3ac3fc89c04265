"""A smoke test for each bundled library. A native module missing from the executable fails only when it is used."""

import asyncio
import io
from collections.abc import Callable
from importlib import import_module
from importlib.resources import files
from typing import Any

from msgspec import Struct


class LibraryCheck(Struct):
    name: str
    ok: bool
    detail: str = ""


def _aiosqlite(aiosqlite: Any) -> bool:
    async def ask() -> bool:
        async with aiosqlite.connect(":memory:") as db:
            return bool(await db.execute_fetchall("SELECT 7") == [(7,)])

    return asyncio.run(ask())


def _apsw(apsw: Any) -> bool:
    sql = """CREATE VIRTUAL TABLE t USING fts5 (x); INSERT INTO t (t, rank) VALUES ('secure-delete', 1);
             INSERT INTO t VALUES ('green tea'); SELECT count(*) FROM t('tea')"""
    return bool(apsw.Connection(":memory:").execute(sql).get == 1)


def _coincurve(coincurve: Any) -> bool:
    key = coincurve.PrivateKey()
    return bool(coincurve.PublicKey.from_signature_and_message(key.sign_recoverable(b"x"), b"x") == key.public_key)


def _cryptography(aead: Any) -> bool:
    cipher, nonce = aead.ChaCha20Poly1305(bytes(32)), bytes(12)
    return bool(cipher.decrypt(nonce, cipher.encrypt(nonce, b"x", None), None) == b"x")


def _mcp(sdk: Any) -> bool:
    def double(number: int) -> int:
        return 2 * number

    server = sdk.MCPServer(log_level=None)
    server.add_tool(double)
    return bool(asyncio.run(server.call_tool("double", {"number": 7})).structured_content == {"result": 14})


def _obstore(store: Any) -> bool:
    memory = store.MemoryStore()
    memory.put("name", b"x")
    return bytes(memory.get("name").bytes()) == b"x"


def _pi_heif(heif: Any) -> bool:
    return bool(heif.libheif_info()["decoders"])


def _pillow(image: Any) -> bool:
    def round_trips(kind: str) -> bool:
        image.new("RGB", (3, 2)).save(file := io.BytesIO(), kind)
        return bool(image.open(file).convert("RGB").size == (3, 2))

    return all(map(round_trips, ("PNG", "JPEG", "GIF", "WEBP")))


def _publicsuffixlist(suffixes: Any) -> bool:
    return bool(suffixes.PublicSuffixList().privatesuffix("www.example.co.uk") == "example.co.uk")


def _pynacl(signing: Any) -> bool:
    key = signing.SigningKey.generate()
    return bool(key.verify_key.verify(key.sign(b"x")) == b"x")


def _pyrage(pyrage: Any) -> bool:
    identity = pyrage.x25519.Identity.generate()
    return bool(pyrage.decrypt(pyrage.encrypt(b"x", [identity.to_public()]), [identity]) == b"x")


# By distribution name: the module to import, and a test that returns a true value if it works.
CHECKS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "acme": ("acme.client", lambda client: client.messages.NewRegistration.from_data(email="a@example.com").emails),
    "aiosqlite": ("aiosqlite", _aiosqlite),
    "apsw": ("apsw", _apsw),
    "certifi": ("certifi", lambda certifi: "BEGIN CERTIFICATE" in certifi.contents()),
    "click": ("click", lambda click: click.unstyle(click.style("x", bold=True)) == "x"),
    "coincurve": ("coincurve", _coincurve),
    "cryptography": ("cryptography.hazmat.primitives.ciphers.aead", _cryptography),
    "httptools": ("httptools", lambda httptools: httptools.parse_url(b"/a?b").query == b"b"),
    "httpx": ("httpx", lambda httpx: httpx.create_ssl_context(trust_env=False).cert_store_stats()["x509_ca"]),
    # ijson picks a backend by name, and without this one falls back to Python, which is many times slower.
    "ijson": ("ijson.backends.yajl2_c", lambda ijson: list(ijson.items(io.BytesIO(b"[7]"), "item")) == [7]),
    "jinja2": ("jinja2", lambda jinja2: jinja2.Template("{{ '<' }}", autoescape=True).render() == "&lt;"),
    "litestar": ("litestar", lambda litestar: litestar.Response({}).render({"a": 1}, "application/json") == b'{"a":1}'),
    "markdown-it-py": ("markdown_it", lambda markdown: markdown.MarkdownIt().renderInline("*x*") == "<em>x</em>"),
    "mcp": ("mcp.server", _mcp),
    "mnemonic": ("mnemonic", lambda mnemonic: mnemonic.Mnemonic("english").wordlist[-1] == "zoo"),
    "msgspec": ("msgspec", lambda msgspec: msgspec.json.decode(b"[1]", type=list[int]) == [1]),
    "numpy": ("numpy", lambda numpy: (numpy.ones((2, 3)) @ numpy.ones(3)).tolist() == [3, 3]),
    "obstore": ("obstore.store", _obstore),
    "onnxruntime": ("onnxruntime", lambda runtime: "CPUExecutionProvider" in runtime.get_available_providers()),
    "pathspec": ("pathspec", lambda pathspec: pathspec.GitIgnoreSpec.from_lines(["*.md"]).match_file("a/b.md")),
    "pi-heif": ("pi_heif", _pi_heif),
    "pillow": ("PIL.Image", _pillow),
    "prometheus-client": ("prometheus_client", lambda client: b"python_info" in client.generate_latest()),
    "publicsuffixlist": ("publicsuffixlist", _publicsuffixlist),
    "pycryptodome": ("Crypto.Hash.keccak", lambda keccak: keccak.new(digest_bits=256).hexdigest()[:8] == "c5d24601"),
    "pynacl": ("nacl.signing", _pynacl),
    "pyrage": ("pyrage", _pyrage),
    "pystemmer": ("Stemmer", lambda stemmer: stemmer.Stemmer("english").stemWord("gardens") == "garden"),
    "pyyaml": ("yaml", lambda yaml: yaml.load("a: [7]", yaml.CSafeLoader) == {"a": [7]}),
    "sqlite-utils": ("sqlite_utils", lambda utils: utils.Database(memory=True)["t"].insert({"a": 1}).count == 1),
    "tinycss2": ("tinycss2", lambda css: css.parse_one_declaration("color: red").name == "color"),
    "tokenizers": ("tokenizers", lambda tokenizers: tokenizers.Truncation(8)),
    "tomlkit": ("tomlkit", lambda tomlkit: tomlkit.parse("a = 1")["a"] == 1),
    "tzdata": ("tzdata", lambda tzdata: files(tzdata).joinpath("zoneinfo/Asia/Singapore").is_file()),
    "tzlocal": ("tzlocal", lambda tzlocal: callable(tzlocal.get_localzone_name)),
    "uvicorn": ("uvicorn", lambda uvicorn: uvicorn.Config("app", log_config=None, port=7).port == 7),
    "uvloop": ("uvloop", lambda uvloop: uvloop.run(asyncio.sleep(0, 7)) == 7),
}


def check_libraries() -> list[LibraryCheck]:
    return [_check(name, module, works) for name, (module, works) in CHECKS.items()]


def _check(name: str, module: str, works: Callable[[Any], object]) -> LibraryCheck:
    try:
        if works(import_module(module)):
            return LibraryCheck(name, True)
    except Exception as error:
        return LibraryCheck(name, False, f"{type(error).__name__}: {error}")
    return LibraryCheck(name, False, "it gave a wrong answer")
