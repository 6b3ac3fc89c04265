"""Checking the settings that are addresses, URLs and paths, and putting them in canonical form."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

from appliance.config.settings import location
from appliance.protocol.signing import origin_of


def _listen(value: str, _base: Path) -> str:
    match = re.fullmatch(r"(\[[0-9a-f:.]+\]|[a-z0-9.-]+):([0-9]{1,5})", value.lower())
    if not match or int(match[2]) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:8080 or [::]:8080")
    origin_of(f"http://{match[0]}")  # Refuses a malformed host.
    return f"{match[1]}:{int(match[2])}"


def _origin(value: str, base: Path) -> str:
    return origin_of(_url(value, base))


def _domain(value: str, _base: Path) -> str:
    name = value.lower().removeprefix("https://").rstrip("/.").encode("idna").decode()
    if len(name) > 253 or not re.fullmatch(r"([a-z0-9][a-z0-9-]*\.)*[a-z][a-z0-9-]*", name):
        raise ValueError("must be a host name with no port, such as muses.example")
    return name


def _url(value: str, _base: Path) -> str:
    """The errors never quote the URL, as urllib's would, since it may be a secret."""
    if not value.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://, with no quotes around it")
    if not value.isprintable():
        raise ValueError("must be one line, with no tab or other invisible character")
    with suppress(ValueError):
        parts = urlsplit(value)
        if re.fullmatch(rb"[\w.:-]+", (parts.hostname or "").encode("idna")) and parts.port != 0:
            return value
    raise ValueError(
        "must name a host, and any port from 1 to 65535, as in https://host.example:8443"
        " (in a password, write / as %2F, ? as %3F and # as %23)"
    )


def _networks(value: str, _base: Path) -> str:
    return ",".join(str(ip_network(text, strict=False)) for text in value.replace(",", " ").split())


def _file(value: str, base: Path) -> str:
    """An absolute path. Symlinks are not resolved, since certbot renews by pointing them at new files."""
    if "\0" in value:
        raise ValueError("is not a path")
    return str(base / Path(value).expanduser())


def _embeddings(value: str, base: Path) -> str:
    if value.lower() in ("off", "local"):
        return value.lower()
    return _url(value, base).rstrip("/") if "://" in value else _file(value, base)


def _bearer_key(value: str, _base: Path) -> str:
    if not (value.isascii() and value.isprintable()) or " " in value:
        raise ValueError("must be the key alone, on one line and without the word Bearer")
    return value


# Normalisers, by setting. Each takes a non-empty value and the folder that relative paths start from, and returns the
# canonical form or raises ValueError.
CANONICAL: dict[str, Callable[[str, Path], str]] = {
    "listen": _listen,
    "http_listen": _listen,
    "metrics_listen": _listen,
    "domain": _domain,
    "tls_certificate": _file,
    "tls_key": _file,
    "acme_ca_file": _file,
    "acme_directory": _url,
    "heartbeat_url": _url,
    "alert_url": _url,
    "embeddings": _embeddings,
    "embeddings_key": _bearer_key,
    "trusted_proxies": _networks,
    "origin": _origin,
    "musebook_url": _origin,
    "musegram_url": _origin,
    "authority": location,
    "backups": location,
}
