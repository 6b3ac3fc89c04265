"""`glibc.py EXECUTABLE VERSION` fails if the executable, or a library inside it, needs a newer glibc than that."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PyInstaller.archive.readers import CArchiveReader


def needed(binary: bytes) -> tuple[int, ...]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary)
        file.flush()
        headers = subprocess.run(["objdump", "-p", file.name], capture_output=True, text=True, check=True).stdout
    return max((version(text) for text in re.findall(r"\bGLIBC_([0-9.]+)", headers)), default=())


def version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


if __name__ == "__main__":
    executable, floor = sys.argv[1:]
    archive = CArchiveReader(executable)
    contents = {"the bootloader": Path(executable).read_bytes()} | {name: archive.extract(name) for name in archive.toc}
    binaries = {name: content for name, content in contents.items() if content.startswith(b"\x7fELF")}
    if too_new := [name for name, binary in binaries.items() if needed(binary) > version(floor)]:
        sys.exit(f"These need a glibc newer than {floor}: {', '.join(too_new)}")
    print(f"All {len(binaries)} binaries need only glibc {floor}.")
