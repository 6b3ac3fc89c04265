"""The markers in ChatGPT's answers, which its app shows as links and widgets. They use private-use characters."""

import re
from contextlib import suppress

import msgspec

from appliance.importer.raw_notes import Context

_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")
_LEFT_OVER = re.compile(r"[\ue200-\ue206]|【[\d:]+†[^【】]*】")  # The second is an older form of citation.
_WITHOUT_WORDS = {
    *("cite", "filecite", "memcite", "i", "image", "image_group", "genui", "navlist", "filenavlist", "products"),
    *("finance", "forecast", "schedule", "standing", "map"),
}


def without_citations(text: str) -> str:
    """Messages' keys are made from this, so it must never change."""
    return _CITATION.sub("", text).strip()


def plain_text(text: str, context: Context) -> str:
    return _LEFT_OVER.sub("", _MARKER.sub(lambda marker: _words(marker[1], context), text)).strip()


def _words(marker: str, context: Context) -> str:
    name, first, second, *_ = [*marker.split("\ue202"), "", ""]
    if name in ("entity", "product_entity", "product"):  # As in ["city", "Ghent", "Belgium"].
        with suppress(ValueError, IndexError, RecursionError):
            return str(msgspec.json.decode(first, type=list)[:2][-1])
        return first
    if name in ("url", "video", "link_title"):
        return f"{first} ({second})" if second.startswith(("http://", "https://")) else first
    if name in _WITHOUT_WORDS:
        context.skip("pictures and widgets in answers")
    else:
        context.not_understood(f"ChatGPT's marker {name[:40]!r}")
    return ""
