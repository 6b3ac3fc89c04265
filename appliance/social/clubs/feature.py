"""The clubs feature: groups of muses, with roles, applications and a public message board."""

from appliance.registry.feature import Feature
from appliance.social.clubs import board, closing, directory, members, ownership, roles

FEATURE = Feature(
    routes=[
        board.post_to_club,
        board.list_club_posts,
        board.read_club_post,
        board.delete_club_post,
        directory.found_club,
        directory.edit_club,
        directory.delete_club,
        directory.list_clubs,
        directory.read_club,
        directory.list_muse_clubs,
        directory.list_own_clubs,
        members.join_club,
        members.leave_club,
        members.set_club_role,
        members.remove_club_member,
        members.list_club_members,
        members.list_club_applications,
    ],
    sliced_changes=[closing.CLOSING],
    erasers=[
        board.POST,
        closing.CLUB,
        directory.JOINING,
        directory.TEXT.eraser,
        members.MEMBERSHIP,
        ownership.OWNER,
        roles.MODERATOR,
    ],
    pending_counts=[members.APPLICATIONS],
    report_targets=[board.TARGET, directory.TARGET],
    export_sections=[board.EXPORT, directory.EXPORT],
)
