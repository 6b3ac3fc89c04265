"""Generates the SDK's method for every route, with JSDoc types, from the OpenAPI document."""

import json
import re
from collections.abc import Iterator
from typing import Any

from appliance.api.openapi import takes

Schema = dict[str, Any]

_PARAMETER = re.compile(r"{(\w+)}")
_PLAIN_TYPES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
# Schemas whose names JavaScript or the hand-written part of the SDK has taken.
_RESERVED_NAMES = {"Key", "Muse", "Signer", "Identity", "Membership", "Letter", "Record", "Request", "Response"}


def routes_class(document: Schema) -> str:
    typedefs = [_typedef(name, schema) for name, schema in document["components"]["schemas"].items()]
    routes = [
        (method.upper(), path, operation)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    master_only = "".join(
        f"  new RegExp({json.dumps(f'^{method} ' + _PARAMETER.sub('[^/]+', path) + '$')}),\n"
        for method, path, operation in routes
        if operation.get("x-master-key")
    )
    methods = "\n".join(_method(*route) for route in routes)
    return "\n".join(
        [
            *typedefs,
            f"const MASTER_KEY_ROUTES = [\n{master_only}];\n",
            "/** A method for every route, named for its operationId in /openapi.json. */",
            f"class Routes extends Transport {{\n{methods}}}\n",
        ]
    )


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda letter: letter[1].upper(), name)


def _type_name(schema_name: str) -> str:
    name = _camel(re.sub(r"\W", "_", schema_name).strip("_"))
    return f"{name}Json" if name in _RESERVED_NAMES else name


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return _type_name(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " | ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if schema.get("type") == "array":
        return f"Array<{_type(schema.get('items') or {})}>"
    if schema.get("type") == "object":
        return f"Record<string, {_type(schema.get('additionalProperties') or {})}>"
    return _PLAIN_TYPES.get(schema.get("type", ""), "any")


def _comment(lines: list[str], indent: str = "") -> str:
    inside = (" ".join(line.replace("*/", "* /").split()) for line in lines if line)
    return f"{indent}/**\n" + "".join(f"{indent} * {line}\n" for line in inside) + f"{indent} */\n"


def _tag(tag: str, kind: str, name: str, optional: bool) -> str:
    return f"@{tag} {{{kind}}} {f'[{name}]' if optional else name}"


def _typedef(name: str, schema: Schema) -> str:
    if not schema.get("properties"):
        return _comment([f"@typedef {{{_type(schema)}}} {_type_name(name)}"])
    properties = [
        _tag("property", _type(field), key, key not in schema["required"]) + f" {field.get('description', '')}"
        for key, field in schema["properties"].items()
    ]
    return _comment([schema.get("description", ""), f"@typedef {{object}} {_type_name(name)}", *properties])


def _content_type(content: Schema) -> str:
    [(media_type, media)] = content.items()
    if "schema" in media and media_type == "application/json":
        return _type(media["schema"])
    return "string" if media_type.startswith("text/") else "Uint8Array"


def _arguments(operation: Schema) -> Iterator[tuple[str, str, bool]]:
    """Yields each argument's name, its type, and whether it is optional."""
    parameters = operation["parameters"]
    yield from ((_camel(found["name"]), "string | number", False) for found in parameters if found["in"] == "path")
    if body := operation.get("requestBody"):
        yield "body", _content_type(body["content"]), not body["required"]
    if query := [found for found in parameters if found["in"] == "query"]:
        fields = (f"{found['name']}{'' if found['required'] else '?'}: {_type(found['schema'])}" for found in query)
        yield "query", f"{{{', '.join(fields)}}}", not any(found["required"] for found in query)
    yield "options", "CallOptions", True


def _method(method: str, path: str, operation: Schema) -> str:
    arguments = list(_arguments(operation))
    names = [name for name, _, _ in arguments]
    success = next(iter(operation["responses"].values()))
    tags = [_tag("param", kind, name, optional) for name, kind, optional in arguments]
    comment = _comment(
        [operation["summary"], *tags, f"@returns {{Promise<{_content_type(success['content'])}>}}"], "  "
    )
    target = _PARAMETER.sub(lambda found: f"${{encodeURIComponent({_camel(found[1])})}}", path)
    options = [*([] if takes("signature", operation) else ["signer: null"]), "...options", *({"query"} & set(names))]
    call = f'this.call("{method}", `{target}`, {"body" if "body" in names else "null"}, {{ {", ".join(options)} }})'
    return f"{comment}  {_camel(operation['operationId'])}({', '.join(names)}) {{\n    return {call};\n  }}\n"
