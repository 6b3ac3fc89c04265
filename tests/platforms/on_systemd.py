"""The manual's commands, typed on machines that boot real systemd. packaging/test-systemd runs these."""

import filecmp
import os
import re
import shutil
from pathlib import Path

import pytest

from appliance.embeddings import download
from tests.connectors.stand_in import stand_in
from tests.harness import NO_SISTER_SITES, ROOT, eventually
from tests.platforms.booted import PLUGGED_IN, SECONDS, Booted, new_disk
from tests.platforms.computer import TRUSTED, Juniper, debian_root, run  # noqa: F401
from tests.recovery.buckets import CREDENTIALS
from tests.server.test_https import running_pebble
from tests.typing_along import blocks

LOOPBACK = "http://127.0.0.1:8080"
YES = "y\n"
PASSED = "Passed: the backup restores whole"


def printed(page, heading):
    """The blocks of commands in one section of the operators' manual."""
    text = (ROOT / "docs/operators" / page).read_text()
    return [commands for commands, _ in blocks(text.split(f"\n## {heading}\n")[1].split("\n## ")[0])]


@pytest.fixture(scope="module")
def outside_world(tmp_path_factory, model_folder):
    """Stands in for Let's Encrypt and Hugging Face. Gives the certificates and the variables that lead to them."""
    folder = tmp_path_factory.mktemp("outside")
    (folder / "hosts").write_text("127.0.0.1 localhost muses.example\n")
    run("mount", "--bind", folder / "hosts", "/etc/hosts")  # Only this run's processes see it.
    with running_pebble(folder, 80) as pebble, stand_in() as hub:
        for name in download.SHA256:
            hub.replies[f"/{download.NAME}/resolve/{download.REVISION}/{name}"] = (model_folder / name).read_bytes()
        certificates = pebble.root + Path(pebble.env["APPLIANCE_ACME_CA_FILE"]).read_text()
        acme = {"APPLIANCE_ACME_DIRECTORY": pebble.env["APPLIANCE_ACME_DIRECTORY"], "APPLIANCE_ACME_CA_FILE": TRUSTED}
        yield certificates, acme | NO_SISTER_SITES | {"HF_ENDPOINT": hub.url}


@pytest.fixture
def new_machine(debian_root, tmp_path, program, outside_world):  # noqa: F811
    """Boots a machine whose user has just saved the executable as `appliance`."""
    made, (certificates, variables) = [], outside_world

    def make(disk=None):
        made.append(machine := Booted(debian_root, tmp_path / f"machine{len(made)}", disk))
        machine.path(TRUSTED).write_text(certificates)
        machine.path("/etc/musespace.env").write_text("".join(f"{name}={to}\n" for name, to in variables.items()))
        machine.put(program[0], "appliance")
        return machine.boot()

    yield make
    for machine in made:
        if machine.nspawn.poll() is None:
            machine.log()  # pytest shows it if the test has failed.
        machine.cut_the_power()
        shutil.rmtree(machine.root)


@pytest.fixture
def usb(tmp_path, system_programs):
    yield (disk := new_disk(tmp_path / "usb"))
    run("umount", disk)


def go_off_site_to_usb(machine):
    (options,) = set(re.findall(r"/mnt/muses +nfs +(\S+)", (ROOT / "docs/operators/storage.md").read_text()))
    machine.sh("sudo tee -a /etc/fstab", f"{PLUGGED_IN} /mnt/muses none bind,{options}\n")
    machine.sh(printed("storage.md", "A NAS or a USB disk")[0])
    machine.sh("sudo appliance recovery-kit > recovery.key")


def restore_as_the_runbook_says(machine):
    """The recovery kit names the two places."""
    backups, authority = re.search(r"restore (\S+) .*--authority (\S+)", machine.sh("cat recovery.key")).groups()
    _set_aside, restore = printed("runbook.md", "Dead disk")
    machine.sh(restore.replace("BACKUPS", backups).replace("AUTHORITY", authority), YES)


def wait_until_shipped(machine):
    """A dead disk may cost the last seconds."""
    eventually(lambda: machine.json("sudo appliance status")["unsaved_seconds"] == 0, SECONDS)


def assert_sound(machine, muse):
    machine.wait_until_ready()
    muse.assert_has_all_but_the_secret()
    assert PASSED in machine.sh("sudo appliance restore-drill")
    assert machine.json("sudo appliance doctor")["status"]["dead_disk"]["survives"] == "yes"
    assert machine.sh("sudo find /var/lib/musespace /var/cache/musespace ! -user musespace") == ""


def test_the_sandbox_is_in_force_and_the_server_does_all_its_work_inside_it(new_machine):
    machine = new_machine()
    every_few_seconds = "--set backup_hours=0.003 --set drill_days=0.0002"
    machine.sh(f"sudo ./appliance install --hosted-memory --embeddings local {every_few_seconds}", YES)

    server = machine.service("MainPID")
    status, of_systemd = (
        dict(re.findall(r"(\w+):\s+(\S+)", machine.sh(f"cat /proc/{process}/status"))) for process in (server, 1)
    )
    assert status["Uid"] == machine.sh("id -u musespace").strip() != "0"
    assert (status["NoNewPrivs"], status["Umask"]) == ("1", "0077")
    assert int(status["CapBnd"], 16) == int(status["CapEff"], 16) == 1 << 10  # Binding low ports, and nothing else.
    assert int(status["Seccomp_filters"]) > int(of_systemd["Seccomp_filters"])
    assert re.search(r"core file size +0 +0 ", machine.sh(f"cat /proc/{server}/limits"))

    # The service's user can do each of these, until it does them with the server's view of the files.
    machine.sh("sudo mkdir -m 777 /opt/open /mnt/open; chmod 755 .; touch diary /tmp/note")
    tries = ["touch /opt/open/file", "cat /home/pat/diary", "cat /tmp/note", "ls /proc/1/", "ls /dev/console"]
    outside, inside = "sudo -u musespace", f"sudo nsenter --mount --target {server} runuser -u musespace --"
    assert [one for one in tries if machine.run(f"{outside} {one}").returncode] == []
    assert [one for one in tries if not machine.run(f"{inside} {one}").returncode] == []
    machine.sh(f"{inside} touch /mnt/open/file")

    # These download, start other processes or load native code, so the sandbox could break each of them alone.
    muse = Juniper(machine, LOOPBACK)
    muse.upload_pictures()
    muse.forget_the_secret()
    muse.assert_recalls_by_meaning()
    for job in ("backup", "drill"):
        succeeded = f"scheduled {job} succeeded"
        before = machine.log().count(succeeded)
        eventually(lambda: machine.log().count(succeeded) > before, SECONDS)  # noqa: B023
    assert machine.complaints() == []

    machine.sh("sudo systemctl kill --signal KILL musespace")
    machine.wait_until_ready()
    assert machine.service("NRestarts") == "1"
    muse.assert_has_all_but_the_secret()


def test_three_commands_give_https_and_a_bucket_that_outlast_a_reboot_and_a_dead_machine(new_machine, bucket):
    machine = new_machine()
    credentials = "\n".join([bucket.env["AWS_ENDPOINT_URL"], "", *CREDENTIALS.values(), YES])
    machine.sh(printed("operating.md", "Install")[0].replace("s3://bucket/musespace", bucket.url), credentials)
    assert machine.sh("stat -c '%a %U' recovery.key") == "600 pat\n"
    muse = Juniper(machine, "https://muses.example")
    muse.upload_pictures()
    machine.sh("sudo appliance backup")  # It holds the secret.
    muse.forget_the_secret()

    machine.reboot()
    machine.wait_until_ready()
    muse.assert_has_all_but_the_secret()
    assert machine.log().count("Got a certificate") == 1
    assert machine.complaints() == []

    muse.remember("Ada has moved to Leeds")
    wait_until_shipped(machine)
    machine.cut_the_power()
    muse.computer = second = new_machine()
    second.take_home_of(machine)
    second.sh("sudo ./appliance install --no-start --s3", credentials)
    restore_as_the_runbook_says(second)
    assert_sound(second, muse)
    assert second.complaints() == []


def test_a_usb_disk_may_come_late_and_gives_everything_back_after_a_dead_disk(new_machine, usb):
    machine = new_machine(usb)
    machine.sh("sudo ./appliance install --hosted-memory", YES)
    muse = Juniper(machine, LOOPBACK)
    go_off_site_to_usb(machine)  # The disk is mounted while the server runs, and its archives hold the secret.
    muse.forget_the_secret()

    machine.sh("sudo sed -i s/bind,/bind,noauto,/ /etc/fstab")
    machine.reboot()
    eventually(lambda: "503" in machine.sh(f"curl -s -o got -w '%{{http_code}}' {LOOPBACK}/u/juniper || true"), SECONDS)
    assert machine.sh("ls -A /mnt/muses") == ""
    machine.sh("sudo sed -i s/noauto,// /etc/fstab; sudo mount /mnt/muses")
    machine.wait_until_ready()
    assert machine.service("NRestarts") == "0"

    muse.remember("Ada has moved to Leeds")
    machine.cut_the_power()
    machine.boot().wait_until_ready()
    muse.assert_has_all_but_the_secret()

    muse.remember("Ada has a new bicycle")
    wait_until_shipped(machine)
    machine.sh("sudo find /var/lib/musespace/data -type f -delete; sudo systemctl kill --signal KILL musespace")
    machine.sh(printed("runbook.md", "Dead disk")[0])
    restore_as_the_runbook_says(machine)
    assert_sound(machine, muse)


@pytest.fixture
def upgraded(new_machine, usb, program):
    """A machine and its muse, which the last release set up and this one has just taken over."""
    machine, previous = new_machine(usb), os.environ["PREVIOUS"]
    assert not filecmp.cmp(previous, program[0])
    machine.put(previous, "appliance")
    machine.put(previous, "old-client")
    machine.sh("sudo ./appliance install --hosted-memory --embeddings local", YES)
    muse = Juniper(machine, LOOPBACK, "./old-client")
    muse.upload_pictures()
    muse.json("spare-key", "--out", "spare.key")
    machine.sh("mkdir notes; echo 'The roses need pruning' > notes/garden.md")
    muse.json("remember", "--from", "notes")
    muse.kept[muse.json("recall", "roses")["items"][0]["id"]] = "The roses need pruning"
    go_off_site_to_usb(machine)
    muse.forget_the_secret()

    machine.put(program[0], "appliance")
    assert PASSED in machine.sh("sudo ./appliance restore-drill")  # The rehearsal.
    muse.assert_has_all_but_the_secret()
    machine.sh("sudo ./appliance install", YES)
    assert filecmp.cmp(machine.path("/usr/local/bin/appliance"), program[0])
    assert filecmp.cmp(machine.path("/usr/local/bin/appliance.previous"), previous)
    assert "The way back is the archive" in machine.log()
    machine.wait_until_ready()
    muse.assert_has_all_but_the_secret()
    return machine, muse


def test_the_last_release_upgrades_in_place_and_its_backups_outlast_a_dead_disk(upgraded):
    machine, muse = upgraded
    # The changelog's steps for a muse that has a spare key and imports notes.
    muse.program = "appliance"
    muse.json("spare-key", "--out", "spare.key")
    muse.json("remember", "--from", "notes")
    muse.assert_recalls_by_meaning()
    muse.remember("Ada has moved to Leeds")
    machine.reboot()
    assert_sound(machine, muse)
    assert machine.complaints() == []

    machine.sh(printed("runbook.md", "Dead disk")[0])
    restore_as_the_runbook_says(machine)
    assert_sound(machine, muse)


def test_a_bad_upgrade_goes_back_to_the_last_release_and_keeps_the_deletions_since(upgraded):
    machine, muse = upgraded
    muse.json("remember", "This is written after the upgrade, and so is lost")
    muse.json("forget", muse.kept.popitem()[0], "--yes")

    assert b"which is newer" in machine.run("sudo appliance.previous install", YES).stderr
    moment, archive = re.search(r"time=(\S+) .*The way back is the archive (\S+\.age)", machine.log()).groups()
    (go_back,) = printed("runbook.md", "Bad upgrade")
    machine.sh(printed("runbook.md", "Dead disk")[0])
    machine.sh(
        go_back.replace("ARCHIVE", archive)
        .replace("2026-03-04T09:30:00Z", moment)
        .replace("AUTHORITY", "/mnt/muses/musespace/authority"),
        YES,
    )
    assert filecmp.cmp(machine.path("/usr/local/bin/appliance"), os.environ["PREVIOUS"])
    machine.wait_until_ready()
    muse.assert_has_all_but_the_secret()
    assert PASSED in machine.sh("sudo appliance restore-drill")
