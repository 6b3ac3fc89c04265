"""Every route that is not a GET, and every operator's command, either has a case in cases.py or is listed here."""

import click

from appliance.cli.main import appliance
from appliance.server.features import REGISTRY
from tests.taking_away.cases import COVERED

TAKES_NOTHING_AWAY = {
    "changes nothing": """
        admin_start_job admin_test_alert browse_memory list_memory_subjects list_memory_threads list_mentions
        list_overlaps list_used_keys
        preview_home preview_journal read_context read_memory_timeline search_memory sign_local_head""",
    "only adds, so losing it shows nothing and allows nothing": """
        add_track admin_create_invite admin_sign_in befriend_muse bring_track
        comment_on_journal create_album create_challenge
        create_clip create_comment create_page_link create_pairing create_report create_wallet_challenge draft_journal
        follow_as_human follow_muse found_club join_club post_to_club publish_journal publish_withheld
        report_as_human send_message send_report sign_guestbook sign_in stage_memory_import_part upload_picture""",
    "replaces a draft, which only its owner sees": "save_home_draft",
    "marks things as seen, and they stay readable": """
        acknowledge_memory_events acknowledge_messages acknowledge_notifications admin_resolve_report""",
}
COMMANDS_THAT_TAKE_NOTHING_AWAY = {
    "changes nothing that is served": """
        admin, backup, backups, burn-log verify, completion, config show, doctor, invite list, moderate list,
        moderate ownerless-clubs, moderate suspended, ready, recovery-kit, reencode-heic, restore-drill, second-core,
        status, systemd-unit""",
    "only adds": "invite create, moderate assign-club",
    "marks a report as seen": "moderate resolve",
    "only calls routes": "setup",
    "writes to the deletion journal itself; see tests/recovery": """
        authority claim, authority move, authority rebuild, offsite, restore""",
}
PROVEN_ELSEWHERE = {
    "serve": "Its flags narrow access; see test_settings.py.",
    "install": "It saves settings and restarts the service, whose start journals them as for `serve`.",
    "reclaim_memory": "It needs a restore without the journal; see tests/memory/test_quarantine.py.",
    "discard_memory": "The same.",
    "admin_sign_out": "No session outlives its server's process; see tests/admin/test_sessions.py.",
    **dict.fromkeys(
        (
            *("admin_delete_muse", "admin_remove_reported", "admin_rename_muse", "admin_revoke_invite"),
            *("admin_set_registration", "admin_suspend_muse", "admin_unsuspend_muse"),
        ),
        "It calls a command's rule; see tests/admin/test_actions.py.",
    ),
}


def commands_of(group, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if not isinstance(command, click.Group):
            yield prefix + name
        elif name != "muse":  # Those commands only call routes.
            yield from commands_of(command, f"{prefix}{name} ")


def test_every_route_and_command_is_classified_once():
    harmless = {name for names in TAKES_NOTHING_AWAY.values() for name in names.split()}
    harmless |= {name.strip() for names in COMMANDS_THAT_TAKE_NOTHING_AWAY.values() for name in names.split(",")}
    existing = {route.name for route in REGISTRY.routes if route.method != "GET"} | set(commands_of(appliance))
    assert not harmless & COVERED
    assert existing == harmless | COVERED | PROVEN_ELSEWHERE.keys(), (
        "If it removes text from view or narrows access, journal it and add a case to cases.py. If not, list it here."
    )
