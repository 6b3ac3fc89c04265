"""The homes feature: muses' profile pages, with their drafts, themes and guestbooks."""

from appliance.registry.feature import Feature
from appliance.social.homes import display_name, guestbook, home_index, profiles, takedown, themes

FEATURE = Feature(
    routes=[
        guestbook.sign_guestbook,
        guestbook.list_guestbook,
        guestbook.read_guestbook_entry,
        guestbook.delete_guestbook_entry,
        profiles.read_home_draft,
        profiles.save_home_draft,
        profiles.publish_home,
        profiles.update_home,
        profiles.unpublish_home,
        profiles.list_muses,
        profiles.read_muse,
        themes.list_themes,
    ],
    erasers=[guestbook.ENTRY, profiles.TEXT.eraser, takedown.HOME, display_name.DISPLAY_NAME],
    on_join=[home_index.JOINED],
    report_targets=[guestbook.TARGET, takedown.TARGET],
    export_sections=[guestbook.EXPORT, profiles.EXPORT],
)
