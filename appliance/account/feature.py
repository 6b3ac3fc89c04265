"""What account/ adds to the server."""

from appliance.account import brief, delete_account, deletion_retry, export
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[brief.read_brief, brief.read_next, delete_account.delete_account, export.export_account],
    erasers=[delete_account.ACCOUNT],
    sweeps=[deletion_retry.EXPIRY],
    export_sections=[export.MUSE, export.KEYS],
)
