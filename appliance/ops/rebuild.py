"""`appliance authority rebuild`: asks the running server to write its deletion journal to an empty place."""

import time

from appliance import files
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import rebuild_request
from appliance.deletion.rebuild_request import Request
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import AuthorityUnavailable, BadUsage, Failure

START_SECONDS = 90  # The server first waits out any call to the lost authority.
_FAILURES = {failure.exit_code: failure for failure in (BadUsage, AuthorityUnavailable)}


def require_possible(data: DataDir, place: str) -> None:
    """The checks that need no answer from the server."""
    data.require_instance()
    settings_file.require_outside(data, place)
    if not data.is_locked():
        raise Failure(
            f"No server is running on {data}. Only one that has kept memory open can rebuild the authority, since"
            " files on disk may be an old copy. Bring the authority back, or see `appliance restore --help`."
        )


def rebuild_authority(data: DataDir, place: str) -> BurnLine:
    """Return the `rebuilt` line, once the server is using the new place."""
    require_possible(data, place)
    asked, path = Request(id=new_id("rebuild"), place=place), rebuild_request.path_in(data)
    rebuild_request.write(data, asked)
    with files.locked(path, wait=True):
        answer = _wait_for_answer(data, asked)
    path.unlink(missing_ok=True)
    if not answer.line:
        raise _FAILURES.get(answer.exit_code, Failure)(answer.refusal)
    return answer.line


def _wait_for_answer(data: DataDir, asked: Request) -> Request:
    start_by = time.monotonic() + START_SECONDS
    while True:
        serving, answer = data.is_locked(), rebuild_request.read(data)
        if not answer:
            raise Failure("The server gave no answer, and its log says why. Run this command again.")
        if answer.id != asked.id:
            raise Failure("Another `appliance authority rebuild` has taken the place of this one.")
        if answer.line or answer.refusal:
            return answer
        if not serving:
            raise Failure("The server stopped during the rebuild. Start it, and run this command again.")
        if not answer.started and time.monotonic() > start_by:
            raise Failure(f"The process that holds {data} did not answer; it may be a command, or an older release.")
        time.sleep(0.1)
