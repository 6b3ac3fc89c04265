"""Scheduled backups, restore drills and expiry of old archives."""

from appliance.recovery import schedule
from appliance.registry.feature import Feature

FEATURE = Feature(
    workers=[schedule.SCHEDULE],
)
