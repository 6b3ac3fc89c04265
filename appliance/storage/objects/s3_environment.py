"""The AWS_* environment variables, which say where an S3 store is and how to sign in to it."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import certifi

from appliance.config import environment
from appliance.protocol.errors import BadUsage
from appliance.storage.objects.store import cause

_ENDPOINT = re.compile(r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?[\w./-]*", re.ASCII | re.IGNORECASE)
# R2 answers 501 to a SHA-256 checksum on a part of an upload, and B2 has refused one on any upload.
REFUSING_CHECKSUMS = (".r2.cloudflarestorage.com", ".backblazeb2.com")


class Access(NamedTuple):
    endpoint: str
    region: str
    key_id: str
    secret: str
    session_token: str


def _first_env(*names: str) -> str:
    """The first of these environment variables that is set. obstore panics on a character invalid in a header."""
    for name in names:
        if value := environment.variable(name):
            if not re.fullmatch("[ -~]+", value):
                raise BadUsage(f"{name} holds a character that is not printable ASCII.")
            return value
    return ""


def endpoint_variables() -> dict[str, str]:
    """Those of the variables that are set and are no secret."""
    found = {
        "AWS_ENDPOINT_URL": _first_env("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
        "AWS_REGION": _first_env("AWS_REGION", "AWS_DEFAULT_REGION"),
        "AWS_REQUEST_CHECKSUM_CALCULATION": _first_env("AWS_REQUEST_CHECKSUM_CALCULATION"),
        "AWS_CA_BUNDLE": os.environ.get("AWS_CA_BUNDLE", "").strip(),
    }
    return {name: value for name, value in found.items() if value}


def has_credentials() -> bool:
    return bool(_first_env("AWS_ACCESS_KEY_ID") and _first_env("AWS_SECRET_ACCESS_KEY"))


def access_for(location: str) -> Access:
    if not has_credentials():  # obstore would ask the cloud's instance metadata address for some.
        raise BadUsage(f"{location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment.")
    where = endpoint_variables()
    endpoint, region = where.get("AWS_ENDPOINT_URL", ""), where.get("AWS_REGION", "us-east-1")
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        raise BadUsage("AWS_ENDPOINT_URL must be an http:// or https:// address, such as https://s3.example.com.")
    if not re.fullmatch(r"[\w-]+", region):
        raise BadUsage("AWS_REGION must be the name of a region, such as eu-west-1.")
    return Access(
        endpoint.rstrip("/") or f"https://s3.{region}.amazonaws.com",
        region,
        _first_env("AWS_ACCESS_KEY_ID"),
        _first_env("AWS_SECRET_ACCESS_KEY"),
        _first_env("AWS_SESSION_TOKEN"),
    )


def takes_checksums(endpoint: str) -> bool:
    """Amazon refuses an upload without a checksum under Object Lock. Its own tools read the same variable."""
    is_declined = _first_env("AWS_REQUEST_CHECKSUM_CALCULATION").lower() == "when_required"
    return not (is_declined or (urlsplit(endpoint).hostname or "").endswith(REFUSING_CHECKSUMS))


def trusted_certificates() -> Path:
    """A PEM file of the issuers to trust besides the system's, of which a container may have none."""
    if not (bundle := endpoint_variables().get("AWS_CA_BUNDLE")):
        return Path(certifi.where())
    try:
        ssl.create_default_context(cafile=bundle)
    except OSError as error:
        why = "it holds none" if isinstance(error, ssl.SSLError) else cause(error)
        raise BadUsage(f"AWS_CA_BUNDLE must name a file of PEM certificates, and {bundle} is not one: {why}.") from None
    return Path(bundle)
