"""`appliance doctor`: the thorough form of the status checks, and a check of each bundled library."""

import asyncio

from msgspec import Struct

from appliance import __version__
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.monitoring import alert_delivery, fixes
from appliance.monitoring.checks import status_of
from appliance.monitoring.findings import Finding
from appliance.monitoring.status import Status
from appliance.ops.libraries import LibraryCheck, check_libraries
from appliance.protocol.errors import BadUsage, Failure
from appliance.recovery.backups.backup import examine
from appliance.server.features import REGISTRY


class Diagnosis(Struct):
    ok: bool
    version: str
    libraries: list[LibraryCheck]
    status: Status | None
    findings: list[Finding]
    alert_sent: bool = False


def diagnose(data: DataDir, *, test_alert: bool = False) -> Diagnosis:
    """Run every check. With no instance it still checks the libraries, which is useful after a download."""
    libraries, status = check_libraries(), None
    found = [
        Finding("library", "problem", f"{one.name} does not work ({one.detail}).", "Download or install it again.")
        for one in libraries
        if not one.ok
    ]
    if not data.database.exists():
        detail = f"{data} holds no MuseSpace, so only the program was checked."
        found.append(Finding("data", "warning", detail, "Point --data at one, or create it with `appliance serve`."))
    else:
        try:
            damage = _examine(data)  # First, since the status goes by the marks that this leaves on damaged backups.
            status = status_of(data, thorough=True)
            status.findings = [one for one in status.findings if one.name not in {its.name for its in damage}]
            status.add_findings(*damage)
            found += status.findings
        except BadUsage as error:
            found.append(Finding("settings", "problem", str(error), f"Correct it in {data.settings} or its variable."))
    alert_sent = False
    if test_alert:
        try:
            asyncio.run(alert_delivery.send_test(settings_file.load(data), data))
            alert_sent = True
            found = [finding for finding in found if finding.name != "alerts_failing"]
        except Failure as failure:
            fix = "Run `appliance config set alert_url URL`, with an address such as https://ntfy.sh/YOUR-TOPIC."
            found.append(Finding("test_alert", "problem", str(failure), fixes.as_typed(fix, data)))
    ok = all(finding.level != "problem" for finding in found)
    return Diagnosis(ok, __version__, libraries, status, found, alert_sent)


def _examine(data: DataDir) -> list[Finding]:
    troubles = examine(data, settings_file.load(data), REGISTRY.snapshot_trims, REGISTRY.unlogged)
    return [Finding(one.name, one.level, one.detail, fixes.as_typed(one.fix, data)) for one in troubles]
