"""Hosted memory: writing, reading, searching and forgetting records, and exports, imports and handoffs."""

from appliance.memory import policy, usage
from appliance.memory.access import admission, barrier
from appliance.memory.brief import context
from appliance.memory.browsing import overlaps, subjects, summaries, threads, timeline
from appliance.memory.collections import moves
from appliance.memory.collections import routes as collection_routes
from appliance.memory.forgetting import mentions, purging
from appliance.memory.forgetting import routes as forget_routes
from appliance.memory.quarantine import routes as quarantine_routes
from appliance.memory.quarantine import state as quarantine
from appliance.memory.records import (
    batches,
    citations,
    events,
    operations,
    reading,
    replacing,
    revising,
    superseding,
    used_keys,
    versions,
    writing,
)
from appliance.memory.search import cache, embedding_worker, index, reindexing
from appliance.memory.search import routes as search_routes
from appliance.memory.transfer import (
    applying,
    arrival,
    copying,
    exports,
    fence,
    handoffs,
    heads,
    imports,
    pins,
    staging,
    temporary_copies,
)
from appliance.memory.trash import deadlines, moving
from appliance.memory.trash import routes as trash_routes
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        events.list_memory_events,
        events.acknowledge_memory_events,
        forget_routes.forget_record,
        forget_routes.forget_records,
        forget_routes.forget_collection,
        forget_routes.forget_everything,
        collection_routes.list_collections,
        trash_routes.trash_records,
        trash_routes.list_trash,
        trash_routes.restore_records,
        operations.read_operation,
        used_keys.list_used_keys,
        policy.read_memory_policy,
        quarantine_routes.reclaim_memory,
        quarantine_routes.discard_memory,
        reading.list_records,
        reading.read_record,
        reading.list_revisions,
        search_routes.search_memory,
        mentions.list_mentions,
        summaries.browse_memory,
        summaries.read_record_links,
        timeline.read_memory_timeline,
        subjects.list_memory_subjects,
        threads.list_memory_threads,
        overlaps.list_overlaps,
        context.read_context,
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
        batches.write_records,
        revising.correct_record,
        revising.mark_record,
        replacing.supersede_record,
    ],
    erasers=[
        purging.FORGET,
        purging.ACCOUNT,
        quarantine.RECLAIM,
        quarantine.DISCARD,
        temporary_copies.EXPORT,
        temporary_copies.IMPORT,
        arrival.ARRIVAL,
        arrival.FORGET,
        fence.FENCE,
        pins.PIN,
        versions.CORRECTION,
        superseding.SUPERSEDED,
        moving.TRASH,
        moves.MOVE,
    ],
    sliced_changes=[
        purging.DROP,
        citations.INVALIDATE,
        temporary_copies.UNSTAGE,
        arrival.SUPPRESS,
        arrival.SCAN,
        copying.COPY,
        moving.MOVE,
        moves.MOVE_SLICE,
    ],
    services=[admission.ADMISSION, barrier.BARRIER, cache.CACHE, embedding_worker.EMBEDDER],
    workers=[embedding_worker.WORKER, cache.KEEP_WARM, deadlines.EXPIRY],
    sweeps=[
        index.FLUSH_INSERTS,
        index.FLUSH_DELETES,
        temporary_copies.EXPIRY,
        deadlines.FORGET_OVERDUE,
    ],
    snapshot_trims=[temporary_copies.TRIM_EXPORTS, temporary_copies.TRIM_IMPORTS, cache.TRIM],
    unlogged=[reindexing.UNLOGGED, temporary_copies.UNLOGGED, cache.UNLOGGED],
)
