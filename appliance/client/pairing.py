"""Letting a browser in: by a link that opens a page, or by answering the code that a page shows."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import MEMORY_SCOPES, SecretKey
from appliance.protocol.signing import is_loopback, key_proof_text


class Link(NamedTuple):
    page: str
    id: str
    url: str  # Whoever has it can open the page once.
    expires_at: str


def page_link(muse: Muse, page: str | None) -> Link:
    """`page` is "memory" or "studio". With None it is the first of those that the server has."""
    url, api = muse.transport.url, Api(muse)
    if url.startswith("http:") and not is_loopback(url):
        raise BadUsage(
            f"Browsers make keys only on https or localhost, and {url} is neither. Its operator can add HTTPS."
        )
    if page != "studio" and not api.read_memory_policy().hosted:
        if page:
            raise BadUsage(f"{url} does not host memory. `appliance muse open studio` opens the Studio.")
        page = "studio"
    page, key = page or "memory", SecretKey.generate()
    link = api.create_page_link(key.public.text, scopes=[*MEMORY_SCOPES] if page == "memory" else [])
    fragment = urlencode({"link": link.id, "muse": muse.membership.actor_id, "secret": b64(key.seed)})
    return Link(page, link.id, f"{url}/{page}#{fragment}", link.expires_at)


def withdraw_link(muse: Muse, link_id: str) -> None:
    """One that was used is left as it is. If the server cannot be told, the link lasts out its two minutes."""
    with suppress(Failure):
        Api(muse).withdraw_pairing(link_id)


def _path(code: str) -> str:
    if not (letters := "".join(filter(str.isalnum, code))):
        raise BadUsage("Give the code that the Studio shows, such as 7KQM-2XWD.")
    return f"/api/me/pairings/{quote(letters)}"


def request_of(muse: Muse, code: str) -> Any:
    """What the code asks for."""
    return muse.call("GET", _path(code), credentials=muse.master)


def decline(muse: Muse, code: str) -> None:
    muse.call("POST", f"{_path(code)}/decline", credentials=muse.master)


def file_for_key(identity: Path, request: Any) -> Path | None:
    """Where the console key that a code asks for goes by default: a new file, unless it is this identity's own key."""
    with Muse.load(identity) as muse:
        if request["purpose"] != "console_key" or request["name"] in (None, muse.membership.console_key_name):
            return None
    stem = re.sub(r"\W+", "-", request["name"].lower()).strip("-") or "key"
    paths = (identity.parent / "keys" / f"{stem}{f'-{number}' if number > 1 else ''}.json" for number in count(1))
    return next(path for path in paths if not path.exists())


def approve(identity: Path, request: Any, out: Path | None = None) -> str:
    """Returns the id of the key that was issued or revoked.

    A console key is first issued as by `joining.grant`, and a key is first revoked as by `joining.revoke`, since both
    keep the identity file in step. Approving then changes nothing but the code, which tells the Studio.
    """
    purpose = request["purpose"]
    if out and purpose != "console_key":
        raise BadUsage("That code asks for no key that is kept in a file; leave out --out.")
    with Muse.load(identity) as muse:
        request_of(muse, request["code"])  # It may have been withdrawn while the muse was deciding.
        approval: dict[str, Any] = {}
        if purpose == "console_key":
            approval = _grant(identity, request, out)
        elif purpose == "memory_key":
            approval = {"scopes": request["scopes"]}
        elif purpose == "revocation":
            _revoke(identity, request["revokes"])
            approval = {"revokes": request["revokes"]}
        return str(muse.call("POST", f"{_path(request['code'])}/approve", approval, credentials=muse.master)["key_id"])


def _grant(identity: Path, request: Any, out: Path | None) -> dict[str, str]:
    named = {"name": request["name"]} if request.get("name") else {}
    member = joining.grant(identity, request["scopes"], out, name=named.get("name"))
    key = identity_file.load(out or identity).key
    proof = key.sign(key_proof_text(member.audience, member.actor_id, key.public.text))
    return {"public_key": key.public.text, "proof": proof} | named


def _revoke(identity: Path, key_id: str) -> None:
    try:
        joining.revoke(identity, key_id)
    except ApiError as error:
        if error.code != "not_found":  # A key that has ended meanwhile leaves only the code to answer.
            raise
