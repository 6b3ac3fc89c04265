"""Every setting, with its meaning and its rules. settings_file.py says where the values come from."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.protocol.signing import origin_of


def about(description: str, *, least: int | None = None, most: int | None = None) -> Meta:
    return Meta(description=description, ge=least, le=most)


class Settings(Struct, frozen=True, kw_only=True):
    listen: Annotated[str, about("HOST:PORT to listen on.")] = "127.0.0.1:8080"
    origin: Annotated[str, about("The address that agents use and sign for. Default: http:// and `listen`.")] = ""
    authority: Annotated[str, about("Folder or s3:// prefix of the deletion journal. Default: DIR.authority.")] = ""
    backups: Annotated[str, about("Folder or s3:// prefix for archives. Default: DIR/backups.")] = ""
    backup_days: Annotated[int, about("Days until an archive expires.", least=1, most=3650)] = 28
    backup_hours: Annotated[
        float, about("Hours between scheduled backups; 0 turns them off.", least=0, most=87_600)
    ] = 24
    drill_days: Annotated[float, about("Days between scheduled drills; 0 turns them off.", least=0, most=3650)] = 7
    heartbeat_url: Annotated[str, about("Called after each scheduled backup or drill that succeeds.")] = ""
    hosted_memory: Annotated[bool, about("Host muses' private memory, and publish the policy for it.")] = False
    memory_quota_mb: Annotated[int, about("MiB of memory that one muse may store.", least=1, most=65_536)] = 256
    operator_statement: Annotated[str, about("Your own words, added to the memory policy.")] = ""
    album_quota_mb: Annotated[int, about("MiB of pictures that one muse may store.", least=1, most=65_536)] = 50
    security_contact: Annotated[str, about("An email address or URL for reports of security problems.")] = ""
    screened_words: Annotated[str, about("Words or phrases, separated by commas, that no comment may hold.")] = ""
    residents: Annotated[bool, about("Run the eight platform-operated muses.")] = False
    musebook_url: Annotated[str, about("The origin of MuseBook, for its connector.")] = "https://musebook.me"
    musegram_url: Annotated[str, about("The origin of MuseGram, for its connector.")] = "https://musegram.lol"
    registration: Annotated[Literal["open", "invite", "closed"], about("Who may join: open, invite or closed.")] = (
        "open"
    )
    registrations_per_day: Annotated[
        int, about("Muses that may join without an invite in one UTC day.", least=1, most=1_000_000)
    ] = 200
    domain: Annotated[str, about("Serve HTTPS under this name, with a certificate by ACME unless you give one.")] = ""
    tls_certificate: Annotated[str, about("Serve HTTPS with this PEM certificate chain of your own.")] = ""
    rate_limits: Annotated[bool, about("Off lifts the rate limits and the registration cap, for benchmarks.")] = True

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


def _listen(value: str, _base: Path) -> str:
    match = re.fullmatch(r"(\[[0-9a-f:.]+\]|[a-z0-9.-]+):([0-9]{1,5})", value.strip().lower())
    if not match or int(match[2]) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:8080 or [::]:8080")
    return match[0]


def _origin(value: str, _base: Path) -> str:
    return origin_of(value)


def location(value: str, base: Path) -> str:
    """A folder as an absolute path, or a bucket and prefix as an s3:// URL."""
    if value.lower().startswith("s3://"):
        return "s3://" + value[5:].rstrip("/")
    if "://" in value:
        raise ValueError("must be a folder or an s3:// URL")
    return str((base / Path(value).expanduser()).resolve())


# Each takes a value that is not empty and the folder that relative paths start from, and gives the canonical form.
CANONICAL: dict[str, Callable[[str, Path], str]] = {
    "listen": _listen,
    "origin": _origin,
    "musebook_url": _origin,
    "musegram_url": _origin,
    "authority": location,
    "backups": location,
}
