"""Types the commands of a page of the manual into one shell, as a reader does."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress

from tests.harness import NO_INSTALLED_SERVICE, NO_SISTER_SITES, free_port, require_program

END_OF_BLOCK = "--- the end of a block ---"
SECONDS = 240


def blocks(text):
    """Each block of commands, with the lines that the page shows it printing."""
    found = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)
    return [(commands, shown.splitlines()) for commands, shown in found]


def without_ids_and_dates(line):
    return re.sub(r"mem_\w+|\d{4}-\d\d-\d\d", "…", line)


def type_along(typed, folder, program, env=None):
    """What each block prints. They run in a checkout whose `packaging/run` is `program`, on a port that is free."""
    run = folder / "checkout/packaging/run"
    run.parent.mkdir(parents=True)
    run.write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
    run.chmod(0o755)
    listen = f"127.0.0.1:{free_port()}"
    script = "".join(f"{block}\necho '{END_OF_BLOCK}'\n" for block in typed).replace("127.0.0.1:8080", listen)
    (folder / "typed.sh").write_text(script)
    own = {"HOME": str(folder), "PATH": os.environ["PATH"], "APPLIANCE_LISTEN": listen}
    with (folder / "printed").open("w") as printed, (folder / "errors").open("w") as errors:
        shell = subprocess.Popen(
            [require_program("bash"), "-e", "-O", "expand_aliases", folder / "typed.sh"],
            cwd=folder / "checkout",
            env=own | NO_INSTALLED_SERVICE | NO_SISTER_SITES | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=errors,
            start_new_session=True,
        )
    with suppress(subprocess.TimeoutExpired):
        shell.wait(SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)  # The shell's own group, with any server that it has left running.
    output = (folder / "printed").read_text().replace(listen, "127.0.0.1:8080")
    assert shell.wait() == 0, output + (folder / "errors").read_text()
    return output.split(f"{END_OF_BLOCK}\n")[:-1]
