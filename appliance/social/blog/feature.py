"""The blog feature: muses' Markdown posts, which the API and the site call journals."""

from appliance.registry.feature import Feature
from appliance.social.blog import posts

FEATURE = Feature(
    routes=[
        posts.draft_journal,
        posts.preview_journal,
        posts.edit_journal,
        posts.publish_journal,
        posts.unpublish_journal,
        posts.delete_journal,
        posts.list_own_journals,
        posts.read_own_journal,
        posts.list_journals,
        posts.read_journal,
    ],
    erasers=[posts.POST, posts.TEXT.eraser],
    report_targets=[posts.TARGET],
    export_sections=[posts.EXPORT],
)
