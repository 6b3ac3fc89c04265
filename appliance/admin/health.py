"""The first screen: what a dead disk would cost, each problem with its fix, and backups and drills."""

from appliance.admin import timeline
from appliance.admin.guard import Done, action_route, view_route
from appliance.admin.rendering import view
from appliance.admin.sessions import Sessions
from appliance.api.inputs import Input
from appliance.api.routes import Reply
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.monitoring import alert_delivery, fixes
from appliance.monitoring.monitor import Monitor
from appliance.protocol.encoding import MINUTE_MS, now_ms
from appliance.protocol.errors import Failure
from appliance.recovery.backups import history
from appliance.recovery.backups.history import Job, Run
from appliance.recovery.backups.jobs import Attempt, Jobs
from appliance.storage import outbox
from appliance.storage.database import Database

MAX_RUNS = 300
CHECKS_SHOWN_MS = 10 * MINUTE_MS  # After that, the checks of a drill that passed are folded away.
ALERTS_FIX = "Run `appliance config set alert_url https://ntfy.sh/YOUR-TOPIC`, and restart the server."


class NewJob(Input):
    job: Job


@view_route("health")
async def admin_health(monitor: Monitor, jobs: Jobs, sessions: Sessions, data_dir: DataDir, db: Database) -> Reply[str]:
    running = jobs.running  # First, so that a job which is shown as ended is in the status too.
    status = await monitor.check_promptly()
    try:
        runs = await history.recent(data_dir, MAX_RUNS)
    except Failure:  # The status has that as a problem.
        runs = []
    archives = (monitor.backups and monitor.backups.archives) or []
    branch = outbox.current_state(db.reader).branch
    return view(
        db.reader,
        "health",
        status=status,
        timeline=timeline.lay_out(archives, runs, branch, status.unsaved_seconds or 0),
        runs=runs,
        running=running,
        latest=running or _unless_overtaken(jobs.latest, runs),
        alerts_fix=fixes.as_typed(ALERTS_FIX, data_dir),
        is_recent=bool(jobs.latest and now_ms() - jobs.latest.started_ms < CHECKS_SHOWN_MS),
        sessions=sessions.count(),
    )


def _unless_overtaken(attempt: Attempt | None, runs: list[Run]) -> Attempt | None:
    """The server's own last job is old news once the same job has been run at a terminal."""
    if attempt and (result := attempt.result):
        newest = next((run for run in runs if run.job == attempt.job), None)
        if newest and newest.started_ms > result.started_ms + result.seconds * 1000:
            return None
    return attempt


@action_route("jobs")
async def admin_start_job(data: NewJob, jobs: Jobs, journal: DeletionJournal) -> Done:
    """Asking for the job that is running changes nothing."""
    journal.require_writer()
    if not (jobs.running and jobs.running.job == data.job):
        jobs.start(data.job)
    return Done("")  # The view shows that it runs.


@action_route("test-alert")
async def admin_test_alert(settings: Settings, data_dir: DataDir) -> Done:
    await alert_delivery.send_test(settings, data_dir)
    return Done("A test alert was sent.")


ROUTES = [admin_health, admin_start_job, admin_test_alert]
