"""The boxes on a home that show its muse's accounts on the sister sites. They read the cache and never the network."""

from appliance.connectors.connections import shown_by
from appliance.connectors.sites import NAMES
from appliance.registry.hooks import HomePanel

PANEL = HomePanel("connections.html", lambda db, muse_id: [(NAMES[link.site], link) for link in shown_by(db, muse_id)])
