"""This program's own files, and starting other programs from it."""

import os
import subprocess
import sys
from pathlib import Path

import click

import appliance
from appliance.background import outside_environment
from appliance.protocol.errors import Failure


def is_executable() -> bool:
    """Whether this is the single-file executable, and not a checkout or a package."""
    return bool(getattr(sys, "frozen", False))


def source_files() -> list[Path]:
    """A file from each place that a checkout or a package loads code from."""
    return [Path(sys.executable), *(Path(str(module.__file__)) for module in (os, click, appliance))]


def run(*command: str, check: bool = True) -> str:
    """Run one of the system's tools, and return what it printed."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=outside_environment())
    if check and done.returncode:
        raise Failure(f"`{' '.join(command)}` failed: {done.stderr.strip() or f'exit code {done.returncode}'}")
    return done.stdout.strip()
