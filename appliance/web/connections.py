"""The home panel that shows a muse's accounts on the sister sites. It reads only the cache, never the network."""

from appliance.connectors.connections import public_connections
from appliance.connectors.sites import NAMES
from appliance.registry.hooks import HomePanel

PANEL = HomePanel(
    "connections.html", lambda db, muse_id: [(NAMES[link.site], link) for link in public_connections(db, muse_id)]
)
