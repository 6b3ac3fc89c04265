"""What a bucket keeps of the objects that are deleted from it: old versions, which Object Lock may also hold.

obstore has no call for a bucket's settings or versions, so these requests are signed here, by AWS Signature Version 4.
"""

import hmac
import math
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import httpx

from appliance.protocol.encoding import sha256_hex
from appliance.storage.objects import s3_environment
from appliance.storage.objects.s3_environment import Access
from appliance.storage.objects.store import S3_SCHEME

TIMEOUT_SECONDS = 10


class Versioning(NamedTuple):
    days_after_deletion: float  # Infinite if no lifecycle rule removes the old versions of everything at the location.
    locked_days: int  # For how long after it is written Object Lock keeps an object, whatever the rules say.


def versioning_of(location: str) -> Versioning | None:
    """None if the bucket never had versioning. Suspending it removes no version, and a deletion still only hides one.

    Raises PermissionError if the key may not read the bucket's settings.
    """
    access, bucket, prefix = _parts(location)
    if not _ask(access, bucket, "versioning").findtext("{*}Status"):
        return None
    rules = _ask(access, bucket, "lifecycle").iterfind("{*}Rule")
    lock = _ask(access, bucket, "object-lock")
    return Versioning(
        min((_days_under(rule, prefix) for rule in rules), default=math.inf),
        int(lock.findtext(".//{*}Days") or 0) + 365 * int(lock.findtext(".//{*}Years") or 0),
    )


def names_with_versions(location: str, start: str) -> Iterator[str]:
    """The names that begin with `start` and still have content, deleted or not, in order."""
    access, bucket, prefix = _parts(location)
    query = {"prefix": prefix + start}
    while True:
        page = _ask(access, bucket, "versions", query)
        yield from (key.text.removeprefix(prefix) for key in page.iterfind("{*}Version/{*}Key") if key.text)
        if page.findtext("{*}IsTruncated") != "true":
            return
        query["key-marker"] = page.findtext("{*}NextKeyMarker", "")
        query["version-id-marker"] = page.findtext("{*}NextVersionIdMarker", "")


def _parts(location: str) -> tuple[Access, str, str]:
    bucket, _, prefix = location.removeprefix(S3_SCHEME).partition("/")
    return s3_environment.access_for(location), bucket, f"{prefix}/".lstrip("/")


def _days_under(rule: ElementTree.Element, prefix: str) -> float:
    days = rule.findtext("{*}NoncurrentVersionExpiration/{*}NoncurrentDays", "")
    exceptions = ("Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan", "NewerNoncurrentVersions")
    covers_all = (
        rule.findtext("{*}Status") == "Enabled"
        and prefix.startswith(rule.findtext(".//{*}Prefix", ""))
        and all(rule.find(f".//{{*}}{name}") is None for name in exceptions)
    )
    return int(days) if covers_all and days.isdecimal() else math.inf


def _ask(access: Access, bucket: str, name: str, query: dict[str, str] | None = None) -> ElementTree.Element:
    """An empty element if the bucket has no such setting, or the store has no such feature."""
    trusted = ssl.create_default_context()
    trusted.load_verify_locations(s3_environment.trusted_certificates())
    address = f"{access.endpoint}/{bucket}?{urlencode(sorted({name: '', **(query or {})}.items()), quote_via=quote)}"
    try:
        with httpx.Client(verify=trusted, timeout=TIMEOUT_SECONDS) as http:
            answer = http.send(signed(access, http.build_request("GET", address)))
        if answer.status_code in (401, 403):
            raise PermissionError(f"the key may not read the bucket's {name}")
        if answer.status_code in (404, 405, 501):
            return ElementTree.Element(name)
        return ElementTree.fromstring(answer.raise_for_status().content)
    except (httpx.HTTPError, ElementTree.ParseError) as error:
        raise OSError(f"the bucket's {name} cannot be read: {str(error).partition(' for url')[0]}") from None


def signed(access: Access, request: httpx.Request) -> httpx.Request:
    """Add the signature's headers. The request's query must already be sorted and escaped."""
    moment, body_hash = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ"), sha256_hex(request.content)
    headers = {"host": request.headers["host"], "x-amz-content-sha256": body_hash, "x-amz-date": moment}
    if access.session_token:
        headers["x-amz-security-token"] = access.session_token
    names, scope = ";".join(headers), f"{moment[:8]}/{access.region}/s3/aws4_request"
    header_lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    canonical = [request.method, request.url.path, request.url.query.decode(), header_lines, names, body_hash]
    to_sign = "\n".join(["AWS4-HMAC-SHA256", moment, scope, sha256_hex("\n".join(canonical).encode())])
    digest = f"AWS4{access.secret}".encode()
    for part in (*scope.split("/"), to_sign):
        digest = hmac.digest(digest, part.encode(), "sha256")
    fields = f"Credential={access.key_id}/{scope}, SignedHeaders={names}, Signature={digest.hex()}"
    request.headers.update(headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"})
    return request
