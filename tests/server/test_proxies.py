"""The recipes in docs/operators/operating.md, as printed there, in front of a real appliance."""

import re
import ssl
from contextlib import ExitStack

import httpx
import pytest

from appliance.client.transport import sign
from appliance.protocol.transfer import PART_LIMIT
from tests.harness import RECORDS, ROOT, Appliance, free_port, refusal, require_program
from tests.server.wire import limited, running, self_signed

ORIGIN = "https://muses.example"
# Each would be changed by a proxy that decodes, normalises or sorts.
TARGETS = [
    "/api/me?",
    "/api/me/keys?limit=%35&cursor=",
    "/v1/me/memory/records?tag=z+y&limit=5&tag=caf%c3%a9%20%2F",
    "/v1/me/memory/operations/a%2Fb%7e%20c",
    "/v1/me/memory/operations/a%2F%2F..%2Fb",
]


def recipe(language, replacements):
    (text,) = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/operators/operating.md").read_text(), re.DOTALL)
    for printed, local in replacements.items():
        assert printed in text
        text = text.replace(printed, str(local))
    return text


def nginx(folder, port, upstream, chain, key, suffix=""):
    replacements = {
        "listen 443 ssl;": f"listen 127.0.0.1:{port} ssl;",
        "listen [::]:443 ssl;": "",
        "/etc/letsencrypt/live/muses.example/fullchain.pem": chain,
        "/etc/letsencrypt/live/muses.example/privkey.pem": key,
        "127.0.0.1:8080": upstream + suffix,
    }
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ {scratch}\n{recipe('nginx', replacements)} }}")
    return [require_program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]


def caddy(folder, port, upstream, chain, key):
    site = f"https://localhost:{port} {{\nbind 127.0.0.1\ntls {chain} {key}"
    text = recipe("caddyfile", {"muses.example {": site, "127.0.0.1:8080": upstream})
    (folder / "Caddyfile").write_text("{\nadmin off\nauto_https off\n}\n" + text)
    return [require_program("caddy"), "run", "--config", folder / "Caddyfile"]


@pytest.fixture(scope="module")
def behind(tmp_path_factory, program):
    """An appliance that lives at ORIGIN, and a muse that joined before it moved there."""
    site = Appliance(tmp_path_factory.mktemp("behind"), "--hosted-memory", program=program).start()
    muse = site.join()
    site.env = limited(trusted_proxies="127.0.0.1", access_log="on")
    site.restart("--origin", ORIGIN)
    yield site, muse
    site.stop()


@pytest.fixture
def through(behind, tmp_path, system_programs):
    """Starts a proxy, and gives a function that sends signed requests through it from 127.0.0.7."""
    site, muse = behind
    port, (chain, key) = free_port(), self_signed(tmp_path)
    transport = httpx.HTTPTransport(verify=ssl.create_default_context(cafile=chain), local_address="127.0.0.7")

    def send(method, target, body=b"", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= sign(muse.credentials, ORIGIN, method, target, body, headers)
        url, exactly = f"https://localhost:{port}", {"target": target.encode()}
        return http.request(method, url, content=body, headers=headers, extensions=exactly)

    def start(proxy, **options):
        command = proxy(tmp_path, port, f"127.0.0.1:{site.port}", chain, key, **options)
        stack.enter_context(running(command, port, tmp_path / "proxy.log", env={"HOME": str(tmp_path)}))
        return send

    with httpx.Client(transport=transport, trust_env=False, timeout=60) as http, ExitStack() as stack:
        yield start


@pytest.mark.parametrize("proxy", [nginx, caddy])
def test_the_recipe_keeps_signed_requests_intact_and_passes_on_the_true_address(behind, through, proxy):
    send = through(proxy)
    for target in TARGETS:
        answer = send("GET", target, x_forwarded_for="192.0.2.99")
        assert "ratelimit" in answer.headers
        assert answer.status_code != 401, answer.text
    draft = {"content_type": "application/json;Charset=UTF-8", "idempotency_key": proxy.__name__}
    etag = send("GET", "/api/me/home/draft").headers["etag"]
    assert send("PUT", "/api/me/home/draft", b'{"headline": "hi"}', if_match=etag, **draft).status_code == 200
    largest = send("PUT", "/v1/me/memory/imports/none/parts/0", bytes(PART_LIMIT), idempotency_key="part")
    assert refusal(largest) == (404, "not_found")
    assert "address=127.0.0.7" in behind[0].log.read_text().splitlines()[-2]
    assert "192.0.2.99" not in behind[0].log.read_text()


@pytest.mark.parametrize(
    ("suffix", "sent", "received"),
    [
        ("/", "/v1/me/memory/operations/a%7eb", "/v1/me/memory/operations/a~b"),
        ("$uri?limit=$arg_limit&tag=$arg_tag", f"{RECORDS}?tag=a&limit=5", f"{RECORDS}?limit=5&tag=a"),
    ],
)
def test_a_proxy_that_rewrites_the_target_is_shown_up_by_the_401(through, suffix, sent, received):
    answer = through(nginx, suffix=suffix)("GET", sent)
    assert refusal(answer) == (401, "bad_signature")
    assert answer.json()["error"]["details"]["canonical_text"].splitlines()[4] == received
