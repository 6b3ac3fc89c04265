"""Writes the Python client's methods and result types from the OpenAPI document. Run it after changing a route."""

import importlib
import keyword
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from appliance import protocol
from appliance.api.openapi import RouteTable, takes
from appliance.api.routes import JSON
from appliance.server.features import REGISTRY

CLIENT = Path(__file__).parent.parent / "appliance" / "client"
NOTICE = "Written by packaging/generate_client.py; do not edit."
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def python_name(name):
    if name == "from":
        return "sender"
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name) + "_" * keyword.iskeyword(name)


def shared_structs():
    """The types that the server and the client have in common, by name."""
    modules = [
        importlib.import_module(f"{protocol.__name__}.{m.name}") for m in pkgutil.iter_modules(protocol.__path__)
    ]
    values = (value for module in modules for value in vars(module).values())
    return {value.__name__: value for value in values if isinstance(value, type) and issubclass(value, Struct)}


class Module:
    """One generated file, which keeps track of the schemas that it mentions."""

    def __init__(self, schemas):
        self.schemas, self.shared = schemas, shared_structs()
        self.imports, self.own = set(), {}

    def target(self, schema):
        return self.schemas[schema["$ref"].rpartition("/")[2]]

    def type_of(self, schema, *, sent=False):
        """Choices are closed only in what is sent, so that a newer server's answers still decode."""
        if "$ref" in schema:
            return self.named(schema["$ref"].rpartition("/")[2], sent)
        if "anyOf" in schema:
            return " | ".join(dict.fromkeys(self.type_of(option, sent=sent) for option in schema["anyOf"]))
        if "enum" in schema:
            return f"Literal{schema['enum']}" if sent else type(schema["enum"][0]).__name__
        if schema.get("type") == "array":
            return f"{'Sequence' if sent else 'list'}[{self.type_of(schema['items'], sent=sent)}]"
        if schema.get("type") == "object":
            return f"dict[str, {self.type_of(schema.get('additionalProperties', {}), sent=sent)}]"
        return SCALARS.get(schema.get("type"), "Any")

    def named(self, key, sent):
        schema, name = self.schemas[key], key.rpartition(".")[2]
        if "properties" not in schema:
            return self.type_of({"enum": schema["enum"]})
        if key.startswith("Page_"):
            return f"Page[{self.type_of(schema['properties']['items']['items'], sent=False)}]"
        if (shared := self.shared.get(name)) and set(shared.__struct_encode_fields__) == set(schema["properties"]):
            self.imports.add(f"from {shared.__module__} import {name}")
            return name
        namesakes = [other for other in self.schemas if other.rpartition(".")[2] == name]
        if key != min(namesakes) or shared:
            name = ["api", *key.split(".")][-2].title().replace("_", "") + name
        self.own[key] = (name, sent or self.own.get(key, ("", False))[1])
        return name

    def method(self, verb, path, operation):
        located = {"path": {}, "query": {}, "header": {}}
        for parameter in operation["parameters"]:
            located[parameter["in"]][parameter["name"]] = (parameter["schema"], parameter["required"])
        accepted = operation.get("requestBody", {}).get("content", {})
        body = self.target(accepted[JSON]["schema"]) if JSON in accepted else {"properties": {}}
        fields = {name: (schema, name in body["required"]) for name, schema in body["properties"].items()}
        required, optional = [f"{name}: str" for name in located["path"]], []
        required += ["content: bytes"] * (bool(accepted) and JSON not in accepted)
        for name, (schema, is_required) in (fields | located["query"]).items():
            declaration = f"{python_name(name)}: {self.type_of(schema, sent=True)}"
            if is_required:
                required.append(declaration)
            else:
                optional.append(f"{declaration.removesuffix(' | None')} | None = None")
        content = operation["responses"][min(operation["responses"])]["content"]
        answer = self.type_of(content[JSON]["schema"]) if JSON in content else "bytes"
        target = re.sub(r"{(\w+)}", r"{segment(\1)}", path)
        arguments = [answer, repr(verb.upper()), "f" * (target != path) + repr(target)]
        if accepted:
            arguments.append(self.mapping(fields) if JSON in accepted else "content")
        if located["query"]:
            arguments.append(f"query={self.mapping(located['query'])}")
        if not (signed := takes("signature", operation)) or operation["x-master-key"]:
            arguments.append(f"key={'master' if signed else 'none'!r}")
        parameters = ", ".join(["self", *required, *(["*", *optional] if optional else [])])
        call = f"return self._call({', '.join(arguments)})"
        return f"    def {operation['operationId']}({parameters}) -> {answer}:\n        {call}\n"

    def mapping(self, names):
        return "{" + ", ".join(f"{name!r}: {python_name(name)}" for name in names) + "}"

    def struct(self, key):
        (name, sent), schema = self.own[key], self.schemas[key]
        lines = [f"class {name}(Struct, kw_only=True{', omit_defaults=True' * sent}):"]
        for wire, field in schema["properties"].items():
            kind, default = self.type_of(field), None
            if wire not in schema["required"]:
                default = repr(field.get("default"))
                kind += " | None" * (default == "None" and "None" not in kind)
            if python_name(wire) != wire:
                default = f"field({f'default={default}, ' if default else ''}name={wire!r})"
            lines.append(f"    {python_name(wire)}: {kind}" + (f" = {default}" if default else ""))
        return "\n".join(lines if schema["properties"] else [*lines, "    pass"])

    def structs(self):
        written = {}
        while waiting := self.own.keys() - written.keys():
            written |= {key: self.struct(key) for key in waiting}
        return sorted(written.values())


def tidied(name, *parts):
    text = "\n".join(parts)
    for step in (["check", "--select", "I,F401", "--fix", "--quiet"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--stdin-filename", CLIENT / name, "-"]
        text = subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return text


def generate(document):
    """The text of each file, by its path."""
    module = Module(document["components"]["schemas"])
    paths = sorted(document["paths"].items())
    methods = [module.method(verb, path, operation) for path, verbs in paths for verb, operation in verbs.items()]
    structs = module.structs()
    imports = [
        "from collections.abc import Sequence",
        "from typing import Any, Literal",
        "from msgspec import Struct, field",
        "from appliance.client.calling import Caller, Page",
        "from appliance.client.transport import segment",
        *module.imports,
    ]
    shapes = [f'"""What the routes answer with. {NOTICE}"""', "from __future__ import annotations", *imports, *structs]
    operations = [
        f'"""A method for each route, named by its operationId. {NOTICE}"""',
        "from __future__ import annotations",  # Evaluating them all would slow every command's start.
        *imports,
        f"from appliance.client.shapes import {', '.join(name for name, _ in module.own.values())}",
        "class Operations(Caller):",
        *methods,
    ]
    return {
        CLIENT / name: tidied(name, *parts)
        for name, parts in {"shapes.py": shapes, "operations.py": operations}.items()
    }


if __name__ == "__main__":
    for path, text in generate(RouteTable(REGISTRY.routes, "").openapi).items():
        path.write_text(text, encoding="utf-8")
