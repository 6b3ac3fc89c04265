"""The file that a record was imported from, which is one of its external sources."""

import os
from pathlib import Path, PurePath

from msgspec.structs import replace

from appliance.protocol.records import Content, ExternalSource

MAX_SOURCES = 32
MAX_CHARACTERS = 2048


def name_of(path: PurePath) -> str:
    """A path under the home folder begins with ~, so that it is the same on the owner's other machines."""
    home = os.path.realpath(Path.home())
    named = "~" / path.relative_to(home) if path.is_relative_to(home) and home != "/" else path
    return os.fsencode(named).decode(errors="replace")[:MAX_CHARACTERS]


def with_file(content: Content, file: str | None) -> Content:
    if not file or len(content.external_sources) >= MAX_SOURCES:
        return content
    source = ExternalSource("document", file)
    return replace(content, external_sources=[*(one for one in content.external_sources if one != source), source])
