"""A machine to install on: real users and files, in namespaces that keep every change from the real machine."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import NO_SISTER_SITES, ROOT, Appliance, require_program, unavailable

STATE = "/var/lib/musespace"
DATA = f"{STATE}/data"
HOME = "/run/operator"  # Root's, and closed to others.

# Overlays take the changes to the system's folders. An overlay's top folder is open to all, so one over a closed
# folder also lets the service's user reach a checkout inside it.
SET_UP = f"""
set -e
mount -t tmpfs -o mode=755 none /run
for folder in "$@"; do
    layers=$(mktemp -d -p /run)
    mkdir -m 755 $layers/upper $layers/work
    mount -t overlay -o "lowerdir=$folder,upperdir=$layers/upper,workdir=$layers/work" none "$folder"
done
mount -t tmpfs -o mode=755 none /mnt
rm -rf {STATE} /var/cache/musespace /etc/musespace.env /etc/systemd/system/musespace.* /usr/local/bin/appliance*
mkdir -p /run/systemd/system /run/bin
mkdir -m 700 {HOME}
echo ready
exec sleep infinity
"""
SUDO = """#!/bin/sh
[ "$1" = -u ] || exec "$@"
user=$2; shift 2
exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
"""


class Machine(Appliance):
    """`sh` runs commands as root, in root's home. `./appliance` there is the program that is being tested."""

    def __init__(self, folder, program, first_process):
        super().__init__(folder, program=program)
        self._enter = ["nsenter", f"--target={first_process}", "--mount", "--pid", f"--wdns={HOME}"]
        self._root = Path(f"/proc/{first_process}/root")
        self.env = {"PATH": "/run/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": HOME}
        stand_in = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("systemctl.py"))])
        self.write("/run/bin/systemctl", f'#!/bin/sh\nexec {stand_in} "$@"\n', 0o755)
        self.write("/run/bin/sudo", SUDO, 0o755)
        self.write(f"{HOME}/appliance", f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n', 0o755)
        sister_sites = (f"--set {name.removeprefix('APPLIANCE_')}={url}" for name, url in NO_SISTER_SITES.items())
        self.on_loopback = f"--listen 127.0.0.1:{self.port} --set rate_limits=off {' '.join(sister_sites)}"

    def path(self, path):
        return self._root / str(path).removeprefix("/")

    def write(self, path, text, mode=0o600):
        self.path(path).write_text(text)
        self.path(path).chmod(mode)

    def sh(self, script, *, exits=0, input=""):
        command = [*self._enter, "bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True, env=self.env, input=input, timeout=180)
        log = self.path("/run/musespace.log")
        told = done.stdout + done.stderr + (log.read_text() if log.exists() else "")
        assert "Traceback" not in told, told
        assert done.returncode == exits, told
        return done

    def json(self, command):
        return json.loads(self.sh(f"sudo appliance {command} --json").stdout)

    def install(self, flags=""):
        self.sh(f"sudo ./appliance install --yes --hosted-memory {self.on_loopback} {flags}")
        return self

    def changes(self):
        """Every file and folder that has been written to the system's folders, or to /mnt."""
        return set(self.sh("find /run/tmp.*/upper /mnt -mindepth 1 -printf '%P %s %T@\\n'").stdout.splitlines())

    def not_owned_by(self, user, *folders):
        return self.sh(f"find {' '.join(folders)} -ignore_readdir_race ! -user {user}").stdout.split()


@contextmanager
def new_machine(folder, program):
    if os.geteuid() != 0:
        pytest.skip("Only root can make users and mount folders.")
    needed = map(Path, (ROOT, sys.prefix, sys.base_prefix, *program[:1]))
    closed = {one for path in needed for one in (path, *path.parents) if one.is_dir() and not one.stat().st_mode & 1}
    namespaces = [require_program("unshare"), "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*namespaces, "sh", "-c", SET_UP, "-", "/etc", "/var", "/usr/local", *sorted(closed)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as holder:
        try:
            if (said := holder.stdout.readline()) != "ready\n":
                unavailable(f"There are no private mounts here: {said}")
            yield Machine(folder, program, int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text()))
        finally:
            holder.kill()  # Every process in the namespace ends with it.


@pytest.fixture
def machine(tmp_path, program, system_programs):
    with new_machine(tmp_path, program) as made:
        yield made
