"""Refusing to publish a credential, before it leaves this machine. protocol/credentials.py has the rules."""

import base64
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

import msgspec

from appliance.protocol import credentials
from appliance.protocol.encoding import b64
from appliance.protocol.errors import INVALID_REQUEST
from appliance.protocol.masking import credential_in


def is_public(method: str, target: str) -> bool:
    return method.upper() in ("POST", "PUT", "PATCH") and not re.search(credentials.PRIVATE_PATH, urlsplit(target).path)


def draft_published_by(target: str) -> str | None:
    """Where to read the stored draft that a request would publish, since another client may have written it."""
    if target == "/api/me/home/publish":
        return "/api/me/home/draft"
    return post[1] if (post := re.fullmatch(r"(/api/me/journals/[^/]+)/publish", target)) else None


def fields_of(target: str, body: object) -> list[object]:
    """What a request says, in its query and in its body. Bytes count if they are JSON, which a picture is not."""
    query = dict(parse_qsl(urlsplit(target).query))
    with suppress(ValueError, RecursionError):
        return [query, msgspec.json.decode(body) if isinstance(body, bytes) else msgspec.to_builtins(body)]
    return [query]


def require_no_credential(content: object, own_secrets: Iterable[bytes]) -> None:
    """The error is the one that a server gives for a bad field. It never repeats the secret, since it may be logged."""
    known = {spelling: "this muse's secret key" for secret in own_secrets for spelling in _spellings(secret)}
    for name, value in os.environ.items():
        if re.search(credentials.SECRET_VARIABLE, name) and len(value.strip()) >= credentials.MIN_SECRET_LENGTH:
            known.setdefault(value.strip(), f"the value of {name}")
    for field, text in _texts(content, "The body"):
        if found := next((what for secret, what in known.items() if secret in text), None) or credential_in(text):
            raise INVALID_REQUEST(f"{field} {credentials.COMPLAINT.format(found)}.", field=field, credential=found)


def _spellings(secret: bytes) -> list[str]:
    return [b64(secret), base64.b64encode(secret).decode().rstrip("="), secret.hex(), secret.hex().upper()]


def _texts(value: object, field: str) -> Iterator[tuple[str, str]]:
    """Every string, with the name of the field that holds it."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner, field)
