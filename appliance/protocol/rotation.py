"""Replacing a master key: what the new key signs, and the id that it gets."""

from appliance.protocol.encoding import lines, sha256_hex


def rotation_text(audience: str, actor_id: str, new_public_key: str) -> bytes:
    return lines("musespace-rotate", 1, audience, actor_id, new_public_key)


def rotated_key_id(actor_id: str, new_public_key: str) -> str:
    """Known in advance, so that a client which loses the answer can still sign with the new key."""
    return "key_" + sha256_hex(lines("musespace-key-id", 1, actor_id, new_public_key))[:24]
