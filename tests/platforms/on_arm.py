"""This checkout on Debian's arm64 Python, with the locked wheels. packaging/test-arm runs these."""

import compileall
import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from appliance.embeddings import download
from tests.harness import FROM_SOURCE, NO_SISTER_SITES, ROOT, eventually
from tests.platforms.arm_wheels import FOR_ARM, pip
from tests.platforms.computer import ENVIRONMENT, HOME, SECONDS, UID, USER, Computer, Juniper, debian_root, run  # noqa: F401

ORIGIN = "http://127.0.0.1:8080"
PACKAGES = "usr/local/lib/python3.11/dist-packages"
PI_4 = "QEMU_CPU=cortex-a72"  # It lacks the newer instructions that a wheel built on a server might use.
PI_4_CORE = """\
processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""
PI_5_PAGE_BYTES = 16_384

# It runs in a user namespace, so the emulator that it may register is for that namespace alone.
HOLDER = f"""
chroot . true 2>/dev/null || {{
    mount -t binfmt_misc none proc/sys/fs/binfmt_misc || {{ echo "Use Linux 6.7, or install binfmt-support."; exit 1; }}
    grep ^: /usr/lib/binfmt.d/qemu-aarch64.conf > proc/sys/fs/binfmt_misc/register
}}
exec unshare --map-user={UID} --map-group={UID} --root=. sh -c 'echo ready; exec sleep infinity'
"""


class Arm(Computer):
    def __init__(self, root, holder):
        self.root, self.holder = root, holder

    def entering(self):
        enter = ["nsenter", f"--target={self.holder}", "--user", "--preserve-credentials", "--mount", "--root"]
        return [*enter, f"--wdns={HOME}", "env", "-i", *ENVIRONMENT, PI_4, *map("=".join, NO_SISTER_SITES.items())]

    def serve(self, flags=""):
        with self.path("server.log").open("ab") as log:
            command = [*self.entering(), "sh", "-c", f"exec appliance serve {flags}"]
            self.server = subprocess.Popen(command, stdout=log, stderr=log)

        def is_ready():
            assert self.server.poll() is None, self.path("server.log").read_text()
            return self.run(f"sleep 1; curl --silent --fail {ORIGIN}/readyz").returncode == 0

        eventually(is_ready, SECONDS)

    def stop(self):
        self.server.terminate()
        assert self.server.wait(SECONDS) == 0
        log = self.path("server.log").read_text()
        assert "Traceback" not in log and "level=error" not in log


@pytest.fixture(scope="module")
def packages(debian_root):  # noqa: F811
    """The root keeps the wheels between runs, and gets this checkout's source afresh."""
    wheels, installed = Path(os.environ["WHEELS"]), debian_root / PACKAGES
    wanted, listed = (wheels / "requirements.txt").read_text(), installed / "requirements.txt"
    if not (listed.exists() and listed.read_text() == wanted):
        shutil.rmtree(installed, ignore_errors=True)
        pip("install", *FOR_ARM, "--no-index", "--target", installed, *wheels.glob("*.whl"))
        listed.write_text(wanted)
    shutil.rmtree(installed / "appliance", ignore_errors=True)
    shutil.copytree(ROOT / "appliance", installed / "appliance", ignore=shutil.ignore_patterns("__pycache__"))
    # Bytecode suits any processor, so if this Python is 3.11 too, the emulated one is spared compiling it.
    for folder in (installed / "appliance", debian_root / "usr/lib/python3.11"):
        compileall.compile_dir(folder, quiet=2)
    return installed


@pytest.fixture
def arm(debian_root, packages, program, tmp_path, system_programs):  # noqa: F811
    root = tmp_path / "root"
    root.mkdir()
    run("mount", "--bind", debian_root, root)
    (root / "etc/passwd").write_text(f"{USER}:x:{UID}:{UID}::{HOME}:/bin/bash\n")
    from_source = b'#!/bin/sh\nexec python3 -P -m appliance "$@"\n'
    (root / "usr/bin/appliance").write_bytes(from_source if program == FROM_SOURCE else Path(program[0]).read_bytes())
    (root / "usr/bin/appliance").chmod(0o755)
    own = {HOME: tmp_path / "home", "/tmp": tmp_path / "tmp"}
    for inside, outside in {**own, "/dev": "/dev", "/proc": "/proc", "/sys": "/sys"}.items():
        for folder in (outside, f"{root}{inside}"):
            Path(folder).mkdir(exist_ok=True)
        run("mount", "--rbind", outside, f"{root}{inside}")
    if platform.machine() != "aarch64":
        # The emulator would show this machine's cores here, and on those the Arm build of onnxruntime crashes.
        (tmp_path / "cpuinfo").write_text("".join(map(PI_4_CORE.format, range(os.cpu_count()))))
        run("mount", "--bind", tmp_path / "cpuinfo", root / "proc/cpuinfo")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", HOLDER]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as holder:
        try:
            assert (said := holder.stdout.readline()) == "ready\n", said + holder.stdout.read()
            yield Arm(root, holder.pid)
        finally:
            holder.kill()
            if (log := own[HOME] / "server.log").exists():
                print(log.read_text())  # pytest shows it if the test has failed.


def alignments(library):
    """Those of the segments that an ELF file loads."""
    (table,), (size, count) = struct.unpack_from("<Q", library, 32), struct.unpack_from("<HH", library, 54)
    segments = (struct.unpack_from("<I44xQ", library, table + number * size) for number in range(count))
    return [alignment for kind, alignment in segments if kind == 1]


def test_every_native_library_is_laid_out_for_the_large_pages_of_a_raspberry_pi_5(packages):
    """The emulator has small pages, so it would load a library that such a kernel refuses."""
    least = {path.name: min(alignments(path.read_bytes())) for path in packages.rglob("*.so*") if path.is_file()}
    assert len(least) > 20
    assert [name for name, alignment in least.items() if alignment < PI_5_PAGE_BYTES] == []


def test_it_serves_recalls_by_meaning_takes_photos_and_restores_all_but_what_was_forgotten(arm, model_folder):
    assert arm.sh("python3 -c 'import platform; print(platform.machine())'") == "aarch64\n"
    arm.sh("mkdir -m 700 musespace")
    shutil.copytree(model_folder, arm.path(f"musespace/models/{download.NAME}"))  # The server checks its hashes.
    arm.serve("--hosted-memory --embeddings local --backups backups")
    muse = Juniper(arm, ORIGIN)
    muse.upload_pictures()
    muse.assert_recalls_by_meaning()
    libraries = arm.json("appliance doctor")["libraries"]
    assert libraries and [library for library in libraries if not library["ok"]] == []

    arm.sh("appliance recovery-kit > recovery.key; appliance backup")  # The archive holds the secret.
    muse.forget_the_secret()
    muse.remember("Ada has moved to Leeds")
    arm.stop()
    arm.sh("mv musespace/models .; rm -r musespace")
    arm.sh("appliance restore backups --data musespace --key recovery.key --authority musespace.authority")
    arm.sh("mv models musespace")
    arm.serve()
    muse.assert_has_all_but_the_secret()
    muse.assert_recalls_by_meaning()
    assert "Passed: the backup restores whole" in arm.sh("appliance restore-drill")
    arm.stop()
