"""A machine that boots real systemd, in a container on a copy of the Debian root.

It shares the network of the test, which has nothing but loopback, so only one can run at a time.
"""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.harness import eventually
from tests.platforms.computer import ENVIRONMENT, HOME, UID, USER, Computer, run

SECONDS = 180
REBOOTED = 133  # What systemd-nspawn exits with, under --keep-unit.
# The container has no devices. A disk is mounted at this path from outside, and its fstab binds it from there.
PLUGGED_IN = "/srv/usb"


def new_disk(folder):
    """An ext4 file system on a loop device, which goes when its last mount does."""
    image = folder.with_suffix(".image")
    folder.mkdir()
    run("mkfs.ext4", "-q", image, "512M")
    run("mount", "-o", "loop", image, folder)
    return folder


class Booted(Computer):
    """Its user may use sudo. `disk` is the USB disk that is plugged in at the next boot, if any."""

    def __init__(self, debian_root, root, disk=None):
        self.root, self.disk, self.nspawn = root, disk, None
        self.console = root.with_suffix(".console")
        run("cp", "--archive", "--reflink=auto", debian_root, root)
        run("chroot", root, "useradd", "--create-home", "--uid", str(UID), USER)
        self.path(f"/etc/sudoers.d/{USER}").write_text(f"{USER} ALL=(ALL) NOPASSWD: ALL\n")
        self.path("/etc/machine-id").write_text("")
        self.path("/etc/hostname").write_text(f"{root.name}\n")
        self.path("/etc/hosts").write_text(f"127.0.0.1 localhost {root.name} muses.example\n")

    def boot(self):
        options = ["--boot", "--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off"]
        options += ["--console=read-only", *([f"--bind={self.disk}:{PLUGGED_IN}"] if self.disk else [])]
        # systemd-nspawn keeps files in /run, so it gets an empty one.
        with_own_run = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /run; exec "$@"', "-"]
        with self.console.open("wb") as console:
            self.nspawn = subprocess.Popen(
                [*with_own_run, "systemd-nspawn", "--directory", self.root, *options],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        self.systemd = eventually(self._booted_systemd, SECONDS)
        self.run("systemctl is-system-running --wait")
        return self

    def _booted_systemd(self):
        assert self.nspawn.poll() is None, self.console.read_text()
        for child in Path(f"/proc/{self.nspawn.pid}/task/{self.nspawn.pid}/children").read_text().split():
            with suppress(OSError):
                if Path(f"/proc/{child}/root/run/dbus/system_bus_socket").exists():
                    return int(child)
        return None

    def entering(self):
        as_user = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--init-groups"]
        return ["nsenter", "--all", f"--target={self.systemd}", *as_user, "env", "-i", *ENVIRONMENT]

    def reboot(self):
        self.run("sudo systemctl reboot")  # The shutdown may end this very command.
        assert self.nspawn.wait(SECONDS) == REBOOTED, self.console.read_text()
        self.boot()

    def cut_the_power(self):
        """Every process ends at once. Unlike a real power cut, it loses nothing that was written and not flushed."""
        if self.nspawn and self.nspawn.poll() is None:
            os.kill(self.systemd, signal.SIGKILL)
            self.nspawn.wait(SECONDS)

    def take_home_of(self, other):
        """It has the download, the recovery kit and the muse's identity, which people keep away from the server."""
        run("cp", "--archive", "--no-target-directory", other.path(HOME), self.path(HOME))

    def service(self, name):
        return self.sh(f"systemctl show musespace --value --property {name}").strip()

    def wait_until_ready(self):
        eventually(lambda: self.run("sudo appliance ready").returncode == 0, SECONDS)

    def log(self):
        return self.sh("sudo journalctl --unit musespace --output cat")

    def complaints(self):
        """The lines of the service's log, through every boot, in which the server or systemd reports a fault."""
        lines = re.findall(r"^.*(?:Traceback|level=error|Failed|not permitted|Read-only).*", self.log(), re.MULTILINE)
        return [line for line in lines if "has moved to" not in line]  # Logged for a second, while `offsite` runs.
