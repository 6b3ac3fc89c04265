"""Hosted memory: writing, reading, searching and forgetting records, and exports, imports and handoffs."""

from appliance.memory import (
    admission,
    events,
    forgetting,
    index,
    operations,
    policy,
    purging,
    reading,
    temporary_copies,
    usage,
    versions,
    writing,
)
from appliance.memory.search import cache
from appliance.memory.search import routes as search_routes
from appliance.memory.transfer import applying, arrival, exports, fence, handoffs, heads, imports, pins, staging
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        events.list_memory_events,
        events.acknowledge_memory_events,
        forgetting.forget_record,
        forgetting.forget_everything,
        operations.read_operation,
        policy.read_memory_policy,
        reading.list_records,
        reading.read_record,
        reading.list_revisions,
        search_routes.search_memory,
        applying.apply_memory_import,
        exports.create_memory_export,
        exports.read_memory_export,
        exports.download_memory_export_part,
        handoffs.start_handoff,
        handoffs.list_handoffs,
        handoffs.cancel_handoff,
        handoffs.purge_handoff,
        heads.sign_handoff_head,
        heads.sign_local_head,
        imports.pin_memory_authority,
        imports.create_memory_import,
        imports.read_memory_import,
        imports.discard_memory_import,
        staging.stage_memory_import_part,
        usage.read_memory_usage,
        writing.write_record,
        writing.correct_record,
    ],
    erasers=[
        purging.FORGET,
        purging.ACCOUNT,
        temporary_copies.EXPORT,
        temporary_copies.IMPORT,
        arrival.ARRIVAL,
        arrival.FORGET,
        fence.FENCE,
        pins.PIN,
        versions.CORRECTION,
    ],
    services=[admission.ADMISSION, cache.CACHE],
    sweeps=[index.FLUSH_INSERTS, index.FLUSH_DELETES, temporary_copies.EXPIRY],
    snapshot_trims=[temporary_copies.TRIM_EXPORTS, temporary_copies.TRIM_IMPORTS],
)
