"""`glibc.py VERSION PATH...` fails if a binary among these files and folders needs a newer glibc than that."""

import re
import subprocess
import sys
from pathlib import Path


def needed(binary: Path) -> tuple[int, ...]:
    headers = subprocess.run(["objdump", "-p", binary], capture_output=True, text=True, check=True).stdout
    return max((version(text) for text in re.findall(r"\bGLIBC_([0-9.]+)", headers)), default=())


def version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


if __name__ == "__main__":
    floor, *places = sys.argv[1:]
    paths = [path for place in map(Path, places) for path in (place.rglob("*") if place.is_dir() else [place])]
    binaries = [path for path in paths if not path.is_dir() and path.read_bytes().startswith(b"\x7fELF")]
    if too_new := [str(binary) for binary in binaries if needed(binary) > version(floor)]:
        sys.exit(f"These need a glibc newer than {floor}: {', '.join(too_new)}")
    print(f"All {len(binaries)} binaries need only glibc {floor}.")
