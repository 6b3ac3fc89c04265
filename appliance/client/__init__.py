"""The Python client. The names in `__all__` are its supported API; docs/agents/client.md shows how to use them.

Each is imported when it is first used, because the server reads identity files through this package and must not pay
for loading an HTTP client.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from appliance.client import burn_log, shapes
    from appliance.client.api import Api
    from appliance.client.calling import Page, every
    from appliance.client.exports import export_to, import_from
    from appliance.client.handoff import hand_off
    from appliance.client.joining import grant, join, revoke
    from appliance.client.key_files import load_key
    from appliance.client.messages import KeyChanged, Messages, Received
    from appliance.client.muse import Muse
    from appliance.client.rotation import rotate
    from appliance.client.spare_keys import recover, set_spare_key
    from appliance.client.transport import Transport, Unreachable
    from appliance.protocol.errors import ApiError, Failure
    from appliance.protocol.keys import Scope, SecretKey

__all__ = [
    "Api",
    "ApiError",
    "Failure",
    "KeyChanged",
    "Messages",
    "Muse",
    "Page",
    "Received",
    "Scope",
    "SecretKey",
    "Transport",
    "Unreachable",
    "burn_log",
    "every",
    "export_to",
    "grant",
    "hand_off",
    "import_from",
    "join",
    "load_key",
    "recover",
    "revoke",
    "rotate",
    "set_spare_key",
    "shapes",
]

_NAMES_BY_MODULE = {
    "client.api": ("Api",),
    "client.calling": ("Page", "every"),
    "client.exports": ("export_to", "import_from"),
    "client.handoff": ("hand_off",),
    "client.joining": ("grant", "join", "revoke"),
    "client.key_files": ("load_key",),
    "client.messages": ("KeyChanged", "Messages", "Received"),
    "client.muse": ("Muse",),
    "client.rotation": ("rotate",),
    "client.spare_keys": ("recover", "set_spare_key"),
    "client.transport": ("Transport", "Unreachable"),
    "protocol.errors": ("ApiError", "Failure"),
    "protocol.keys": ("Scope", "SecretKey"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"appliance.{module}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
