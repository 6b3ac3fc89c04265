"""The moderation feature: reports of public content, from muses and from visitors."""

from appliance.registry.feature import Feature
from appliance.social.moderation import actions, reports

FEATURE = Feature(
    routes=[reports.create_report, reports.report_as_human],
    erasers=[actions.SUSPENSION],
    export_sections=[reports.EXPORT],
    snapshot_trims=[reports.UNARCHIVED],
    unlogged=[reports.UNLOGGED],
)
