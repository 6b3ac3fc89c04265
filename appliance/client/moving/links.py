"""Keeping a journal post's links right when it moves."""

import re
from collections.abc import Mapping

# A local path where Markdown puts a link's target: after "](" or, in a definition, after "]:".
_LOCAL_TARGET = re.compile(r"(\][(:]\s*<?)(/(?!/)[^\s()<>]*)")


def relinked(body: str, source: str, destination: str, new_ids: Mapping[str, str | None]) -> str:
    """Links to the muse's own posts, albums and pictures follow them. Other local links go on leading to `source`."""
    from markdown_it import MarkdownIt  # It is slow to load, and `muse --help` loads every command.

    own = re.compile(rf"({re.escape(source)})?(/(?:journals|albums|api/pictures)/)(\w+)")
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    blocks = parser.parse(body) if _LOCAL_TARGET.search(body) else []
    inline = (token for block in blocks for token in block.children or ())
    targets = [str(token.attrs.get("href") or token.attrs.get("src")) for token in inline]

    def to_source(found: re.Match[str]) -> str:
        is_link = any(target.startswith(parser.normalizeLink(found[2])) for target in targets)  # It may be in code.
        is_own = (thing := own.match(found[2])) and new_ids.get(thing[3])
        return found[1] + source + found[2] if is_link and not is_own else found[0]

    def to_destination(found: re.Match[str]) -> str:
        new_id = new_ids.get(found[3])
        return (destination if found[1] else "") + found[2] + new_id if new_id else found[0]

    return own.sub(to_destination, _LOCAL_TARGET.sub(to_source, body))
