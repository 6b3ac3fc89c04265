"""A hardened systemd unit for one data directory."""

import re
from collections.abc import Sequence
from pathlib import Path

from appliance.config.datadir import DataDir
from appliance.config.installed import STATE
from appliance.config.settings import Settings
from appliance.protocol.errors import BadUsage

_HOMES = ("/home", "/root", "/run/user")

# Where disks and shares are mounted. An installed server can follow a move there without a restart.
_MOUNTS = (Path("/mnt"), Path("/media"))

_PRINTED = """\
# Save as /etc/systemd/system/musespace.service, then: systemctl enable --now musespace
# Print it again after moving the executable, the authority or the backups to another folder."""
_INSTALLED = "# `appliance install` writes this file. Keep changes of your own in: systemctl edit musespace"

_UNIT = """\
{heading}
[Unit]
Description=MuseSpace
Wants=network-online.target
After=network-online.target
RequiresMountsFor={data}

[Service]
Type=exec
User={user}
ExecStart={command}
# For AWS_* and APPLIANCE_* variables.
EnvironmentFile=-/etc/%N.env
Restart=on-failure
RestartSec=5
# 2 is a wrong setting, which no restart mends.
RestartPreventExitStatus=2
KillMode=mixed
TimeoutStopSec=60

# The executable unpacks itself here, once for each version. /tmp may be noexec or read-only, and cleaners empty it.
CacheDirectory=%N
CacheDirectoryMode=0700
Environment=XDG_CACHE_HOME=%C/%N TMPDIR=%C/%N

{state}ReadWritePaths={writable}
ProtectSystem=strict
ProtectHome={home}
PrivateTmp={private_tmp}
UMask=0077
# A core dump would hold keys and decrypted memory.
LimitCORE=0
AmbientCapabilities=CAP_NET_BIND_SERVICE
CapabilityBoundingSet=CAP_NET_BIND_SERVICE
NoNewPrivileges=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target"""


def is_made_by_systemd(data: DataDir) -> bool:
    return data.path.parent == STATE


def unit(program: Sequence[str], data: DataDir, settings: Settings, user: str, *, installed: bool = False) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", user):
        raise BadUsage(f"{user!r} cannot be a service's user; name another with --user.")
    places = [Path(place) for place in (settings.authority, settings.backups) if not place.startswith("s3://")]
    always = [data.path, *(_MOUNTS if installed else ())]
    writable = [*always, *(place for place in places if not any(map(place.is_relative_to, always)))]
    needed = [*writable, *map(Path, filter(None, (program[0], settings.tls_certificate, settings.tls_key)))]

    def needs(*folders: str) -> bool:
        return any(
            path.resolve().is_relative_to(folder) or path.is_relative_to(folder)
            for path in needed
            for folder in folders
        )

    arguments = (_quoted(word).replace("$", "$$") for word in (*program[1:], "serve", "--data", str(data)))
    return _UNIT.format(
        heading=_INSTALLED if installed else _PRINTED,
        data=_quoted(str(data)),
        user=user,
        command=" ".join((_quoted(program[0]), *arguments)),
        state=f"StateDirectory={STATE.name}\nStateDirectoryMode=0700\n" if is_made_by_systemd(data) else "",
        # With "-", a missing authority closes memory instead of stopping the whole site.
        writable=" ".join(_quoted(f"-{path}") for path in writable),
        home="read-only" if needs(*_HOMES) else "yes",
        private_tmp="no" if needs("/tmp", "/var/tmp") else "yes",
    )


def _quoted(text: str) -> str:
    if not text.isprintable() or re.search(r"[\\\"']", text):
        raise BadUsage(f"systemd cannot be given {text!r}; choose a path with no quotes, backslashes or control codes.")
    text = text.replace("%", "%%")
    return f'"{text}"' if " " in text else text
