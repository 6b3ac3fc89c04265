"""The owner's side of connecting a host in the cloud: the questions that `muse mcp --public-url` asks."""

import io
import itertools
import select
import shlex
import signal
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import click

from appliance.cli import collection_options
from appliance.cli.key_lines import limit_line
from appliance.cli.output import printable, warn
from appliance.client.api import Api
from appliance.client.collection_names import case_notices, known_names
from appliance.client.muse import Muse
from appliance.mcp.oauth.approval import WAIT_SECONDS, Visit
from appliance.mcp.oauth.provider import Provider
from appliance.protocol.errors import Failure
from appliance.protocol.keys import Scope
from appliance.protocol.records import Access
from appliance.protocol.signing import is_loopback

KEY_NAME_LENGTH = 40
LOOK_SECONDS = 0.2
INVITATION = "To connect a host, give it {resource}. When its page asks for a code, press Enter here."


@dataclass
class Terminal:
    provider: Provider
    read_only: bool
    memory_only: bool
    collections: Sequence[str]
    # Unbuffered, so that `select` sees every line, and Python does not wait for a buffer's lock at exit.
    _input: io.FileIO = field(default_factory=lambda: io.FileIO(0, closefd=False))

    def start(self) -> None:
        # A job in the background would be stopped for reading, and every host with it. Now the read fails instead.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        threading.Thread(target=self._attend, name="terminal", daemon=True).start()

    def _attend(self) -> None:
        approvals = self.provider.approvals
        self.provider.hosts.tidy()
        _say(INVITATION.format(resource=self.provider.resource))
        with suppress(EOFError):
            while True:
                if visit := approvals.unanswered():
                    self._decide(visit)
                elif select.select([self._input], [], [], LOOK_SECONDS)[0]:
                    self._line()
                    _say(
                        f"Your code is {approvals.new_code()}. It works once, for {WAIT_SECONDS // 60} minutes.",
                        f"Type it only into the page at {self.provider.origin} that your own host opened.",
                    )
        approvals.has_terminal = False
        _say("There is no terminal to ask at. Approved hosts work, but no new one can connect until the next start.")

    def _decide(self, visit: Visit) -> None:
        try:
            self._interview(visit)
        except (Failure, OSError) as error:
            warn(str(error))
        finally:
            if visit.answer is None:
                self.provider.refuse(visit)
                _say("It was not connected. Press Enter for another code.")

    def _interview(self, visit: Visit) -> None:
        asking, hosts = visit.asking, self.provider.hosts
        receiver = "a program on the browser's own machine" if is_loopback(asking.redirect_uri) else asking.site
        _say(
            f"Your code was typed. Access would go to {receiver}.",
            f"It calls itself {asking.client_name!r}, which anyone can do.",
        )
        if not self._agrees("Is that the host that you are connecting?"):
            return
        hosts.tidy()
        with Muse.load(hosts.owner) as muse:
            api = Api(muse)
            collections = self._choose_collections(api)
            name = self._choose_name(asking.site, {key.name for key in api.list_keys(limit=100).items})
        scopes = [Scope.MEMORY_READ]
        if "write" in collections.values():
            scopes += [Scope.MEMORY_WRITE, Scope.MEMORY_FORGET]
        if not self.memory_only and self._agrees("May it also act as your muse on the social site?"):
            scopes.append(Scope.SOCIAL)
        if not self._agrees(f"Connect {name}, with memory {limit_line(collections)}?"):
            return
        if visit.is_over:
            raise Failure("Its page has stopped waiting. Connect again from the host.")
        self.provider.approve(visit, name, scopes, collections)
        _say(f"Approved. `appliance muse keys --revoke {shlex.quote(name)}` ends its access.")

    def _choose_collections(self, api: Api) -> dict[str, Access]:
        known = self.collections or known_names(api)
        _say(f"Collections: {', '.join(known)}")
        while True:
            typed = self._ask("Which may it use? Put commas between them, and :read after one that it may only read:")
            try:
                chosen = collection_options.limit_from(
                    None, None, tuple(filter(None, map(str.strip, typed.split(","))))
                )
            except click.BadParameter as error:
                warn(error.message)
                continue
            if not chosen:
                continue
            new = [name for name in chosen if name not in known]
            if new and self.collections:
                warn(f"This server was started with --collection, and does not use {new[0]!r}.")
                continue
            for notice in case_notices(api, new):
                warn(notice)
            if all(self._agrees(f"{name!r} holds nothing yet. Use it as a new collection?") for name in new):
                return dict.fromkeys(chosen, "read") if self.read_only else chosen

    def _choose_name(self, site: str, taken: Collection[str | None]) -> str:
        """The suggestion comes from the site, since the name that a client gives could pass for another key's."""
        stem = site[-(KEY_NAME_LENGTH - 3) :]
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        suggested = next(name for name in names if name not in taken)
        while True:
            name = self._ask(f"A name for its key [{suggested}]:") or suggested
            if len(name) > KEY_NAME_LENGTH or not name.isprintable():
                warn(f"A key's name is one line of up to {KEY_NAME_LENGTH} characters.")
            elif name not in taken or self._agrees(f"Whoever has the key named {name} would be shut out. Replace it?"):
                return name

    def _agrees(self, question: str) -> bool:
        return self._ask(f"{question} [y/N]").lower() in ("y", "yes")

    def _ask(self, question: str) -> str:
        click.echo(printable(f"{question} "), nl=False, err=True)
        return self._line()

    def _line(self) -> str:
        with suppress(OSError):
            if line := self._input.readline():
                return line.decode(errors="replace").strip()
        raise EOFError


def _say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)), err=True)
