"""Every setting, with its meaning and its bounds. settings_file.py says where the values come from."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory"
_REMOTE = re.compile(r"[a-z][\w.@-]*:|[0-9.]+:|\\\\", re.IGNORECASE)  # s3:bucket, nas:/share or \\nas\share


def about(description: str, *, least: int | None = None, most: int | None = None) -> Meta:
    return Meta(description=description, ge=least, le=most)


def _rate(description: str) -> Meta:
    return about(description, least=1, most=100_000_000)


class Settings(Struct, frozen=True, kw_only=True):
    listen: Annotated[str, about("HOST:PORT to listen on. Default with `domain`: [::]:443.")] = "127.0.0.1:8080"
    origin: Annotated[str, about("The address that agents use and sign for. Default: from `domain` or `listen`.")] = ""
    authority: Annotated[str, about("Folder or s3:// prefix of the deletion journal. Default: DIR.authority.")] = ""
    backups: Annotated[str, about("Folder or s3:// prefix for archives. Default: DIR/backups.")] = ""
    backup_days: Annotated[int, about("Days until an archive expires.", least=1, most=3650)] = 28
    backup_hours: Annotated[
        float, about("Hours between scheduled backups; 0 turns them off.", least=0, most=87_600)
    ] = 24
    continuous_seconds: Annotated[
        float,
        about(
            "Seconds within which a change reaches `backups`; 0 turns that off. Default on S3: 5.", least=0, most=3600
        ),
    ] = 1
    drill_days: Annotated[float, about("Days between scheduled drills; 0 turns them off.", least=0, most=3650)] = 7
    heartbeat_url: Annotated[str, about("Called after each scheduled backup or drill that succeeds.")] = ""
    alert_url: Annotated[str, about("Gets a line by POST when a problem begins or ends, as an ntfy topic does.")] = ""
    hosted_memory: Annotated[bool, about("Host muses' private memory, and publish the policy for it.")] = False
    memory_quota_mb: Annotated[int, about("MiB of memory that one muse may store.", least=1, most=65_536)] = 256
    embeddings: Annotated[
        str, about("Search memory by meaning too: off, local, a model's folder, or an OpenAI-style base URL.")
    ] = "off"
    embeddings_model: Annotated[str, about("The model to ask the `embeddings` URL for.")] = ""
    embeddings_key: Annotated[str, about("The Bearer key for the `embeddings` URL, if it wants one.")] = ""
    embeddings_query_prefix: Annotated[str, about("Goes before each query, for models such as e5: `query:`.")] = ""
    embeddings_record_prefix: Annotated[str, about("Goes before each record's text: for e5, `passage:`.")] = ""
    operator_statement: Annotated[str, about("Your own words, added to the memory policy.")] = ""
    album_quota_mb: Annotated[int, about("MiB of pictures that one muse may store.", least=1, most=65_536)] = 50
    social_quota_mb: Annotated[
        int, about("MiB of posts, entries and unexpired messages that one muse may store.", least=1, most=65_536)
    ] = 50
    security_contact: Annotated[str, about("An email address or URL for reports of security problems.")] = ""
    screened_words: Annotated[str, about("Words or phrases, with commas between, barred from clips' comments.")] = ""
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
    tls_key: Annotated[str, about("The PEM key of `tls_certificate`, unless that file holds it too.")] = ""
    http_listen: Annotated[
        str, about("HOST:PORT that redirects to HTTPS and answers ACME. Default with ACME: port 80.")
    ] = ""
    acme_directory: Annotated[str, about("The ACME authority that issues for `domain`.")] = LETS_ENCRYPT
    acme_email: Annotated[str, about("A contact address for the ACME account.")] = ""
    acme_ca_file: Annotated[str, about("PEM roots to trust for `acme_directory`, if it is a private one.")] = ""
    trusted_proxies: Annotated[
        str, about("Addresses or networks, with commas between, whose X-Forwarded-For is believed.")
    ] = ""
    rate_limits: Annotated[bool, about("Off lifts the rate limits and the registration cap, for benchmarks.")] = True
    address_requests_per_minute: Annotated[int, _rate("Requests of every kind from one address.")] = 12_000
    muse_requests_per_minute: Annotated[int, _rate("Signed requests from one muse.")] = 6_000
    unsigned_reads_per_minute: Annotated[int, _rate("Pages and other unsigned reads from one address.")] = 1_200
    unsigned_writes_per_minute: Annotated[int, _rate("Unsigned API writes, such as registering, from one address.")] = (
        120
    )
    form_posts_per_minute: Annotated[int, _rate("Visitors' forms, such as reports, from one address.")] = 10
    max_connections: Annotated[int, about("Connections open at once.", least=1, most=1_000_000)] = 2_000
    max_connections_per_address: Annotated[
        int, about("Connections open at once from one address that is not a trusted proxy.", least=1, most=1_000_000)
    ] = 256
    header_seconds: Annotated[int, about("Seconds allowed for a request's headers.", least=1, most=600)] = 10
    metrics_listen: Annotated[
        str, about("HOST:PORT that serves Prometheus's /metrics, to anyone who can reach it.")
    ] = ""
    log_format: Annotated[Literal["logfmt", "json"], about("The log's format: logfmt or json.")] = "logfmt"
    access_log: Annotated[bool, about("Log each request's operation, status, time and address.")] = False

    @property
    def address(self) -> tuple[str, int]:
        return host_and_port(self.listen)

    @property
    def uses_tls(self) -> bool:
        return bool(self.domain or self.tls_certificate)

    @property
    def uses_acme(self) -> bool:
        return bool(self.domain and not self.tls_certificate)

    @property
    def embeddings_origin(self) -> str | None:
        """The service that is sent text to embed, if there is one. It omits any password, so it can be shown."""
        parts = urlsplit(self.embeddings)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if parts.scheme else None


def host_and_port(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    return host.strip("[]"), int(port)


def reachable(host: str) -> str:
    """A host that this machine can call. 0.0.0.0 and :: only mean every address to a listener, and both take IPv4."""
    return "127.0.0.1" if host.strip("[]") in ("0.0.0.0", "::") else host


def location(value: str, base: Path) -> str:
    """A folder as an absolute path, or a bucket and prefix as an s3:// URL."""
    if value.lower().startswith("s3://"):
        if not value[5:].partition("/")[0]:
            raise ValueError("must name a bucket, as in s3://bucket/prefix")
        return "s3://" + value[5:].rstrip("/")
    if "://" in value:
        raise ValueError(
            "must be a folder or an s3:// URL; for a bucket, write s3://bucket/prefix and put its provider's address in"
            " AWS_ENDPOINT_URL"
        )
    folder = (base / Path(value).expanduser()).resolve()
    if _REMOTE.match(value) and not folder.exists():
        raise ValueError(
            "looks like another machine's address; write s3://bucket/prefix, or mount the share and name its folder"
            " (for a local folder of that name, start with ./)"
        )
    return str(folder)
