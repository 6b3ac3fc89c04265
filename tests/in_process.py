"""Running `appliance` commands in the test's own process, which saves over half a second of imports each time."""

import asyncio
import io
import os
import signal
import sys
import threading
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from appliance.cli.main import main
from tests.faults import faulty
from tests.harness import FROM_SOURCE, Appliance


def run_in_process(appliance, *args, exits=0, env=None):
    """Like `Appliance.run`. It changes the process's environment and streams, so only the main thread may call it."""
    stdin, out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o077))
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.enter_context(patch.dict(os.environ, appliance.env | (env or {}), clear=True))
        stack.enter_context(patch.multiple(sys, argv=["appliance", *map(str, args)], stdin=stdin))
        with chdir(appliance.folder), redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            main()
    done = CompletedProcess(args, ended.value.code, *(stream.buffer.getvalue().decode() for stream in (out, err)))
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode in (exits if isinstance(exits, tuple) else [exits]), done.stdout + done.stderr
    return done


def _can_run_in_process():
    """Commands set a signal handler and start an event loop. Playwright keeps one running while a browser is open."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return threading.current_thread() is threading.main_thread()
    return False


class ApplianceWithInProcessCommands(Appliance):
    """A server in a process of its own, whose commands run in the test's process where that proves as much.

    A command still gets a process if it is `serve`, tests a build, runs on another thread or beside a browser, or is
    given an environment, standard input or a timeout. To insist on a process, call `Appliance.run(server, ...)`.
    """

    def __init__(self, *args, is_eager=False, **options):
        """`is_eager` is for a test with many commands, each of which would wait up to a second for the server."""
        super().__init__(*args, **options)
        self.is_eager = is_eager and self.program == FROM_SOURCE

    def start(self, *flags):
        with patch.object(self, "program", faulty.program("poll", 0.1) if self.is_eager else self.program):
            return super().start(*flags)

    def run(self, *args, exits=0, **options):
        if _can_run_in_process() and self.program == FROM_SOURCE and "serve" not in args and not options:
            return run_in_process(self, *args, exits=exits)
        return super().run(*args, exits=exits, **options)
