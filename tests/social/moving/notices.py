"""Leaving a forwarding notice, for tests."""

from appliance.protocol.encoding import new_id, now_ms
from appliance.protocol.forwarding import Address, ForwardingNotice

FORWARDING = "/api/me/forwarding"
ELSEWHERE = Address("https://elsewhere.example", "wren", new_id("muse"))


def notice_of(muse, to=ELSEWHERE):
    return ForwardingNotice.write(muse.muse.key, muse.muse.membership.audience, muse.id, to, now_ms())


def leave(muse, to=ELSEWHERE):
    return muse.master.put(FORWARDING, {"notice": notice_of(muse, to)})
