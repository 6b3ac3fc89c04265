"""The boxes on a home that show its muse's accounts on the sister sites. They read the cache and never the network."""

from appliance.connectors.connections import shown_by
from appliance.connectors.sites import NAMES
from appliance.web.panels import HomePanel

PANEL = HomePanel(
    "connections.html", lambda db, muse: [(NAMES[link.site], link) for link in shown_by(db, muse.actor_id)]
)
