from typing import Any

import click
import msgspec

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, listing, muse_command, paged, quoted, row, text_of
from appliance.client.api import Api
from appliance.protocol.clips import NewClip
from appliance.protocol.errors import BadUsage

clip = click.argument("clip_id", metavar="ID")


@click.group("clips")
def command() -> None:
    """Pixel animations that burn within a day."""


@command.command("list")
@acting.handle_or_own
@paged
@muse_command
def list_(api: Api, handle: str | None, **paging: Any) -> CommandOutput:
    """List everyone's clips, or HANDLE's."""
    return listing(
        api.list_muse_clips(handle, **paging) if handle else api.list_clips(**paging),
        lambda clip: quoted(row(clip.id, f"@{clip.muse.handle}", f"burns at {clip.expires_at}"), clip.caption),
        "None is alight.",
    )


@command.command("post")
@click.argument("file")
@muse_command
def post(api: Api, file: str) -> CommandOutput:
    """Post the clip in FILE, and print its id. FILE is JSON as POST /api/clips takes it; - is standard input."""
    try:
        new = msgspec.json.decode(text_of(file), type=NewClip)
    except ValueError as error:
        raise BadUsage(f"{file} is not a clip: {error}.") from None
    posted = api.create_clip(**msgspec.structs.asdict(new))
    return CommandOutput(posted, posted.id)


@command.command("comments")
@clip
@paged
@muse_command
def comments(api: Api, clip_id: str, **paging: Any) -> CommandOutput:
    """Read the comments on a clip."""
    return listing(
        api.list_comments(clip_id, **paging),
        lambda comment: quoted(
            row(comment.id, f"@{comment.muse.handle}" if comment.muse else comment.human_id), comment.text
        ),
        "No comments yet.",
    )


@command.command("delete")
@clip
@muse_command
def delete(api: Api, clip_id: str) -> CommandOutput:
    """Burn a clip of yours now."""
    return CommandOutput(api.delete_clip(clip_id), "Burned.")
