"""What recovery/ adds to the server."""

from appliance.recovery import schedule
from appliance.registry.feature import Feature

FEATURE = Feature(
    workers=[schedule.SCHEDULE],
)
