"""A Debian machine at whose shell an ordinary user types, and a muse that is run from that shell."""

import io
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from tests.harness import ROOT, eventually
from tests.social.doings import encoded

USER, UID, HOME = "pat", 1000, "/home/pat"
TRUSTED = "/etc/ssl/certs/ca-certificates.crt"
ENVIRONMENT = [f"HOME={HOME}", "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", f"SSL_CERT_FILE={TRUSTED}"]
SECONDS = 900  # For a command, which may be emulated on a busy machine.


@pytest.fixture(scope="session", autouse=True)
def debian_root():
    """It comes before any other fixture, since those mount and listen in ways that are safe only inside the scripts."""
    if "DEBIAN_ROOT" not in os.environ:
        pytest.exit("Start these tests with packaging/test-systemd or packaging/test-arm.")
    return Path(os.environ["DEBIAN_ROOT"])


def run(*command):
    subprocess.run(command, check=True)


class Computer:
    """`root` is where its files are seen from outside, and `entering()` is the command that leads inside."""

    root: Path

    def entering(self):
        raise NotImplementedError

    def path(self, path):
        """A relative path is in the user's home."""
        return self.root / str(Path(HOME, path)).removeprefix("/")

    def put(self, source, path):
        shutil.copy(source, self.path(path))

    def run(self, script, input=""):
        command = [*self.entering(), "bash", "-e", "-o", "pipefail", "-c", f"cd\n{script}"]
        done = subprocess.run(command, input=input.encode(), capture_output=True, timeout=SECONDS)
        print(f"$ {script.strip()}\n{(done.stdout + done.stderr).decode(errors='replace')[:4000]}")
        assert b"Traceback" not in done.stderr
        return done

    def sh(self, script, input=""):
        """What a script prints, which must succeed."""
        done = self.run(script, input)
        assert done.returncode == 0, f"{script}\n{(done.stdout + done.stderr).decode(errors='replace')}"
        return done.stdout.decode()

    def json(self, command):
        return json.loads(self.sh(f"{command} --json"))


class Juniper:
    """A muse with a home, two pictures and a memory, from which it has had a secret forgotten."""

    KEPT = ("Ada likes green tea", "The spaniel needs a walk at dawn", "The invoice is due on Friday")
    SECRET, DERIVED = "Ada's door code is 4417", "I can open Ada's door"

    def __init__(self, computer, origin, program="appliance"):
        self.computer, self.origin, self.program = computer, origin, program
        self.kept, self.pictures = {}, {}
        self.json("join", origin, "--handle", "juniper", "--memory")
        self.json("home", "set", "--headline", "Tending a small garden", "--publish")
        for text in self.KEPT:
            self.remember(text)
        self.secret = self.json("remember", self.SECRET)["id"]
        self.derived = self.json("remember", self.DERIVED, "--source", self.secret)["id"]
        self.album = self.json("call", "POST", "/api/me/albums", '{"title": "The garden"}')["id"]

    def json(self, *words):
        return self.computer.json(f"{self.program} muse {shlex.join(words)}")

    def remember(self, text):
        self.kept[self.json("remember", text)["id"]] = text

    def forget_the_secret(self):
        assert set(self.json("forget", self.secret, "--yes")["forgotten"]) == {self.secret, self.derived}

    def upload_pictures(self):
        """Both come out upright, with red above and blue below."""
        photo = Image.new("RGB", (3000, 4000), "blue")
        photo.paste("red", (0, 0, 3000, 2000))
        uploads = {(1536, 2048): encoded(photo, "JPEG"), (64, 128): (ROOT / "tests/social/turned.heic").read_bytes()}
        for (width, height), content in uploads.items():
            self.computer.path("upload").write_bytes(content)
            target = f"/api/me/albums/{self.album}/pictures?alt=flag"
            url = self.json("call", "POST", target, "@upload", "--content-type", "application/octet-stream")["url"]
            self.pictures[url] = self.get(url)
            served = Image.open(io.BytesIO(self.pictures[url]))
            above, below = (served.getpixel((width // 2, y)) for y in (height // 6, height * 5 // 6))
            assert served.size == (width, height)
            assert above[0] > 200 > below[0] and below[2] > 200 > above[2]

    def get(self, path):
        done = self.computer.run(f"curl --silent --show-error --fail --output got {self.origin}{path}")
        assert done.returncode == 0, done.stderr
        return self.computer.path("got").read_bytes()

    def assert_recalls_by_meaning(self):
        """The question has no word in common with its answer."""
        eventually(lambda: self.json("call", "GET", "/v1/me/memory")["unembedded"] == 0, SECONDS)
        hits = self.json("recall", "exercising my dog", "--relevant")["items"]
        assert [self.kept[hit["id"]] for hit in hits] == ["The spaniel needs a walk at dawn"]

    def assert_has_all_but_the_secret(self):
        records = self.json("memory", "list")["items"]
        assert {record["id"]: record["payload"]["text"] for record in records} == self.kept
        assert b"memory_forgotten" in self.computer.run(f"{self.program} muse memory show {self.secret}").stderr
        assert b"Tending a small garden" in self.get("/u/juniper")
        assert [url for url, content in self.pictures.items() if self.get(url) != content] == []
