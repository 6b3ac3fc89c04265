"""Setting hosts up, and undoing that. Each says what it would do, before it changes anything."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from appliance.client import identity as identity_file
from appliance.client import spare_keys
from appliance.client.api import Api
from appliance.client.key_files import load_owner
from appliance.client.notebook import Notebook
from appliance.client.own_instance import OwnInstance
from appliance.client.transport import Transport, server_origin
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.hosts.entries import HostSettings, Traces, mcp_command
from appliance.hosts.known import Host, known_hosts
from appliance.hosts.settings_files import UnusableFile
from appliance.ops.setup import keys, own_server
from appliance.protocol.errors import BadUsage, Failure

Say = Callable[[str], None]


class Installed(Struct):
    server: str | None  # None for the user's own instance.
    capture: bool
    traces: Traces


class _HostChanges:
    """A host whose files cannot be used is left out, and the others go ahead."""

    def __init__(self, identity: Path) -> None:
        self.identity = identity
        self.notebook = Notebook(identity.with_suffix(".setup.json"), Installed)
        self.installed = self.notebook.read()
        self.hosts: list[Host] = []
        self.faults: list[str] = []

    def settings_of(self, host: Host) -> HostSettings:
        """Read afresh each time, since a running host writes to its files too."""
        traces = self.installed[host.name].traces if host.name in self.installed else Traces()
        return HostSettings(host, keys.file_of(self.identity, host.name), traces)

    def changes(self, change: Callable[[Host, HostSettings], list[str]]) -> list[str]:
        lines = []
        for host in list(self.hosts):
            try:
                some = change(host, self.settings_of(host)) or ["Its settings are in place"]
                lines += [f"{host.title}:", *(f"  {line}" for line in some)]
            except UnusableFile as error:
                self.faults.append(str(error))
                self.hosts.remove(host)
        if self.faults and not self.hosts:
            raise BadUsage(" ".join(self.faults))
        return lines


class Setup(_HostChanges):
    def __init__(self, identity: Path, names: Sequence[str], server: str | None, kit: Path | None) -> None:
        super().__init__(identity)
        self._owner = identity_file.load(identity) if identity.exists() else None
        if self._owner and any(not member.master_key_id for member in self._owner.memberships.values()):
            raise BadUsage(f"{identity} is an agent's key, which cannot give out keys; name the owner's --identity.")
        known = known_hosts()
        found = [name for name, host in known.items() if host.is_installed or name in self.installed]
        self.hosts = [known[name] for name in dict.fromkeys(names or found)]
        self.capture: dict[str, bool] = {}

        # A later run keeps the server of the earlier, so that it never starts a second memory unasked.
        server = server or next((one.server for one in self.installed.values()), None)
        own = self._owner and self._owner.own_instance
        self._server = server_origin(server) if server else None
        if own and self._server == own.url:
            self._server = None
        self.data: DataDir | None = None
        self.own: OwnInstance | None = None
        if not self._server:
            self.data, self.own = own_server.find(self._owner)
        self.url = self.own.url if self.own else str(self._server)
        self._is_member = bool(self._owner and self.url in self._owner.memberships)
        self._kit = load_owner(kit) if kit else None
        self._require_the_owner()

    def _require_the_owner(self) -> None:
        """If the instance has outlived the identity file, joining it again would give an empty memory."""
        if self._kit and not (self.data and self.data.database.exists()):
            raise BadUsage("--kit is for your own instance, once it is restored; run the kit's restore command first.")
        if self._kit and not (self._kit.spare_key or self._is_member):
            raise BadUsage("That kit has no spare key; run its `appliance muse recover` with the one that you keep.")
        if self.data and self.data.database.exists() and not (self._kit or self._is_member):
            is_closed = settings_file.from_file(self.data).get("registration") == "closed"
            if is_closed or self.data.owner.exists():
                kit = self.data.owner if self.data.owner.exists() else "RECOVERY_KIT"
                raise BadUsage(
                    f"The instance in {self.data} has a muse, whose key is not in {self.identity}. Name its"
                    f" --identity, or if that file is lost, add --kit {kit}"
                )

    @property
    def undecided(self) -> list[Host]:
        """The hosts that can capture, and whose owner has not said whether they should on this server."""
        decided = {name for name, one in self.installed.items() if one.server == self._server}
        return [host for host in self.hosts if host.capture_events and host.name not in decided]

    def choose_capture(self, given: bool | None, for_undecided: bool) -> None:
        for host in self.hosts:
            earlier = None if host in self.undecided else self.installed.get(host.name)
            self.capture[host.name] = given if given is not None else earlier.capture if earlier else for_undecided

    def plan(self, handle: str) -> list[str]:
        lines = []
        if self.data:
            verb = "Use" if self.data.database.exists() else "Download a 23 MB model, and make"
            lines.append(f"{verb} your own instance in {self.data}, at {self.url}")
        if self._kit and not self._is_member:
            lines.append(f"Become @{self._kit.handle} again with the spare key, which revokes its other keys")
        elif not self._is_member:
            lines.append(f"Join {self.url} as @{handle}, with the key in {self.identity}")
        if self._owner and self._owner.server not in (None, self.url):
            lines.append(
                f"Leave `appliance muse` with its memory at {self._owner.server}, which the hosts will not see. For"
                " that memory, run this with --server; for the hosts' memory, `appliance muse use` switches"
            )
        return lines + self.changes(self._install)

    def _install(self, host: Host, settings: HostSettings) -> list[str]:
        settings.install(capture=self.capture[host.name])
        key_file = keys.file_of(self.identity, host.name)
        if not key_file.exists():
            return [f"Give it a key of its own, in {key_file}", *settings.changes]
        counts = ["Let its key count what waits for your muse"] if keys.lacks_counts(key_file, self.url) else []
        return [*counts, *settings.changes]

    def run(self, handle: str, invite: str | None, say: Say, warn: Say) -> None:
        from appliance.ops.setup.trial import try_entry  # The MCP SDK is slow to load.

        if self.data and self.own:
            own_server.start(self.data, self.own, warn)
        self._join(handle, invite, warn)
        for host in self.hosts:
            keys.give(self.identity, self.url, host.name)
            settings = self.settings_of(host)
            self._install(host, settings)
            self.installed[host.name] = Installed(self._server, self.capture[host.name], settings.traces)
            self.notebook.update({host.name: self.installed[host.name]})  # First, so that an undo always knows.
            settings.save()
            if not self.capture[host.name]:
                _remove_state(self.identity, host, ".captures")
        for host in self.hosts:
            try_entry(self.settings_of(host).installed_mcp_command(), keys.file_of(self.identity, host.name))
            say(f"{host.title} wrote a test memory and recalled it. {host.next_step}".strip())
        if not self.hosts and identity_file.load(self.identity).server == self.url:
            try_entry(mcp_command(self.identity), self.identity)
            say("A test memory was written and recalled through MCP.")

    def _join(self, handle: str, invite: str | None, warn: Say) -> None:
        with Transport(self.url) as server:
            if not Api(server).read_memory_policy().hosted:
                raise Failure(f"{self.url} does not host memory; its operator can turn that on with --hosted-memory.")
        if self._kit and self._kit.spare_key and not self._is_member:
            spare_keys.recover(self.identity, self.url, self._kit.handle, self._kit.spare_key)
        keys.join(self.identity, self.url, handle, invite)
        if self.own:
            with identity_file.editing(self.identity) as owner:
                owner.own_instance = self.own
            if moment := spare_keys.keep_for_kit(self.identity, self.url, self._kit):
                warn(f"The spare key in the recovery kit works from {moment}. Until then, keep {self.identity} safe.")


class Undo(_HostChanges):
    def __init__(self, identity: Path, names: Sequence[str]) -> None:
        super().__init__(identity)
        known = known_hosts()
        had = [name for name in known if name in self.installed or keys.file_of(identity, name).exists()]
        self.hosts = [known[name] for name in dict.fromkeys(names or had)]

    def plan(self) -> list[str]:
        return self.changes(self._uninstall)

    def _uninstall(self, host: Host, settings: HostSettings) -> list[str]:
        settings.uninstall()
        has_key = keys.file_of(self.identity, host.name).exists()
        return [*settings.changes, *(["Revoke its key"] if has_key else [])] or ["Nothing was set up"]

    def run(self) -> None:
        for host in self.hosts:
            settings = self.settings_of(host)
            settings.uninstall()
            settings.save()
            if host.name in self.installed:
                with self.notebook.editing() as installed:
                    installed.pop(host.name, None)
            _remove_state(self.identity, host, ".captures", ".conversations", ".recalled", ".witness.json")
            try:
                keys.revoke(self.identity, host.name)
            except Failure as failure:
                self.faults.append(f"The key of {host.title} was not revoked; run this again. {failure}")
        own = identity_file.load(self.identity).own_instance if self.identity.exists() else None
        if own and own.exists and not self.notebook.read():
            own.stop()


def _remove_state(identity: Path, host: Host, *suffixes: str) -> None:
    for path in map(keys.file_of(identity, host.name).with_suffix, suffixes):
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
