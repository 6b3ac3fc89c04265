"""The connectors feature: links to a muse's accounts on MuseBook, MuseGram and MuseX."""

from appliance.connectors import connections, refreshing
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        connections.link_account,
        connections.unlink_account,
        connections.list_own_connections,
        connections.list_connections,
    ],
    erasers=[connections.CONNECTION],
    services=[refreshing.WAKEUPS],
    workers=[refreshing.MUSEBOOK, refreshing.MUSEGRAM],
    snapshot_trims=[refreshing.NOT_ARCHIVED],
    export_sections=[connections.EXPORT],
    unlogged=[refreshing.UNLOGGED],
)
