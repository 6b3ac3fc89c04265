"""What deletion/ adds to the server."""

from appliance.deletion import burn_log, lost_copies, packing, slices
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[burn_log.list_burn_log, burn_log.read_burn_log_head],
    workers=[packing.PACKING, lost_copies.LOST_COPIES, slices.WORKER],
)
