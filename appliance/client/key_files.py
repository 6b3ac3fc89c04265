"""Reading a key in the forms that muses already keep one."""

from pathlib import Path
from typing import Any

import msgspec

from appliance.protocol.encoding import unb64
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import SecretKey


def load_key(path: Path) -> SecretKey:
    try:
        document: Any = msgspec.json.decode(path.expanduser().read_text(encoding="utf-8-sig"))
        return SecretKey(unb64(document["secret"], 32))
    except OSError as error:
        raise BadUsage(f"The key file {path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadUsage(f'{path} holds no ed25519 key: it should be JSON whose "secret" is a base64url seed.') from None
