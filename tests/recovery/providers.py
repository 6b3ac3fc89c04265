"""The stores that hobbyists have: a real Garage and exFAT disk, and stand-ins for Backblaze B2 and Cloudflare R2.

A stand-in is MinIO behind a relay that adds what its provider documents differently.
"""

import base64
import errno
import hashlib
import os
import secrets
import shutil
import subprocess
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from appliance.storage.objects import s3_environment, s3_retention
from tests.harness import eventually, free_port
from tests.recovery.buckets import BUCKET, installed_server, use_only

VERSIONING = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"

GARAGE_SETTINGS = """
metadata_dir = "meta"
data_dir = "data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:{rpc_port}"
rpc_public_addr = "127.0.0.1:{rpc_port}"
rpc_secret = "{secret}"
[s3_api]
s3_region = "garage"
api_bind_addr = "127.0.0.1:{port}"
"""


class Place(NamedTuple):
    url: str
    env: dict


@pytest.fixture(scope="session")
def garage_server(tmp_path_factory, system_programs):
    """The variables that lead to it."""
    program, folder, port = installed_server("garage"), tmp_path_factory.mktemp("garage"), free_port()
    key_id, secret = f"GK{secrets.token_hex(12)}", secrets.token_hex(32)
    (folder / "garage.toml").write_text(GARAGE_SETTINGS.format(port=port, rpc_port=free_port(), secret=secret))
    command = [program, "--config", "garage.toml"]

    def garage(*args, check=True):
        done = subprocess.run([*command, *args], cwd=folder, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    with (folder / "log").open("wb") as log:
        server = subprocess.Popen([*command, "server"], cwd=folder, stdout=log, stderr=log)
    try:
        eventually(lambda: garage("status", check=False).returncode == 0, 60)
        garage("layout", "assign", "--zone", "here", "--capacity", "1G", garage("node", "id", "-q").stdout[:16])
        garage("layout", "apply", "--version", "1")
        garage("key", "import", "--yes", key_id, secret)
        garage("bucket", "create", BUCKET)
        garage("bucket", "allow", "--read", "--write", "--key", key_id, BUCKET)
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_REGION": "garage",
            "AWS_ACCESS_KEY_ID": key_id,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def garage(garage_server, monkeypatch):
    use_only(garage_server, monkeypatch)
    return Place(f"s3://{BUCKET}/{secrets.token_hex(4)}", garage_server)


def configure(bucket, setting="", xml="", headers=None):
    """Create the bucket, or give it a setting."""
    access = s3_environment.access_for(bucket.url)
    address = f"{access.endpoint}/{bucket.url.split('/')[2]}{setting and f'?{setting}='}"
    digest = base64.b64encode(hashlib.md5(xml.encode()).digest()).decode()
    request = httpx.Request("PUT", address, content=xml.encode(), headers={"content-md5": digest})
    request.headers.update(headers or {})
    answer = bucket.upstream.send(s3_retention.signed(access, request))
    assert answer.is_success, answer.text


@pytest.fixture
def b2(bucket):
    """Its buckets keep every version, and it answers 501 to a conditional write."""
    bucket.url = f"s3://b2-{secrets.token_hex(4)}/musespace"
    configure(bucket)
    configure(bucket, "versioning", VERSIONING)
    bucket.refusal = lambda method, _, headers: (
        method == "PUT" and "if-none-match" in headers and (501, "NotImplemented")
    )
    return bucket


@pytest.fixture
def r2(bucket, monkeypatch):
    """It answers 429 to a second write to a key within a second, has no versioning, and takes no checksum of a part."""
    written_at = {}
    monkeypatch.setattr(s3_environment, "REFUSING_CHECKSUMS", ("127.0.0.1",))  # The stand-in's name, and not R2's.

    def refusal(method, path, headers):
        if "?versioning" in path or ("partNumber" in path and "x-amz-checksum-sha256" in headers):
            return 501, "NotImplemented"
        if method == "PUT":
            if time.monotonic() < written_at.get(path, 0) + 1:
                return 429, "TooManyRequests"
            written_at[path] = time.monotonic()
        return None

    bucket.refusal = refusal
    return bucket


@pytest.fixture
def no_hard_links(tmp_path, monkeypatch):
    """A folder in which `link` fails as Linux makes it fail on exFAT: the new name is looked up first."""
    folder, link = tmp_path / "usb", os.link

    def link_elsewhere(existing, new):
        if Path(new).is_relative_to(folder) and not Path(new).exists():
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
        link(existing, new)

    folder.mkdir()
    monkeypatch.setattr(os, "link", link_elsewhere)
    return Place(str(folder), {})


@pytest.fixture
def exfat(tmp_path, system_programs, request):
    """A mounted exFAT image, or `no_hard_links` on a machine that does not let this user mount one."""
    image, folder = tmp_path / "exfat.img", tmp_path / "exfat"

    def run(program, *args):
        return subprocess.run([program, *args], capture_output=True, text=True, check=True).stdout.strip()

    if os.environ.get("CI") and os.geteuid() == 0:
        assert shutil.which("mkfs.exfat")
        assert shutil.which("mount.exfat-fuse")
    folder.mkdir()
    image.touch()
    os.truncate(image, 64 << 20)
    with ExitStack() as mounted:
        try:
            run("mkfs.exfat", image)
            device = run("losetup", "--find", "--show", image)
            mounted.callback(run, "losetup", "--detach", device)
            run("mount.exfat-fuse", device, folder)
            mounted.callback(run, "umount", "--lazy", folder)
            place = Place(str(folder), {})
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            warnings.warn(f"exFAT cannot be mounted here, so only its lack of links is tested: {error}", stacklevel=1)
            place = request.getfixturevalue("no_hard_links")
        yield place
