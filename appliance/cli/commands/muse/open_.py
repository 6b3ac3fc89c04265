"""`appliance muse open`: opens the Memory page or the Studio, ready to use."""

import html
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from appliance.background import outside_environment
from appliance.cli import options
from appliance.cli.output import prints_secret, report
from appliance.client import pairing
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError, Failure

POLL_SECONDS = 0.5
PAGE_NAMES = {"memory": "The Memory page", "studio": "The Studio"}


@click.command("open")
@prints_secret
@click.argument("page", type=click.Choice(list(PAGE_NAMES)), required=False)
@click.option("--print", "only_print", is_flag=True, help="Only print the link, which works once, for two minutes.")
@options.identity
@options.as_json
def command(page: str | None, only_print: bool, identity: Path, as_json: bool) -> None:
    """Open the Memory page or the Studio in your browser, already paired and approved.

    The default is the Memory page, or the Studio on a server that does not host memory.
    """
    with Muse.load(identity) as muse:
        link = pairing.page_link(muse, page)
        if only_print or not (opener := _opener()):
            click.echo("Open this within two minutes. It works once, for whoever opens it first:", err=True)
            report(as_json, {"page": link.page, "url": link.url, "expires_at": link.expires_at}, link.url)
            return
        try:
            with _private_page(link.url) as path:
                _wait_until_used(muse, link.id, _start(opener, path))
        finally:
            pairing.withdraw_link(muse, link.id)
    report(as_json, {"page": link.page, "opened": True}, f"{PAGE_NAMES[link.page]} is open in your browser.")


def _opener() -> list[str] | None:
    """The program that opens a page here. None with no desktop, where it would be a browser that runs no scripts."""
    if named := os.environ.get("BROWSER"):
        return [word for word in shlex.split(named.split(os.pathsep)[0]) if word != "%s"]
    if sys.platform == "darwin":
        return None if "SSH_CONNECTION" in os.environ else ["open"]
    return ["xdg-open"] if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") else None


@contextmanager
def _private_page(url: str) -> Iterator[Path]:
    """A file that only this user can read, which leads to `url`. Every user can read a program's arguments.

    It is in the home folder, and not hidden, because a browser from Snap can read nothing else.
    """
    with tempfile.NamedTemporaryFile("w", dir=Path.home(), prefix="musespace-open-", suffix=".html") as file:
        address = html.escape(url)
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}"><a href="{address}">Open</a>')
        file.flush()
        yield Path(file.name)


def _start(opener: list[str], path: Path) -> subprocess.Popen[bytes]:
    """In a session of its own, so that the browser outlasts this command and its terminal."""
    quiet = subprocess.DEVNULL
    try:
        return subprocess.Popen(
            [*opener, path.as_uri()],
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            env=outside_environment(),
            start_new_session=True,
        )
    except OSError as error:
        raise _not_opened(f"{opener[0]} could not be started ({error.strerror})") from None


def _wait_until_used(muse: Muse, link_id: str, browser: subprocess.Popen[bytes]) -> None:
    click.echo("Waiting for your browser. If none opens, press Ctrl-C and add --print.", err=True)
    try:
        while (status := Api(muse).read_pairing(link_id).status) == "pending":
            if browser.poll():
                raise _not_opened("The browser could not be started")
            time.sleep(POLL_SECONDS)
    except ApiError as error:
        if error.code != "not_found":
            raise
        raise _not_opened("No browser opened the link within its two minutes") from None
    if status != "approved":
        raise _not_opened("The browser did not use the link")


def _not_opened(cause: str) -> Failure:
    return Failure(f"{cause}. `appliance muse open --print` gives a link to paste into one.")
