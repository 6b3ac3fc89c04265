"""Work that its starter does not wait out: a thread that it can give up on, and a process that outlives it."""

import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO, TypeVar

from appliance import installed_command

T = TypeVar("T")


def within(seconds: float, function: Callable[[], T]) -> T:
    """Raises TimeoutError, and leaves the function running until the process ends.

    No socket timeout bounds a name lookup or an answer that trickles in. threads.py could do this too, but it loads
    asyncio, which the hook cannot afford at every prompt.
    """
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if results:
        return results[0]
    raise errors[0] if errors else TimeoutError()


def outside_environment() -> dict[str, str]:
    """The environment, less what PyInstaller adds so that the executable loads its own unpacked libraries."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("_PYI_")}
    if getattr(sys, "frozen", False):
        environment.pop("LD_LIBRARY_PATH", None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
            environment["LD_LIBRARY_PATH"] = original
    return environment


def start_in_background(
    arguments: Sequence[str],
    output: BinaryIO | None = None,
    lock: BinaryIO | None = None,
    *,
    without: tuple[str, ...] = (),
    variables: Mapping[str, str] = {},
) -> int:
    """Start `appliance ARGUMENTS`, and give its pid. It inherits `lock`, and no variable with a prefix in `without`.

    A host waits for its hook's pipes to close, and ends its children when it quits. So the process gets none of those
    pipes, and a shell that ends at once is its parent.
    """
    import subprocess  # Slow to import, and seldom needed.

    environment = {name: value for name, value in outside_environment().items() if not name.startswith(without)}
    shell = subprocess.run(
        ["/bin/sh", "-c", '"$@" >&2 & echo $!', "sh", *installed_command(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=output or subprocess.DEVNULL,
        pass_fds=[lock.fileno()] if lock else [],
        env=environment | dict(variables),
        cwd="/",
        start_new_session=True,
        check=True,
    )
    return int(shell.stdout)
