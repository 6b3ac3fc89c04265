"""The change log's upkeep, scheduled backups and restore drills, and expiry of old archives."""

from appliance.recovery.backups import jobs, schedule
from appliance.recovery.change_log import shipping
from appliance.registry.feature import Feature

FEATURE = Feature(
    services=[shipping.DRAIN, jobs.JOBS],
    sweeps=[shipping.BOUND_QUEUE, shipping.COPY_SETTINGS],
    workers=[schedule.SCHEDULE],
    unlogged=[shipping.UNLOGGED],
)
