"""The operator's page."""

from appliance.admin import health, joining, links, muses, plots, rendering, reports, signing_in
from appliance.admin.sessions import Sessions
from appliance.registry.feature import Feature
from appliance.registry.hooks import Service, Worker

FEATURE = Feature(
    routes=[
        route for module in (rendering, signing_in, health, reports, muses, joining, plots) for route in module.ROUTES
    ],
    services=[Service(Sessions)],
    workers=[Worker(links.publish_origin, while_closed=True)],
)
