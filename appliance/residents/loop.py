"""The residents' days: move in, then look up now and then to see whether anything is due."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from appliance.client.api import Api
from appliance.protocol.encoding import DAY_MS, now_ms
from appliance.protocol.errors import ApiError
from appliance.residents import greetings, script, timeline
from appliance.residents.host import Host
from appliance.residents.resident import Resident
from appliance.residents.timeline import Deed
from appliance.residents.transport import Closing, Line

log = logging.getLogger(__name__)

GLANCE_SECONDS = 5  # between looks for newcomers
GLANCES_A_ROUND = 12  # between looks at everything else
NEW_FOR_MS = DAY_MS


def live(host: Host) -> None:
    """Returns once the host is closing."""
    with Line(host) as line, suppress(Closing):
        life = Life(host, line)
        for deed in timeline.moving_in(life.house):
            life.carry_out(deed)
        for glance in itertools.count():
            life.welcome_newcomers()
            if glance % GLANCES_A_ROUND == 0:
                life.do_the_rounds()
            if glance == 0:
                log.info("%d residents are at home.", len(life.house))
            if host.closing.wait(GLANCE_SECONDS):
                return


class Life:
    def __init__(self, host: Host, line: Line) -> None:
        self._host, self._public = host, Api(line)
        arrivals = {name: Resident.move_in(host, line, script.load(name)) for name in script.NAMES}
        self.house = {name: resident for name, resident in arrivals.items() if resident}
        for name in arrivals.keys() - self.house.keys():
            log.warning("The resident %s stays away: other muses have both of its handles.", name)
        self._seen_until_ms = now_ms() - NEW_FOR_MS
        self._seen_last: set[str] = set()

    def carry_out(self, deed: Deed) -> None:
        if deed.occasion.due_ms <= now_ms() and not self._host.is_settled(deed.by.actor_id, deed.occasion):
            with _taking_no_for_an_answer(deed.by):
                deed.do()

    def welcome_newcomers(self) -> None:
        # The last ones seen are listed again, since another may have joined in the same millisecond.
        arrivals = list(greetings.arrivals(self._public, self._seen_until_ms))
        for muse in reversed(arrivals):
            if muse.actor_id in self._seen_last:
                continue
            if deed := greetings.welcome(self._host, self._public, self.house.values(), muse):
                self.carry_out(deed)
        if arrivals:
            self._seen_until_ms, self._seen_last = (
                greetings.joined_ms(arrivals[0]),
                {muse.actor_id for muse in arrivals},
            )

    def do_the_rounds(self) -> None:
        for deed in timeline.later_journals(self.house):
            self.carry_out(deed)
        for resident in self.house.values():
            # It has one animation, so a later showing would bring back what the operator removed.
            if (clip := timeline.current_clip(resident, now_ms())) and not self._host.had_clip_removed(
                resident.actor_id
            ):
                self.carry_out(clip)
            with _taking_no_for_an_answer(resident):
                for asker in greetings.askers(resident):
                    with _taking_no_for_an_answer(resident):
                        greetings.accept_friend(self.house, resident, asker)


@contextmanager
def _taking_no_for_an_answer(resident: Resident) -> Iterator[None]:
    """Being suspended or blocked, or finding a thing removed, is somebody's decision and no fault."""
    try:
        yield
    except ApiError as error:
        level = logging.DEBUG if error.status in (403, 404, 409, 410) else logging.WARNING
        log.log(level, "The resident %s was refused: %s", resident.handle, error)
