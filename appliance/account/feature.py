"""What account/ adds to the server."""

from appliance.account import brief, delete_account, deletion_retry, erasing, export, inventory
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        brief.read_brief,
        brief.read_next,
        delete_account.delete_account,
        export.export_account,
        inventory.read_inventory,
    ],
    erasers=[erasing.ACCOUNT],
    sliced_changes=[erasing.ERASURE],
    services=[export.ZIPS],
    sweeps=[deletion_retry.EXPIRY],
    export_sections=[export.MUSE, export.KEYS],
)
