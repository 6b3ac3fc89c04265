"""A real S3 server on loopback, and a relay in front of it that can fail as networks and stores do."""

import os
import secrets
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from appliance import files
from tests.harness import ROOT, eventually, free_port, unavailable

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test-user", "AWS_SECRET_ACCESS_KEY": "test-secret"}
BUCKET = "musespace"


def installed_server(name):
    with files.locked(ROOT / "packaging", wait=True):  # Test processes may start together.
        installed = subprocess.run([ROOT / "packaging/test-s3-server", name], capture_output=True, text=True)
    if installed.returncode:
        unavailable(f"There is no S3 server: {installed.stderr}")
    return installed.stdout.strip()


def use_only(variables, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def minio(tmp_path_factory, system_programs):
    with running_minio(tmp_path_factory.mktemp("minio")) as address:
        yield address


@contextmanager
def running_minio(folder):
    address = f"127.0.0.1:{free_port()}"
    (folder / "disk" / BUCKET).mkdir(parents=True)
    user, password = CREDENTIALS.values()
    env = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [installed_server("minio"), "server", "--quiet", "--address", address, folder / "disk"]

    def ready():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False, verify=False).is_success

    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, env=env | {"HOME": str(folder)}, stdout=log, stderr=log)
    try:
        eventually(ready, 60)
        yield f"http://{address}"
    finally:
        server.kill()
        server.wait()


class Bucket:
    """A prefix of the test's own. `fault` sees each request, and may name what is to go wrong with it.

    `refusal` sees its headers too, and may give the status and the error code that it is answered with.
    """

    def __init__(self, upstream):
        self.url = f"s3://{BUCKET}/{secrets.token_hex(4)}"
        self.requests = []
        self.fault = self.refusal = None
        self.released = threading.Event()
        self.upstream = httpx.Client(base_url=upstream, trust_env=False, verify=False, timeout=60)
        self.relay = ThreadingHTTPServer(("127.0.0.1", 0), _Relay, bind_and_activate=False)
        self.relay.bucket, self.relay.request_queue_size = self, 128
        self.relay.server_bind()
        self.relay.server_activate()
        self.env = CREDENTIALS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.relay.server_port}"}


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        bucket, headers = self.server.bucket, dict(self.headers)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        bucket.requests.append((self.command, self.path))
        fault = bucket.fault and bucket.fault(self.command, self.path)
        if refused := bucket.refusal and bucket.refusal(self.command, self.path, self.headers):
            status, code = refused
            self.answer(status, {}, f"<Error><Code>{code}</Code></Error>".encode())
        elif fault == "hang":
            bucket.released.wait()
        elif fault == "refuse":
            self.answer(503, {}, b"")
        elif fault == "conflict":
            self.answer(409, {}, b"<Error><Code>ConditionalRequestConflict</Code></Error>")
        elif fault == "acknowledge":
            self.answer(200, {"etag": '"0"'}, b"")
        else:
            answer = bucket.upstream.request(self.command, self.path, headers=headers, content=body)
            if fault == "lose the answer":
                self.answer(500, {}, b"")
            else:
                self.answer(answer.status_code, answer.headers, answer.content)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response(status)
        for name in ("etag", "last-modified", "content-type", "content-range", "x-amz-checksum-sha256"):
            if name in headers:
                self.send_header(name, headers[name])
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(minio, monkeypatch):
    bucket = Bucket(minio)
    use_only(bucket.env, monkeypatch)
    threading.Thread(target=bucket.relay.serve_forever, args=(0.01,), daemon=True).start()
    yield bucket
    bucket.released.set()
    bucket.relay.shutdown()
    bucket.relay.server_close()
