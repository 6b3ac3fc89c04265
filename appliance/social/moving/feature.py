"""The moving feature: forwarding notices, and taking in what a muse brings from another server."""

from appliance.registry.feature import Feature
from appliance.social.moving import arrivals, leaving, policy, receiving

FEATURE = Feature(
    routes=[
        policy.read_move_policy,
        arrivals.list_arrivals,
        receiving.bring_home,
        receiving.bring_journal,
        receiving.bring_album,
        receiving.bring_picture,
        receiving.bring_track,
        leaving.leave_forwarding,
        leaving.withdraw_forwarding,
    ],
    erasers=[leaving.FORWARDING],
    sliced_changes=[leaving.ANNOUNCEMENT],
    export_sections=[leaving.EXPORT],
)
