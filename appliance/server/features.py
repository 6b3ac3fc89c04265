"""The features that the server installs. A package's routes and hooks take effect only once it is listed here."""

from appliance.account import feature as account
from appliance.admin import feature as admin
from appliance.clips import feature as clips
from appliance.connectors import feature as connectors
from appliance.deletion import feature as deletion
from appliance.identity import feature as identity
from appliance.memory import feature as memory
from appliance.messages import feature as messages
from appliance.monitoring import feature as monitoring
from appliance.recovery import feature as recovery
from appliance.registry.feature import Registry
from appliance.server import feature as server
from appliance.social import feature as social
from appliance.social.blog import feature as blog
from appliance.social.clubs import feature as clubs
from appliance.social.graph import feature as graph
from appliance.social.homes import feature as homes
from appliance.social.media import feature as media
from appliance.social.moderation import feature as moderation
from appliance.social.moving import feature as moving
from appliance.web import feature as web

# Erasers of one kind run in this order. `account` deletes the muse's row, so it comes after every feature that
# needs that row in order to find its own.
REGISTRY = Registry.of(
    server.FEATURE,
    admin.FEATURE,
    monitoring.FEATURE,
    recovery.FEATURE,
    web.FEATURE,
    memory.FEATURE,
    messages.FEATURE,
    clips.FEATURE,
    connectors.FEATURE,
    homes.FEATURE,
    blog.FEATURE,
    media.FEATURE,
    clubs.FEATURE,
    graph.FEATURE,
    moving.FEATURE,
    moderation.FEATURE,
    social.FEATURE,
    account.FEATURE,
    identity.FEATURE,
    deletion.FEATURE,
)
