"""A running server's watch over itself: its status, its alerts and its samples of usage."""

from appliance.monitoring import alerts
from appliance.monitoring.monitor import Monitor
from appliance.monitoring.usage import Usage
from appliance.registry.feature import Feature
from appliance.registry.hooks import Service, Worker
from appliance.storage.oldest_archive import OldestArchive

FEATURE = Feature(
    services=[Service(Monitor), Service(Usage), Service(lambda _: OldestArchive())],
    workers=[
        Worker(lambda services: services[Monitor].keep_watching_backups(), while_closed=True),
        Worker(lambda services: services[Monitor].keep_watching_authority(), while_closed=True),
        Worker(lambda services: services[Usage].keep_sampling(), while_closed=True),
        Worker(alerts.run, while_closed=True),
    ],
)
