"""Where settings come from: flags, then APPLIANCE_* variables, then DIR/appliance.toml, then defaults."""

import difflib
import os
import re
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec

from appliance import files
from appliance.config import environment
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings, reachable
from appliance.config.values import CANONICAL
from appliance.protocol.errors import BadUsage
from appliance.protocol.signing import origin_of

Values = dict[str, Any]

FORMAT_VERSION = 1
FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}

_PREFIX = "APPLIANCE_"
_COMMAND_OPTIONS = {"data", "identity", "burn_log_heads", "mcp_token", "mcp_token_file"}
_OTHER_NAMES = {"host": "listen", "port": "listen", "url": "origin"}  # What other servers call these settings.
_SECRETS = {"embeddings_key", "alert_url", "heartbeat_url"}
_LISTS = {"trusted_proxies", "screened_words"}  # In the file, these may also be arrays.
_BOOLEANS = {"on": True, "yes": True, "true": True, "1": True, "off": False, "no": False, "false": False, "0": False}


def checked(values: Mapping[str, object], source: str, base: Path) -> Values:
    """Validate settings, and return them typed and in canonical form. Relative paths start from `base`."""
    result = {}
    for spelled, value in values.items():
        name = spelled.lower().replace("-", "_")
        if name not in FIELDS:
            close = [_OTHER_NAMES[name]] if name in _OTHER_NAMES else difflib.get_close_matches(name, FIELDS, 1)
            hint = f"did you mean {close[0]}?" if close else "`appliance config show` lists them."
            raise BadUsage(f"Unknown setting {spelled} in {source}; {hint}")
        if name in result:
            raise BadUsage(f"The setting {name} is in {source} twice; remove one.")
        try:
            result[name] = None if value is None else _typed(name, value, base)
        except (ValueError, RuntimeError) as error:  # pathlib raises RuntimeError for ~name with an unknown user.
            setting = name if is_secret(name, value) else f"{name} = {value!r}"
            raise BadUsage(f"The setting {setting} in {source} is wrong: {str(error).rstrip('.')}.") from None
    return result


def is_secret(name: str, value: object) -> bool:
    """Whether a value must stay out of errors and the log. Any URL may hold a password, or a key in its query."""
    return name in _SECRETS or bool(re.search("://.*[@?]", str(value)))


def _typed(name: str, value: object, base: Path) -> object:
    """Convert one value to its setting's type. An empty string gives None, which means the default."""
    field = FIELDS[name]
    if isinstance(value, list) and name in _LISTS and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    if isinstance(value, str):
        text = value.strip()
        if not text:
            return None
        if isinstance(field.default, bool):
            return _BOOLEANS[_one_of(_BOOLEANS, text, "on or off")]
        if choices := get_args(get_args(field.type)[0]):
            return _one_of(choices, text, f"one of {', '.join(choices)}")
        value = text
    value = msgspec.convert(value, field.type, strict=False)
    return CANONICAL[name](str(value), base) if name in CANONICAL else value


def _one_of(choices: Container[str], text: str, described: str) -> str:
    if text.lower() not in choices:
        raise ValueError(f"must be {described}")
    return text.lower()


def _without_none(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None}


def from_flags(flags: Mapping[str, object]) -> Values:
    return _without_none(checked(flags, "the command line", Path.cwd()))


def variables() -> dict[str, str]:
    """The environment variable that gives each setting, by the setting's name, which may be misspelt."""
    found = {}
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        if not variable.startswith(_PREFIX) or name in _COMMAND_OPTIONS or environment.is_service_link(variable):
            continue
        if (stem := name.removesuffix(environment.FILE_SUFFIX.lower())) in FIELDS:
            name = stem
        if value.strip() or name not in FIELDS:
            found[name] = variable
    return found


def from_environment() -> Values:
    values: Values = {}
    for name, variable in variables().items():
        text = environment.variable(variable[: len(_PREFIX + name)])  # Without its _FILE.
        values |= checked({name: text}, variable, Path.cwd())
    return _without_none(values)


def from_file(data: DataDir) -> Values:
    try:
        values = tomllib.loads(data.settings.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise BadUsage(f"{data.settings} is not TOML in UTF-8: {error}.") from None
    if (version := values.pop("version", FORMAT_VERSION)) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise BadUsage(f"{data.settings} has version {version!r}, and this release reads version {FORMAT_VERSION}.")
    values = checked(values, str(data.settings), data.path)
    for name, value in values.items():
        if value is None and FIELDS[name].default != "":  # A blanked `registration` must not quietly mean open.
            raise BadUsage(f"The setting {name} = '' in {data.settings} is wrong: give it a value, or remove the line.")
    return _without_none(values)


def complete(data: DataDir, values: Values) -> Settings:
    """Build Settings, filling in the defaults that depend on other settings or on the data directory."""
    settings = Settings(**{"listen": "[::]:443"} | values if values.get("domain") else values)
    host, _, port = settings.listen.rpartition(":")
    origin = f"{'https' if settings.uses_tls else 'http'}://{settings.domain or reachable(host)}:{port}"
    return msgspec.structs.replace(
        settings,
        origin=settings.origin or origin_of(origin),
        http_listen=settings.http_listen or (f"{host}:80" if settings.uses_acme else ""),
        authority=settings.authority or f"{data.path}.authority",
        backups=settings.backups or str(data.path / "backups"),
        continuous_seconds=values.get("continuous_seconds", default_continuous_seconds(settings.backups)),
    )


def default_continuous_seconds(backups: str) -> float:
    return 5 if backups.startswith("s3://") else 1  # Object stores charge for each request.


def after_move(data: DataDir, running: Settings) -> Settings:
    """A running server's settings, with the places that `offsite` or `authority move` has just saved."""
    saved = from_file(data)
    backups = saved.get("backups") or running.backups
    seconds = (saved | from_environment()).get("continuous_seconds", default_continuous_seconds(backups))
    return msgspec.structs.replace(running, authority=saved["authority"], backups=backups, continuous_seconds=seconds)


def require_outside(data: DataDir, authority: str) -> None:
    if Path(authority).is_relative_to(data.path):
        raise BadUsage(f"The authority must be outside {data}, or copying that folder back would roll it back too.")


def load(data: DataDir, flags: Values | None = None) -> Settings:
    saved = from_file(data)
    settings = complete(data, saved | from_environment() | (flags or {}))
    require_outside(data, settings.authority)
    if data.database.exists() and settings.authority != (saved_authority := complete(data, saved).authority):
        raise BadUsage(
            f"The authority of {data} is {saved_authority}, not {settings.authority}; an instance has only one."
            " If you moved it yourself, say so with `appliance config set authority`."
        )
    return settings


def save(data: DataDir, values: Values) -> None:
    """Change these settings in the file, keeping its comments and everything else. None removes one."""
    import tomlkit  # Slow to import, and most starts save nothing.

    require_outside(data, values.get("authority") or "")
    files.make_folder(data.path)
    blank = f"# `appliance config show` explains every setting.\nversion = {FORMAT_VERSION}\n"
    try:
        document = tomlkit.parse(data.settings.read_text(encoding="utf-8-sig") if data.settings.exists() else blank)
    except ValueError as error:
        raise BadUsage(f"{data.settings} is not TOML in UTF-8: {error}.") from None
    for name, value in values.items():
        for spelled in [key for key in document if key != name and key.lower().replace("-", "_") == name]:
            del document[spelled]
        if value is None:
            document.pop(name, None)
        elif name == "authority" and value == f"{data.path}.authority":
            document[name] = f"../{data.path.name}.authority"  # So that the two folders can be moved together.
        else:
            document[name] = value
    files.write(data.settings, tomlkit.dumps(document).encode(), replace=True)
