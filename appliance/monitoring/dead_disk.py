"""Answers "would this instance survive a dead disk right now, and what would it lose?" from its status.

The page, `status`, the drill and the alerts all print this one answer. Its sentences name no place and quote no error,
so that an alert may carry them.
"""

from collections.abc import Iterator
from datetime import datetime
from math import ceil

from appliance.monitoring.status import DeadDisk, Status, Survives
from appliance.monitoring.survey import AuthorityLook, BackupsLook
from appliance.protocol.encoding import now_ms, rfc3339, to_ms

_EVERYTHING = ["Everything: every muse, with its home, its messages and its memory."]
_MEMORY = "Every muse's memory, which stays closed without the deletion journal."
_REVIVED = "The proof of recent deletions, so some of what was deleted could come back."
_UNREACHED = ["Whatever came after the break in the backups, and perhaps everything."]

_DOOMED = {
    "same_disk": "on the same disk as the data, and would die with it",
    "ram": "in RAM, which a restart empties",
    "not_mounted": "on a disk that is not mounted, or that has been emptied",
}


def judge(
    status: Status, backups: BackupsLook | None, authority: AuthorityLook | None, *, just_looked: bool
) -> DeadDisk:
    """It says yes only of backups and a deletion journal that it has lately seen to be sound."""
    is_fresh = just_looked or not any(look.is_stale for look in (backups, authority) if look)
    restorable = _is_restorable(status, backups, is_fresh=is_fresh)
    answer = DeadDisk(*_answer(status, backups, restorable), restorable=restorable)
    if looks := [look.at_ms for look in (backups, authority) if look]:
        answer.checked_at, answer.evidence = rfc3339(min(looks)), f"Checked {_ago(min(looks))}."
    if restorable and backups and (read_ms := backups.outlook.read_ms):
        drill_ms = _last_passed_drill_ms(backups)
        answer.evidence += f" The archive was read back {_ago(read_ms)}."
        answer.evidence += f" The drill passed {_ago(drill_ms)}." if drill_ms and answer.survives == "yes" else ""
    return answer


def _is_restorable(status: Status, backups: BackupsLook | None, *, is_fresh: bool) -> bool | None:
    works = backups.outlook.works if backups else None
    if works is False or status.has("authority"):
        return False
    is_doubted = status.journal.superseded or status.has("copy", "drill_failed", "backups_moved")
    return True if works and is_fresh and status.journal.available and not is_doubted else None


def _answer(status: Status, look: BackupsLook | None, restorable: bool | None) -> tuple[Survives, str, list[str]]:
    backups, journal, losses = status.backups, status.journal, list(_losses(status))
    if journal.superseded:
        return "unsure", "Another copy has taken over from this one, so ask that copy.", []
    if status.has("copy"):
        return "unsure", "This data directory is a copy, so ask the original.", []
    if status.has("backups_moved"):
        return "unsure", "The server has not yet moved to the backups' new place.", []
    if backups.place in _DOOMED:
        return "no", f"The backups are {_DOOMED[backups.place]}.", _EVERYTHING
    if status.has("no_credentials"):
        return "unsure", "Object storage cannot be checked without its credentials.", []
    if status.has("backups_unrecognised") or (backups.listed and not backups.archives):
        return "no", "The backups' place holds no archive.", _EVERYTHING
    if look and look.outlook.works is False:
        return "no", "Part of the backups is missing or damaged, so a restore would fail or fall short.", _UNREACHED
    if status.has("backups"):
        return "no", "The backups' place cannot be used, so nothing could be restored from it now.", _EVERYTHING
    if not (look and backups.listed):
        return "unsure", "The backups' place has not been read, so no archive is known to be there.", []
    if journal.place in _DOOMED:
        summary = f"The backups would survive, but the deletion journal is {_DOOMED[journal.place]}."
        return "partly", summary, [_MEMORY, _REVIVED, *losses]
    if status.has("authority"):
        summary = "The backups would survive, but the deletion journal cannot be reached or verified."
        return "partly", summary, [_MEMORY, _REVIVED, *losses]
    elsewhere = "The backups and the deletion journal are off the data's disk"
    if status.has("drill_failed"):
        return "unsure", f"{elsewhere}, but the last drill failed.", losses
    if status.has("change_log_late"):
        return "partly", f"{elsewhere}, but recent changes have not reached the backups.", losses
    if not look.outlook.works:
        return "unsure", f"{elsewhere}, but no archive that a restore would use is from this data yet.", losses
    if not restorable:
        return "unsure", f"{elsewhere}, but they have not been checked lately.", losses
    proof = "and the last drill restored them" if _last_passed_drill_ms(look) else "though no drill has tried them yet"
    return "yes", f"{elsewhere}, {proof}.", losses


def _last_passed_drill_ms(look: BackupsLook) -> int | None:
    """Only of an archive that is there: a drill of the disk that this one replaced says nothing about it."""
    drills = (one.last_drill for one in look.archives or [])
    return max((to_ms(datetime.fromisoformat(drill.at)) for drill in drills if drill and drill.ok), default=None)


def _losses(status: Status) -> Iterator[str]:
    seconds = max(status.unsaved_seconds or 0, status.backups.continuous_seconds)  # Steady while the log keeps up.
    yield f"Anything written in the last {_duration(seconds)}."
    if count := status.journal.backlog:
        yield f"Deletions that are not yet in the journal, and could be undone: {count:,}."
    yield "Clips and their comments, which last a day and are never backed up."


def _ago(at_ms: int) -> str:
    seconds = abs(now_ms() - at_ms) / 1000
    return "just now" if seconds < 60 else f"{_duration(max(seconds, 120))} ago"


def _duration(seconds: float) -> str:
    """Rounded up, so that neither a loss nor an age is understated."""
    for unit, name in ((86_400, "days"), (3_600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit:
            return f"{ceil(seconds / unit):,} {name}"
    return f"{ceil(seconds)} seconds" if seconds > 1 else "second"
