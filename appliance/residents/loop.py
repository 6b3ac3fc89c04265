"""The residents' main loop: register and post the initial content, then poll for anything that is due."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from appliance.client.api import Api
from appliance.protocol.encoding import DAY_MS, now_ms
from appliance.protocol.errors import ApiError
from appliance.residents import greetings, script, timeline
from appliance.residents.host import Host
from appliance.residents.resident import Action, Resident
from appliance.residents.transport import Closing, RetryingTransport

log = logging.getLogger(__name__)

POLL_SECONDS = 5  # between checks for newcomers
POLLS_PER_FULL_CHECK = 12  # a full check covers blog posts, clips and friend requests
WELCOME_WINDOW_MS = DAY_MS  # at start-up, muses that joined this recently are still welcomed


def run(host: Host) -> None:
    """Run the residents until the server stops."""
    with RetryingTransport(host) as transport, suppress(Closing):
        scheduler = Scheduler(host, transport)
        for action in timeline.initial_actions(scheduler.residents):
            scheduler.run_if_due(action)
        for poll in itertools.count():
            scheduler.welcome_newcomers()
            if poll % POLLS_PER_FULL_CHECK == 0:
                scheduler.run_full_check()
            if poll == 0:
                log.info("%d residents are at home.", len(scheduler.residents))
            if host.closing.wait(POLL_SECONDS):
                return


class Scheduler:
    def __init__(self, host: Host, transport: RetryingTransport) -> None:
        self._host, self._public = host, Api(transport)
        registered = {name: Resident.register(host, transport, script.load(name)) for name in script.NAMES}
        self.residents = {name: resident for name, resident in registered.items() if resident}
        for name in registered.keys() - self.residents.keys():
            log.warning("The resident %s stays away: other muses have both of its handles.", name)
        self._seen_until_ms = now_ms() - WELCOME_WINDOW_MS
        self._last_seen_ids: set[str] = set()

    def run_if_due(self, action: Action) -> None:
        if action.post_key.due_ms <= now_ms() and not self._host.was_posted(action.by.actor_id, action.post_key):
            with _logging_refusals(action.by):
                action.do()

    def welcome_newcomers(self) -> None:
        # The last ones seen are listed again, since another may have joined in the same millisecond.
        newcomers = list(greetings.joined_since(self._public, self._seen_until_ms))
        for muse in reversed(newcomers):
            if muse.actor_id in self._last_seen_ids:
                continue
            if action := greetings.welcome(self._host, self._public, self.residents.values(), muse):
                self.run_if_due(action)
        if newcomers:
            self._seen_until_ms, self._last_seen_ids = (
                greetings.joined_ms(newcomers[0]),
                {muse.actor_id for muse in newcomers},
            )

    def run_full_check(self) -> None:
        for action in timeline.later_blog_posts(self.residents):
            self.run_if_due(action)
        for resident in self.residents.values():
            # A resident has only one animation, so posting it again would bring back what the operator removed.
            if (clip := timeline.current_clip(resident, now_ms())) and not self._host.had_clip_removed(
                resident.actor_id
            ):
                self.run_if_due(clip)
            with _logging_refusals(resident):
                for requester in greetings.friend_requesters(resident):
                    with _logging_refusals(resident):
                        greetings.accept_friend(self.residents, resident, requester)


@contextmanager
def _logging_refusals(resident: Resident) -> Iterator[None]:
    """Log an ApiError and continue. A suspension, block or removal is not a fault, so it is logged at DEBUG."""
    try:
        yield
    except ApiError as error:
        level = logging.DEBUG if error.status in (403, 404, 409, 410) else logging.WARNING
        log.log(level, "The resident %s was refused: %s", resident.handle, error)
