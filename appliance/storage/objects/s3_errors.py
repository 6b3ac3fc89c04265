"""Turning obstore's page-long errors into the OSError that a folder would raise, with the cause and its fix."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from obstore.exceptions import AlreadyExistsError, BaseError

_CHECK_KEY_ID = "check AWS_ACCESS_KEY_ID, and that AWS_ENDPOINT_URL is the provider that issued it"
_CHECK_REGION = "set AWS_REGION to the bucket's region"
_FIXES = {
    "AccessDenied": "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and let that key list, read, write and delete",
    "AuthorizationHeaderMalformed": _CHECK_REGION,
    "ExpiredToken": "renew AWS_SESSION_TOKEN, or use a key that does not expire",
    "IllegalLocationConstraintException": _CHECK_REGION,
    "InvalidAccessKeyId": _CHECK_KEY_ID,
    "InvalidRegion": _CHECK_REGION,
    "InvalidRegionName": _CHECK_REGION,
    "PermanentRedirect": _CHECK_REGION,
    "RequestTimeTooSkewed": "set this machine's clock",
    "SignatureDoesNotMatch": "check AWS_SECRET_ACCESS_KEY and AWS_REGION",
    "Unauthorized": _CHECK_KEY_ID,
}


class Throttled(OSError):
    """The store answered 429, and did nothing."""


@contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except AlreadyExistsError:  # 412, or 409 when two creations race.
        raise FileExistsError(errno.EEXIST, "it is already there") from None
    except (BaseError, OSError) as error:
        raise _translated(error) from None


def _translated(error: Exception) -> OSError:
    text = str(error)
    status, code = _found(r"status code: ([0-9]{3}[^:\n]*)", text), _found("<Code>(.{1,100}?)</Code>", text)
    if code == "NoSuchBucket":
        return OSError("the bucket does not exist; create it, or check its name and AWS_ENDPOINT_URL")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "there is no such object")
    if not (code or status):
        return OSError(_without_answer(text))
    answered = f"the store answered {code or status}"
    if status.startswith("429"):
        return Throttled(answered)
    if re.search("unsupported.*checksum|checksum.*not (implemented|supported)", _found("<Error>(.*)", text).lower()):
        return OSError(f"{answered}; it takes no checksums, so set AWS_REQUEST_CHECKSUM_CALCULATION=when_required")
    if status.startswith("501") or code == "NotImplemented":
        return OSError(errno.ENOTSUP, answered)
    if _FIXES.get(code) == _CHECK_REGION and (region := _found(r"<Region>([\w-]{1,40})</Region>", text)):
        return OSError(f"{answered}; set AWS_REGION to {region}")
    return OSError(f"{answered}; {_FIXES[code]}" if code in _FIXES else answered)


def _without_answer(text: str) -> str:
    if "redirect without LOCATION" in text:  # Amazon's answer at another region's address.
        return f"the store says that the bucket is elsewhere; {_CHECK_REGION}"
    if fault := _found(r"InvalidCertificate\(\s*(\w+)", text):
        if fault.startswith("NotValidForName"):
            return "its certificate is for another name; check AWS_ENDPOINT_URL"
        if fault.startswith(("Expired", "NotValidYet")):
            return "its certificate is out of date, or this machine's clock is wrong"
        return "its certificate is not from a trusted issuer; set AWS_CA_BUNDLE to a PEM file with that issuer's"
    if "InvalidContentType" in text:
        return "it does not speak HTTPS; check AWS_ENDPOINT_URL"
    if "TimedOut" in text:
        return "the store did not answer in time"
    reason = next(reversed(re.findall('(?:message|error): "([^"]+)"', text)), text.partition("\n")[0])
    return f"{reason}; check AWS_ENDPOINT_URL, and that the store is running"


def _found(pattern: str, text: str) -> str:
    return match[1] if (match := re.search(pattern, text, re.DOTALL)) else ""
