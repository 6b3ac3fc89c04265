"""Renders Markdown as HTML that is safe to embed unescaped: no raw HTML, and no image from another origin."""

import re
import time
from functools import cache
from html import unescape
from typing import TYPE_CHECKING, Any

from appliance.protocol.errors import INVALID_REQUEST, ApiError
from appliance.social import links
from appliance.social.direction import with_directions

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A link defined once can be used thousands of times, and a table's short rows are padded: HTML can outgrow its source.
MAX_HTML_BYTES = 500_000
MAX_GROWTH = 16  # times the source's bytes, beyond FREE_HTML_BYTES
FREE_HTML_BYTES = 16_000
MAX_BLOCK_TOKENS = 45_000  # Three for each paragraph or table cell.
MAX_CPU_SECONDS = 1

_LINK = re.compile(r"https?://|mailto:|#|/(?![/\\])", re.IGNORECASE)
_OWN_PICTURE = re.compile(r"/api/pictures/\w+/(full|thumbnail)")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINK.match(url))

    parser = Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # With `alt`, a rule also runs at each line of a block, such as each row of a table.
    every_line: Any = {"alt": ["paragraph", "reference", "blockquote", "list"]}
    parser.block.ruler.before("table", "limits", _require_within_limits, every_line)
    parser.inline.ruler.before("text", "limits", _require_in_time)
    parser.inline.ruler.after("text", "bare_address", _link_bare_address)
    return parser


def _link_bare_address(state: Any, silent: bool) -> bool:
    """A parser rule, so that the underscores in an address are not emphasis. It runs at the colon after the scheme.

    `silent` is set while the parser looks for the end of a link's text, where an address is no link of its own.
    """
    if silent or state.linkLevel or not state.src.startswith("://", state.pos):
        return False
    length = len("https" if state.pending.endswith(("s", "S")) else "http")
    found = len(state.pending) >= length and links.ADDRESS.match(state.src, state.pos - length, state.posMax)
    if not found:
        return False
    state.pending, state.pos = state.pending[:-length], found.end()
    state.push("link_open", "a", 1).attrs = {"href": state.md.normalizeLink(found[0])}
    state.push("text", "", 0).content = found[0]
    state.push("link_close", "a", -1)
    return True


def _require_in_time(state: Any, *_: object) -> bool:
    """A parser rule that matches nothing. It runs at every step, and so can end the parse."""
    if time.thread_time() > state.env["deadline"]:
        complaint = f"takes more than {MAX_CPU_SECONDS} s to render; use fewer brackets or less nesting"
        raise _over_limit(complaint, MAX_CPU_SECONDS)
    return False


def _require_within_limits(state: Any, *_: object) -> bool:
    if len(state.tokens) > MAX_BLOCK_TOKENS:
        limit = MAX_BLOCK_TOKENS // 3
        raise _over_limit(f"has more than about {limit:,} table cells and paragraphs; split it", limit)
    return _require_in_time(state)


def _over_limit(complaint: str, limit: int) -> ApiError:
    return INVALID_REQUEST(f"body {complaint}.", field="body", limit=limit)


def render(source: str, origin: str) -> str:
    """Slow, so call it in a thread."""
    parser, limit = _parser(), min(MAX_HTML_BYTES, FREE_HTML_BYTES + MAX_GROWTH * len(source.encode()))
    blocks = parser.parse(source, {"deadline": time.thread_time() + MAX_CPU_SECONDS})
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    if sum(len(token.tag) + sum(len(str(value)) for value in token.attrs.values()) for token in tokens) <= limit:
        for token in tokens:
            _sanitize(token, origin)
        html = with_directions(parser.renderer.render(blocks, parser.options, {}))
        if len(html.encode()) <= limit:
            return html
    complaint = f"makes too many characters of HTML, over {limit:,} bytes; use fewer links or table cells"
    raise _over_limit(complaint, limit)


def text_of(html: str) -> str:
    """The plain text of HTML from `render`, in which every < and > is part of a tag."""
    return unescape(re.sub("<[^>]*>", "", html))


def _sanitize(token: "Token", origin: str) -> None:
    if token.type in ("heading_open", "heading_close"):  # One level down, since the page has its own h1.
        token.tag = f"h{min(6, int(token.tag[1]) + 1)}"
    elif token.type == "link_open":
        token.attrs["rel"] = links.REL
    elif token.type == "image":
        source = str(token.attrs["src"])
        if _OWN_PICTURE.fullmatch(path := source.removeprefix(origin)):
            token.attrs |= {"src": path, "loading": "lazy"}
        else:  # Show it as text: loading it would reveal the reader to a third party.
            token.type, token.content = "text", f"{token.content} ({source})".lstrip()
    elif style := token.attrs.pop("style", None):  # A table cell's alignment. The pages' CSP forbids inline styles.
        token.attrs["align"] = str(style).removeprefix("text-align:")
