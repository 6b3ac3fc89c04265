"""Reading an ed25519 key in the forms that muses already keep one. No message here quotes the file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from appliance.protocol.encoding import unb64
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import SecretKey

LARGEST_FILE = 1 << 20
KIT_LINE = "|"
_HOLDERS = ("secret", "private_jwk", "private_key_jwk", "privateJwk", "privateKey")
_FORMS = 'a key file is JSON with a "secret", a JWK, PKCS#8, OpenSSH, or a 32-byte seed in base64url or hex'


class _Unusable(Exception):
    """Its text completes a sentence that starts with the file's name."""


class SpareKey(SecretKey):
    """From a spare key's file, which also holds the identity's note secret."""

    def __init__(self, seed: bytes, note_secret: bytes) -> None:
        super().__init__(seed)
        self.note_secret = note_secret


class Owner(msgspec.Struct):
    """The muse of a user's own instance. A recovery kit carries this, on the lines that start with KIT_LINE."""

    version: Literal[1]
    handle: str
    private_jwk: dict[str, str] | None  # Its spare key, unless the owner keeps one of their own.

    @property
    def spare_key(self) -> SecretKey | None:
        return _from_json(self.private_jwk) if self.private_jwk else None


def _without_kit(text: str) -> str:
    return "".join(re.findall(rf"^\s*# {re.escape(KIT_LINE)}(.*)", text, re.MULTILINE)) or text


def load_owner(path: Path) -> Owner:
    try:
        owner = msgspec.json.decode(_without_kit(path.read_text(encoding="utf-8-sig")), type=Owner)
        owner.spare_key  # noqa: B018 (a damaged key is refused here, where the file can be named)
    except (ValueError, _Unusable):
        raise BadUsage(f"{path} is not the whole recovery kit of an instance that `appliance setup` made.") from None
    return owner


def load_key(path: Path) -> SecretKey:
    try:
        with path.expanduser().open("rb") as file:
            raw = file.read(LARGEST_FILE)
        if len(raw) == 32 and not raw.isascii():
            return SecretKey(raw)
        if raw.startswith(b"\x30") and not raw.isascii():  # DER starts with this byte, and always has high ones.
            return _from_standard_form(raw)
        return _from_text(_without_kit(raw.decode("utf-8-sig")))
    except OSError as error:
        raise BadUsage(f"The key file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadUsage(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except _Unusable as error:
        raise BadUsage(f"{path} {error}.") from None


def _from_text(text: str) -> SecretKey:
    text = text.strip()
    if text.startswith(("{", '"')):
        try:
            return _from_json(msgspec.json.decode(text))
        except (msgspec.DecodeError, RecursionError) as error:
            raise _Unusable(f"is not valid JSON ({error})") from None
    if "-----BEGIN" in text:
        return _from_standard_form(text.encode())
    raw = _bytes_of(text)
    key = SecretKey(raw[:32]) if len(raw) in (32, 64) else None
    if key is None or raw[32:] not in (b"", key.public):  # libsodium's secret key is the seed, then the public key.
        raise _Unusable(f"holds no ed25519 secret key: {_FORMS}")
    return key


def _bytes_of(text: str) -> bytes:
    """Empty if it is neither hex nor base64."""
    if digits := re.fullmatch(r"(?:0x)?((?:[0-9a-fA-F]{64}){1,2})", text):
        return bytes.fromhex(digits[1])
    with suppress(ValueError):
        return unb64(text.replace("+", "-").replace("/", "_"))
    return b""


def _from_json(value: Any) -> SecretKey:
    if isinstance(value, str):
        return _from_text(value)
    fields = value if isinstance(value, dict) else {}
    if "kty" in fields and (fields["kty"], fields.get("crv")) != ("OKP", "Ed25519"):
        raise _Unusable('is a JWK of another kind; it must have "kty": "OKP" and "crv": "Ed25519"')
    found = [_from_json(fields[name]) for name in (("d",) if "kty" in fields else _HOLDERS) if fields.get(name)]
    if not found:
        raise _Unusable(f"holds no secret key: {_FORMS}")
    stated = [_bytes_of(text) for name in ("x", "public_key", "publicKey") if isinstance(text := fields.get(name), str)]
    if len({*(key.public for key in found), *(public for public in stated if len(public) == 32)}) > 1:
        raise _Unusable("holds keys that do not belong together, so it is damaged or mixes two identities")
    if "kty" not in fields or "note_secret" not in fields:
        return found[0]
    if len(note_secret := _bytes_of(str(fields["note_secret"]))) != 32:
        raise _Unusable('has a damaged "note_secret"; without that field it still serves as a key')
    return SpareKey(found[0].seed, note_secret)


def _from_standard_form(raw: bytes) -> SecretKey:
    """An OpenSSH key, or PKCS#8 as PEM or DER."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    is_openssh = b"BEGIN OPENSSH" in raw
    load_pkcs8 = serialization.load_pem_private_key if b"-----BEGIN" in raw else serialization.load_der_private_key
    try:
        key = (serialization.load_ssh_private_key if is_openssh else load_pkcs8)(raw, password=None)
    except TypeError:
        tool = (
            "`ssh-keygen -p -N '' -f COPY` leaves a copy"
            if is_openssh
            else "`openssl pkey -in FILE -out NEW` writes it"
        )
        raise _Unusable(f"is encrypted; {tool} without the passphrase") from None
    except (ValueError, UnsupportedAlgorithm):
        raise _Unusable("is not a PKCS#8 or OpenSSH private key") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise _Unusable("holds a private key that is not ed25519")
    return SecretKey(key.private_bytes_raw())
