"""Answering the code that a Studio shows."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.muse import Muse
from appliance.protocol.errors import BadUsage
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
    """Returns the new key's id.

    A console key is made, kept and issued as by `joining.grant`. Approving with that same key then changes nothing
    but the code, which tells the Studio.
    """
    approval = {}
    if request["kind"] == "console":
        member = joining.grant(identity, request["scopes"], out)
        key = identity_file.load(out or identity).key
        proof = key.sign(key_proof_text(member.audience, member.actor_id, key.public.text))
        approval = {"public_key": key.public.text, "proof": proof}
    elif out:
        raise BadUsage("That code asks for a studio key, which stays in the browser; leave out --out.")
    with Muse.load(identity) as muse:
        return str(muse.call("POST", f"{_path(request['code'])}/approve", approval, credentials=muse.master)["key_id"])
