"""`appliance install`, run as root on a machine of the test's own. Only systemctl is a stand-in."""

import re
import shlex
import socket

import pytest

from tests.harness import FROM_SOURCE, ROOT, eventually, ok, require_program
from tests.ops.machine import DATA, STATE, machine  # noqa: F401
from tests.recovery.buckets import CREDENTIALS
from tests.server.test_https import pebble, trusting  # noqa: F401

UNIT = "/etc/systemd/system/musespace.service"
VARIABLES = "/etc/musespace.env"
pytestmark = pytest.mark.subprocess


def test_the_manuals_three_commands_give_https_and_backups_off_site(machine, pebble, bucket):  # noqa: F811
    block = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operators/operating.md").read_text(), re.DOTALL)[0]
    install, offsite, kit = block.replace("s3://bucket/musespace", bucket.url).splitlines()
    machine.sh(f"install -m 644 {pebble.env['APPLIANCE_ACME_CA_FILE']} /run/pebble.pem")
    acme = pebble.env | {"APPLIANCE_ACME_CA_FILE": "/run/pebble.pem"}
    local = " ".join(f"--set {name.removeprefix('APPLIANCE_')}={value}" for name, value in acme.items())
    answers = "\n".join([bucket.env["AWS_ENDPOINT_URL"], "", *CREDENTIALS.values(), "y", ""])
    said = machine.sh(f"{install.replace('muses.example', 'localhost')} {local} {machine.on_loopback}", input=answers)
    assert CREDENTIALS["AWS_SECRET_ACCESS_KEY"] not in said.stdout + said.stderr
    with trusting(cadata=pebble.root) as http:
        ok(http.get(f"https://localhost:{machine.port}/readyz"))

    saved = machine.path(VARIABLES).read_text()
    machine.write(VARIABLES, f"{saved}AWS_REGION=edited-since-the-start\n", 0o640)
    assert "systemctl restart musespace" in machine.sh(offsite, exits=2).stderr
    assert bucket.requests == []
    machine.write(VARIABLES, saved, 0o640)

    assert "Passed" in machine.sh(f"{offsite}; {kit}").stdout
    assert f"{bucket.url}/authority" in machine.sh("cat recovery.key").stdout
    assert machine.json("doctor")["status"]["journal"]["available"]
    assert machine.json("admin")["url"].startswith(f"https://localhost:{machine.port}/admin")
    assert machine.not_owned_by("musespace", STATE, "/var/cache/musespace") == []
    assert machine.sh(f"stat -c '%a %U %G' {VARIABLES} {STATE}").stdout.splitlines() == [
        "640 root musespace",
        "700 musespace musespace",
    ]
    analyze = require_program("systemd-analyze")
    assert "musespace" not in machine.sh(f"{analyze} verify {UNIT}").stderr
    machine.sh(f"{analyze} security --offline=true --threshold=25 {UNIT}")


def test_a_refused_or_unconfirmed_install_changes_nothing(machine):  # noqa: F811
    before = machine.changes()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, exits, reason in [
            ("--dry-run", 0, "Create the system user musespace"),
            ("", 2, "Not confirmed"),
            ("--yes --origin https://muses.example/muses", 2, "origin"),
            ("--yes --backups ~/backups", 2, "cannot enter /run/operator"),
            ("--yes --tls-certificate appliance", 2, "cannot read /run/operator/appliance"),
            (f"--yes --set metrics_listen=127.0.0.1:{taken.getsockname()[1]}", 1, "Cannot listen"),
        ]:
            done = machine.sh(f"./appliance install {machine.on_loopback} {flags}", exits=exits)
            assert reason in done.stdout + done.stderr
    done = machine.sh(f"./appliance install {machine.on_loopback} --yes --s3", input="no address\n\nid\nkey\n", exits=2)
    assert "AWS_ENDPOINT_URL must be" in done.stderr
    assert "systemd is not running" in machine.sh("rmdir /run/systemd/system; ./appliance install", exits=2).stderr
    assert machine.changes() == before


def test_a_service_made_by_hand_is_found_and_adopted_with_its_data_and_credentials(machine, program):  # noqa: F811
    variables = "AWS_ACCESS_KEY_ID=kept\nAWS_SECRET_ACCESS_KEY='kept too'\nAPPLIANCE_BACKUP_DAYS=9"
    machine.write(VARIABLES, variables, 0o644)
    command = shlex.join(program) if program == FROM_SOURCE else "/usr/local/bin/appliance"
    machine.sh(f"""
        useradd --system --home-dir {STATE} muses
        install -d -o muses -g muses -m 700 {STATE}
        [ {len(program)} != 1 ] || cp {program[0]} /usr/local/bin/appliance
        cd /
        sudo -u muses {command} systemd-unit --data {DATA} --user muses | sed '/^Type=/a Nice=5' > {UNIT}
    """)
    assert machine.sh("./appliance config show | grep ^backup_days").stdout.startswith("backup_days = 9")
    assert "- Nice=5" in machine.sh(f"./appliance install --yes --s3 --hosted-memory {machine.on_loopback}").stdout
    assert "Nice=5" in machine.path(f"{UNIT}.previous").read_text()
    muse = machine.join()
    kept = muse.remember()

    assert "would override" in machine.sh("appliance install --set backup_days=3", exits=2).stderr
    plan = machine.sh("appliance install --yes --registration closed").stdout
    assert re.findall(r"^  (\w+)", plan, re.MULTILINE) == ["Save", "Restart"]
    assert ok(muse.read(kept)) == kept
    assert machine.json("config show")["registration"] == "closed"
    assert machine.path(VARIABLES).read_text() == variables
    assert machine.sh(f"stat -c '%a %G' {VARIABLES}").stdout == "640 muses\n"
    assert machine.not_owned_by("muses", STATE) == []


def test_a_server_whose_authority_is_lost_is_not_restarted_until_it_has_rebuilt_it(machine):  # noqa: F811
    muse = machine.install("--authority /mnt/nas/authority").join()
    kept = muse.remember()
    machine.sh("rm -r /mnt/nas/authority")
    eventually(lambda: machine.http.get("/healthz").json()["status"] == "authority_unavailable")

    assert "authority rebuild" in machine.sh("appliance install --yes --registration closed", exits=4).stderr
    assert machine.json("config show")["registration"] != "closed"
    machine.sh("appliance authority rebuild /mnt/new --yes; appliance install --yes --registration closed")
    assert ok(muse.read(kept)) == kept


def test_a_script_that_names_its_data_or_has_its_own_is_left_alone(machine):  # noqa: F811
    machine.sh("./appliance install --yes --no-start")
    machine.write(VARIABLES, "APPLIANCE_BACKUP_DAYS=9\n", 0o640)

    def seen(before):
        shown = machine.sh(f"{before} appliance config show").stdout
        return re.findall(r"^(?:backup_days|backups) = (\S+)", shown, re.MULTILINE)

    assert seen("mkdir -p musespace/.git;") == [f'"{DATA}/backups"', "9"]
    assert seen("APPLIANCE_DATA=/mnt/own") == ['"/mnt/own/backups"', "28"]
    assert seen("touch musespace/appliance.toml;") == ['"/run/operator/musespace/backups"', "28"]
    assert "with sudo" in machine.sh("cd /mnt; sudo -u nobody appliance backups", exits=2).stderr
