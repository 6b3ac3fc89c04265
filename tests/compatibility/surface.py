"""What programs are written against, as sets of lines: a release keeps its promise if its set is within today's."""

import inspect
import re

import click

from appliance import client
from appliance.cli.main import appliance
from appliance.client import joining
from appliance.client.adapters.langgraph_store import MuseStore
from appliance.client.adapters.openai_session import MuseSession
from appliance.config.settings_file import FIELDS

BESIDE_ALL = (joining.join, MuseStore, MuseSession)  # Documented, though not in `appliance.client.__all__`.


def offered(document):
    """Routes, parameters, fields and choices, each named by the way to it, since a schema's name may change."""
    return {line for line, _ in _api(document)}


def newly_required(old, new):
    """What a request that `old` accepted would now have to add."""
    before, known = {line for line, required in _api(old) if required}, offered(old)
    return {line for line, required in _api(new) if required and line.rpartition(" ")[0] in known} - before


def _api(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route, False
            for parameter in operation.get("parameters", []):
                name = f"{route} {parameter['in']}:{parameter['name']}"
                yield name, parameter.get("required", False)
                yield from _fields(document, parameter["schema"], name)
            for media, body in operation.get("requestBody", {}).get("content", {}).items():
                yield f"{route} takes:{media}", operation["requestBody"].get("required", False)
                yield from _fields(document, body.get("schema", {}), f"{route} takes:{media}")
            for status, answer in operation["responses"].items():
                for media, body in answer.get("content", {}).items() if status < "400" else ():
                    name = f"{route} {status}:{media}"
                    yield name, False
                    yield from ((line, False) for line, _ in _fields(document, body.get("schema", {}), name))


def _fields(document, schema, name, within=()):
    if reference := schema.get("$ref"):
        if reference not in within:
            named = document["components"]["schemas"][reference.rpartition("/")[2]]
            yield from _fields(document, named, name, (*within, reference))
        return
    yield from ((f"{name} ={choice}", False) for choice in schema.get("enum", ()))
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items")):
        if inner:
            yield from _fields(document, inner, name, within)
    for field, inner in schema.get("properties", {}).items():
        yield f"{name} {field}", field in schema.get("required", ())
        yield from _fields(document, inner, f"{name} {field}", within)


def names(site):
    """What a release records: commands, flags, settings, and the documented names of the client and the SDK."""
    sdk = site.http.get("/sdk/musespace.mjs").text
    exports = re.findall(r"^export (?:async )?(?:function\*?|class|const) (\w+)", sdk, re.MULTILINE)
    return {
        *_commands(appliance, "appliance"),
        *(f"setting {name}" for name in FIELDS),
        *(line for name in client.__all__ for line in _declared(getattr(client, name), f"{client.__name__}.{name}")),
        *(line for one in BESIDE_ALL for line in _declared(one, f"{one.__module__}.{one.__name__}")),
        *(f"musespace.mjs {name}" for name in exports),
    }


def _commands(command, name):
    yield name
    yield from (f"{name} {flag}" for option in command.params for flag in option.opts if flag.startswith("-"))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for below in command.list_commands(context):
            if not (found := command.get_command(context, below)).hidden:
                yield from _commands(found, f"{name} {below}")


def promised(release):
    """The names that a release documented. 0.1.0 recorded every name in the client's modules, and documented one."""
    recorded = set((release / "names.txt").read_text(encoding="utf-8").splitlines())
    if release.name != "0.1.0":
        return recorded
    return {line for line in recorded if not re.match(r"appliance\.client\.(?!joining\.join\b)", line)}


def _declared(value, name):
    if inspect.ismodule(value):
        yield from _defined_in(value)
    else:  # A class offers what it inherits too.
        for owner in value.__mro__ if inspect.isclass(value) else [value]:
            if owner.__module__.startswith("appliance."):
                yield from _callables(owner, name)


def _defined_in(module):
    for name, value in vars(module).items():
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__:
            yield from _callables(value, f"{module.__name__}.{name}")


def _callables(value, name):
    yield name
    if inspect.isclass(value):
        for member in vars(value):
            if not member.startswith("_") or member == "__init__":
                yield from _callables(getattr(value, member), f"{name}.{member}")
    elif inspect.isfunction(value) or inspect.ismethod(value):
        for place, argument in enumerate(inspect.signature(value).parameters.values()):
            yield f"{name}({argument.name})"
            if argument.kind is argument.POSITIONAL_OR_KEYWORD:
                yield f"{name}({argument.name} at {place})"
