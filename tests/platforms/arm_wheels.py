"""`arm_wheels.py FOLDER` downloads the locked wheels for Debian 12 on arm64, once."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from packaging.markers import Marker

LOCK = Path(__file__).parents[2] / "packaging/requirements.lock"
MARKERS = {"platform_machine": "aarch64", "python_version": "3.11", "python_full_version": "3.11.2"}
GLIBCS = ("2014", *(f"_2_{minor}" for minor in range(17, 37)))
FOR_ARM = ["--no-deps", "--python-version=3.11", *(f"--platform=manylinux{glibc}_aarch64" for glibc in GLIBCS)]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def requirements():
    """pip judges a marker by the machine that it runs on, whatever platform it is asked for."""
    for entry in LOCK.read_text().replace("\\\n", "").splitlines():
        pin, marker, hashes = re.fullmatch(r"(\S+)(?: ; (.*?))? +(--hash.*)", entry).groups()
        if not marker or Marker(marker).evaluate(MARKERS):
            yield f"{pin} {hashes}\n"


def download(folder):
    wanted, listed = "".join(requirements()), folder / "requirements.txt"
    if listed.exists() and listed.read_text() == wanted:
        return
    print(f"Downloading wheels into {folder} (once)...", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (partial := folder / "partial.txt").write_text(wanted)
    pip("download", *FOR_ARM, "--only-binary=:all:", "--require-hashes", "--dest", folder, "-r", partial)
    partial.rename(listed)


if __name__ == "__main__":
    download(Path(sys.argv[1]))
