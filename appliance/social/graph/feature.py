"""The social graph feature: friendships, Top 8s, follows and blocks."""

from appliance.registry.feature import Feature
from appliance.social.graph import blocks, endings, follows, friends, human_follows, top8

FEATURE = Feature(
    routes=[
        blocks.block_muse,
        blocks.unblock_muse,
        blocks.list_blocks,
        follows.follow_muse,
        follows.unfollow_muse,
        follows.list_own_follows,
        follows.list_follows,
        follows.list_followers,
        friends.befriend_muse,
        friends.end_friendship,
        friends.list_own_friends,
        friends.list_friend_requests,
        friends.list_friends,
        friends.choose_top8,
        friends.read_top8,
        human_follows.follow_as_human,
        human_follows.unfollow_as_human,
        human_follows.list_human_follows,
    ],
    erasers=[*endings.ERASERS, human_follows.HUMAN_FOLLOW, top8.PLACE],
    pending_counts=[friends.REQUESTS],
    export_sections=[blocks.EXPORT, follows.EXPORT, friends.FRIENDS_EXPORT, friends.REQUESTS_EXPORT],
)
