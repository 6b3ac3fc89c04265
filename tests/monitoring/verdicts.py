"""An instance whose backups are off its disk, reading its verdict everywhere, and typing the fixes that it prints."""

import re
import shlex

import pytest

from tests.harness import eventually
from tests.operating import Operator
from tests.recovery.change_logs import in_pieces

ANSWERS = {"yes": "Yes.", "partly": "Only partly.", "unsure": "Not certain.", "no": "No."}


@pytest.fixture
def offsite(with_workers, other_disk, monkeypatch):
    """It has one archive and three pieces after it, and looks at its places several times a second."""
    monkeypatch.setattr("appliance.monitoring.survey.FOLDER_SECONDS", 0.2)
    monkeypatch.setattr("appliance.ops.libraries.CHECKS", {})
    site = with_workers(backups=other_disk / "nas/backups", authority=other_disk / "nas/authority")
    site.nas, site.backups = other_disk / "nas", other_disk / "nas/backups"
    site.muse = site.start().join()
    in_pieces(site, site.muse, "one", "two", "three")
    yield site
    site.stop()


def on_the_page(site, survives, said=""):
    """The page's text, once it has come to that answer by itself."""
    operator = Operator(site)

    def shown():
        text = operator.text("health")
        return f"right now? {ANSWERS[survives]}" in text and said in text and text

    return eventually(shown)


def everywhere(site, survives, said=""):
    """The status, once the page and the command give the same answer in the same words."""
    on_the_page(site, survives, said)
    status = site.json("status")
    verdict = status["dead_disk"]
    assert (verdict["survives"], said in verdict["summary"]) == (survives, True), status
    on_the_page(site, survives, f"{verdict['summary']} {verdict['evidence']}")
    assert f"dead disk? {ANSWERS[survives]} {verdict['summary']} Checked" in site.run("status").stdout
    return status


def problems(status):
    return {one["name"]: one for one in status["findings"] if one["level"] == "problem"}


def follow(site, finding, place=None):
    """Type the fix's command in a shell that knows of no instance, and restart the server if it says so."""
    for command in re.findall("`appliance ([^`]+)`", finding["fix"]):
        words = [place if word == "PLACE" else word for word in shlex.split(command)]
        site.run(*words, env={"APPLIANCE_DATA": "elsewhere"})
    if re.search("(^R|, and r)estart the server", finding["fix"]):
        site.stop()
        site.start()
