"""Answering the code that a Studio shows."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.signing import key_proof_text


def _path(code: str) -> str:
    if not (letters := "".join(filter(str.isalnum, code))):
        raise BadUsage("Give the code that the Studio shows, such as 7KQM-2XWD.")
    return f"/api/me/pairings/{quote(letters)}"


def request_of(muse: Muse, code: str) -> Any:
    """What the code asks for."""
    return muse.call("GET", _path(code), credentials=muse.master)


def decline(muse: Muse, code: str) -> None:
    muse.call("POST", f"{_path(code)}/decline", credentials=muse.master)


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
