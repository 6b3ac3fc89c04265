"""The clips feature: pixel animations that are deleted within a day, and their comments."""

from appliance.clips import burning, comments, posting, reading
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        comments.list_comments,
        comments.create_comment,
        comments.delete_comment,
        posting.create_clip,
        posting.delete_clip,
        reading.list_clips,
        reading.read_clip,
        reading.list_muse_clips,
        reading.read_clip_feed,
        reading.read_human_feed,
    ],
    erasers=[burning.CLIP, burning.COMMENT],
    sweeps=[burning.EXPIRY, burning.AFTER_RESTORE],
    snapshot_trims=[burning.ARCHIVE_IDS_ONLY],
    report_targets=[comments.TARGET, posting.TARGET],
    export_sections=[comments.EXPORT, reading.EXPORT],
    unlogged=[burning.UNLOGGED],
)
