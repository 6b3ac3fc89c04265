"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from appliance.client.identity import DEFAULT_PATH
from appliance.config import settings
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import BadUsage


def _expanded(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    return path and path.expanduser()


def _data_dir(_context: click.Context, _option: click.Parameter, path: Path | None) -> DataDir | None:
    return DataDir(path) if path else None


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise BadUsage(f"--at {text} is not a time; write it as in 2026-03-01T14:05:00Z.") from None
    if moment.tzinfo is None:
        raise BadUsage(f"--at {text} has no time zone; add Z for UTC, or an offset such as +02:00.")
    if not 1970 < moment.year < 9999:
        raise BadUsage(f"--at {text} is outside the years that a backup can be from.")
    return to_ms(moment)


FILE: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path), "callback": _expanded}
DATA: dict[str, Any] = {"type": click.Path(path_type=Path), "callback": _data_dir, "metavar": "DIR"}

identity = click.option(
    "--identity",
    default=DEFAULT_PATH,
    envvar="APPLIANCE_IDENTITY",
    show_default=True,
    help="Where the muse's key and server are kept.",
    **FILE,
)
server = click.option("--server", metavar="URL", help="Another server that this identity has joined.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
timezone = click.option("--timezone", metavar="NAME", help="Such as Asia/Singapore. Default: this machine's.")


def data(command: Callable[..., None]) -> Callable[..., None]:
    described = "The data directory. Default: ./musespace. If there is none, all but `serve` take the service's."
    return click.option("--data", envvar="APPLIANCE_DATA", help=described, **DATA)(_in_its_instance(command))


def data_to_restore(command: Callable[..., None]) -> Callable[..., None]:
    described = "A new or empty folder to restore into. Default: the installed service's."
    return click.option("--data", help=described, **DATA)(_in_its_instance(command))


def _in_its_instance(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**params: Any) -> None:
        from appliance.cli import instance

        typed = click.get_current_context().command_path.partition(" ")[2]
        command(**params | {"data": instance.enter(typed, params)})

    return run


def how_far(command: Callable[..., None]) -> Callable[..., None]:
    """--at and --archive-only, which the command gets as `wanted`."""

    @wraps(command)
    def run(at_ms: int | None, archive_only: bool, **params: Any) -> None:
        from appliance.recovery.restores.plan import Wanted

        command(wanted=Wanted(at_ms, archive_only), **params)

    stays_away = "What was taken away later still stays away."
    moment = f"Stop at this moment, as in 2026-03-01T14:05:00Z. {stays_away}"
    at = click.option("--at", "at_ms", metavar="TIME", callback=_moment, help=moment)
    alone = click.option("--archive-only", is_flag=True, help=f"Leave out the changes after the archive. {stays_away}")
    return at(alone(run))


def since_and_until(command: Callable[..., None]) -> Callable[..., None]:
    since = click.option(
        "--since", metavar="WHEN", help="From this date or time, as in 2026-03-04 or 2026-03-04T14:05."
    )
    return since(click.option("--until", metavar="WHEN", help="Up to and including this date or time.")(command))


def location(text: str) -> str:
    """A folder, file or s3:// argument, as an absolute path or an s3:// URL."""
    try:
        return settings.location(text, Path.cwd())
    except ValueError as error:
        raise BadUsage(f"{text} {error}.") from None
