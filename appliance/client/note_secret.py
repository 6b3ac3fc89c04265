"""The secret under which imported notes get their idempotency keys, and which identity files hold it.

The server says whether a key's record was forgotten. So whoever can make a note's key can test guesses at a forgotten
note, and whoever cannot make it would load that note again.
"""

import hmac

from appliance.client.identity import Identity, Membership
from appliance.protocol.encoding import b64, lines, unb64
from appliance.protocol.keys import IN_THE_OWNERS_PLACE


def of(identity: Identity) -> bytes:
    """Unless the file was given one, it derives from the file's first secret, which every copy has and keeps."""
    if identity.note_secret:
        return unb64(identity.note_secret, 32)
    return _derived([*identity.former_keys, identity.key][0].seed)


def is_the_owners(identity: Identity) -> bool:
    """False if this muse may have imported notes under another secret than this file's."""
    is_agent = any(not member.master_key_id for member in identity.memberships.values())
    return not identity.separate_note_secret and bool(identity.note_secret or not is_agent)


def hand_on(owner: Identity, agent: Identity, issued: Membership) -> None:
    """A narrower key gets a secret for its name, so that the key which renews it knows what it imported."""
    if IN_THE_OWNERS_PLACE.issubset(issued.scopes):
        agent.note_secret, agent.separate_note_secret = b64(of(owner)), owner.separate_note_secret
    elif issued.console_key_name:
        agent.note_secret, agent.separate_note_secret = b64(_derived(of(owner), issued.console_key_name)), True


def recover(identity: Identity, from_spare: bytes | None) -> None:
    """For a file that is new to the muse. One that serves other servers keeps the secret that it has used there."""
    if from_spare and not identity.memberships:
        identity.note_secret = b64(from_spare)
    identity.separate_note_secret = of(identity) != from_spare


def _derived(secret: bytes, *purpose: str) -> bytes:
    return hmac.digest(secret, lines("musespace-note-secret", 1, *purpose), "sha256")
