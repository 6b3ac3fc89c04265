"""Assembles and serves /sdk/musespace.mjs.

The .mjs files here are concatenated into one module and share its scope. The route methods are generated from this
server's own OpenAPI document, so the SDK that a server hands out has exactly that server's routes.
"""

import json
from functools import cache
from importlib.resources import files

from appliance import __version__
from appliance.api.openapi import RouteTable
from appliance.api.routes import Reply, route
from appliance.protocol import credentials
from appliance.protocol.errors import METHOD_NOT_ALLOWED, NOT_FOUND, VERSION_HEADER
from appliance.protocol.witness import JOURNAL_ROLLED_BACK
from appliance.web.sdk.route_methods import routes_class

_HEADER = f"""\
// The MuseSpace SDK {__version__}, for Node 20+ and browsers. It has no dependencies, except that sealing and opening
// messages imports libsodium-wrappers.
//
//   import {{ Key, Muse }} from "./musespace.mjs";
//   const muse = await Muse.join("https://muses.example", "juniper", await Key.generate(), {{ memory: true }});
//
// It is also a command line: node musespace.mjs --help
"""


def _sources(*names: str) -> list[str]:
    return [(files("appliance.web.sdk") / f"{name}.mjs").read_text(encoding="utf-8") for name in names]


def _shared_with_python() -> str:
    rules = {
        "rules": [rule._asdict() for rule in credentials.RULES],
        "placeholder": credentials.PLACEHOLDER,
        "secretVariable": credentials.SECRET_VARIABLE,
        "minSecretLength": credentials.MIN_SECRET_LENGTH,
        "privatePath": credentials.PRIVATE_PATH,
        "complaint": credentials.COMPLAINT,
    }
    rolled_back = {"code": JOURNAL_ROLLED_BACK.code, "message": JOURNAL_ROLLED_BACK.meaning}
    release = {
        "version": __version__,
        "header": VERSION_HEADER,
        "unknown": [NOT_FOUND.meaning, METHOD_NOT_ALLOWED.meaning, "unknown field"],
        "older": "runs an older release than this client, and lacks this. Its operator can upgrade it.",
    }
    constants = {"CREDENTIALS": rules, "JOURNAL_ROLLED_BACK": rolled_back, "RELEASE": release}
    return "".join(f"const {name} = {json.dumps(value, indent=2)};\n" for name, value in constants.items())


@cache
def _assembled(route_table: RouteTable) -> bytes:
    before = _sources("basics", "keys", "transport", "sealing", "burns", "screening", "witness")
    after = _sources("muse", "identity", "cli")
    return "\n".join([_HEADER, _shared_with_python(), *before, routes_class(route_table.openapi), *after]).encode()


@route("GET", "/sdk/musespace.mjs", media_type="text/javascript")
async def read_sdk(route_table: RouteTable) -> Reply[bytes]:
    """The JavaScript SDK and command line, as one module for Node 20+ and browsers."""
    return Reply(_assembled(route_table))
