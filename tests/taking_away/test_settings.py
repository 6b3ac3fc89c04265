"""The settings that narrow access, however they were changed."""

import shutil

import pytest

from tests.harness import eventually, ok


def access(site):
    found = ok(site.http.get("/.well-known/agent.json"))
    return found["registration"], found["hosted_memory"]


def edit_file(site, registration):
    path = site.data / "appliance.toml"
    kept = [line for line in path.read_text().splitlines() if not line.startswith("registration")]
    path.write_text("\n".join([*kept, f'registration = "{registration}"', ""]))


def by_a_command_while_stopped(site):
    site.stop()
    site.run("config", "set", "registration", "closed", "--data", site.data)


def by_a_flag(site):
    site.restart("--registration", "closed")


def by_editing_the_file_while_stopped(site):
    site.stop()
    edit_file(site, "closed")
    site.start()


def by_editing_the_file_while_running(site):
    edit_file(site, "closed")
    eventually(lambda: access(site)[0] == "closed")
    eventually(lambda: site.burn_log()[-1]["kind"] == "setting")


@pytest.mark.parametrize(
    "close",
    [by_a_command_while_stopped, by_a_flag, by_editing_the_file_while_stopped, by_editing_the_file_while_running],
)
def test_closed_registration_survives_a_restore_and_can_be_opened_again(own, restored, close):
    archive = own.backup()
    close(own)
    new = restored(own, archive)
    assert access(new) == ("closed", True)
    assert new.json("config", "show")["registration"] == "closed"
    edit_file(new, "open")
    eventually(lambda: access(new) == ("open", True))


def test_a_flag_ends_with_its_run_but_a_restore_does_not_end_it(own, restored):
    own.restart("--registration", "invite")
    during = own.backup()
    assert access(own.restart()) == ("open", True)
    own.restart("--registration", "closed")
    assert access(restored(own, during)) == ("closed", True)


def test_memory_that_is_no_longer_hosted_stays_so_with_old_files(own):
    own.stop()
    own.flags = []
    old = shutil.copytree(own.data, own.folder / "old")
    own.run("config", "set", "hosted_memory", "off", "--data", own.data)
    shutil.rmtree(own.data)
    old.rename(own.data)
    assert access(own.start()) == ("open", False)
    assert own.json("restore-drill", own.backup())["ok"]
