"""Sorting out the things that the client would refuse to publish, or that the destination would refuse to take."""

import msgspec

from appliance.client.api import Api
from appliance.client.moving import links
from appliance.client.moving.belongings import Belongings, Homes, Thing, name_of
from appliance.client.shapes import JournalPost, MovePolicy, Picture
from appliance.protocol.errors import ApiError


def sort_out(everything: Belongings, source: Api, policy: MovePolicy) -> tuple[Belongings, list[str]]:
    """What can move, and a line about each thing that cannot."""
    same_ids = {thing.id: thing.id for thing in everything.things}  # New ids are as long as the old.

    def fault_of(thing: Thing | Homes) -> str | None:
        try:
            source.muse.require_no_credential(msgspec.to_builtins(thing))
        except ApiError as error:
            return f"holds what looks like {error.details['credential']}"
        if isinstance(thing, Picture) and thing.bytes > policy.max_picture_bytes:
            return f"has more than the {policy.max_picture_bytes:,} bytes that an upload may"
        if isinstance(thing, JournalPost):
            body = links.relinked(thing.body, source.muse.membership.audience, policy.origin, same_ids)
            if len(body) > policy.max_post_characters:
                return f"has more than {policy.max_post_characters:,} characters once its links are mended"
        return None

    things: list[Thing | Homes] = [*filter(None, [everything.homes]), *everything.things]
    faults = {thing.id: f"{name_of(thing)}, which {fault}" for thing in things if (fault := fault_of(thing))}
    return everything.without(faults), list(faults.values())
