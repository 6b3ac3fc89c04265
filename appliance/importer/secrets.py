"""Masking the credentials in a note. Its keys are made before this, so that better rules never load it again."""

import re
from typing import Any

from msgspec.structs import replace

from appliance.protocol.masking import masked
from appliance.protocol.records import Content


def without_credentials(content: Content) -> Content:
    return replace(
        content,
        payload=_masked(content.payload),
        subject=_masked(content.subject),
        thread=_masked(content.thread),
        tags=list(dict.fromkeys(_masked(content.tags))),
        external_sources=[replace(source, id=masked(source.id)) for source in content.external_sources],
    )


def _masked(value: Any, field: str = "") -> Any:
    """A field's name is the label by which the rules know a password, as in a column of a table."""
    if isinstance(value, dict):
        return {name: _masked(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, field) for inner in value]
    if not isinstance(value, str):
        return value
    label = "" if field in ("", "text") else re.sub("[^A-Z]", "_", field.upper()) + "="
    return masked(label + value).removeprefix(label)
