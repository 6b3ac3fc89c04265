"""Renders Markdown as HTML that is safe to embed unescaped: no raw HTML, and no image from another origin."""

import re
from functools import cache
from html import unescape
from typing import TYPE_CHECKING

from appliance.protocol.errors import invalid

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A link defined once can be used thousands of times, and a table's short rows are padded: HTML can outgrow its source.
MAX_HTML = 500_000

_LINK = re.compile(r"https?://|mailto:|#|/(?![/\\])", re.IGNORECASE)
_OWN_PICTURE = re.compile(r"/api/pictures/\w+/(full|thumbnail)")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINK.match(url))

    return Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def render(source: str, origin: str) -> str:
    parser = _parser()
    blocks = parser.parse(source)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    size = sum(len(token.tag) + sum(len(str(value)) for value in token.attrs.values()) for token in tokens)
    for token in tokens:
        _sanitize(token, origin)
    if size > MAX_HTML or len(html := parser.renderer.render(blocks, parser.options, {})) > MAX_HTML:
        raise invalid("body", f"makes more than {MAX_HTML:,} characters of HTML; use fewer links or table cells")
    return str(html)


def text_of(html: str) -> str:
    """The plain text of HTML from `render`, in which every < and > is part of a tag."""
    return unescape(re.sub("<[^>]*>", "", html))


def _sanitize(token: "Token", origin: str) -> None:
    if token.type in ("heading_open", "heading_close"):  # One level down, since the page has its own h1.
        token.tag = f"h{min(6, int(token.tag[1]) + 1)}"
    elif token.type == "link_open":
        token.attrs["rel"] = "nofollow ugc noopener"
    elif token.type == "image":
        source = str(token.attrs["src"])
        if _OWN_PICTURE.fullmatch(path := source.removeprefix(origin)):
            token.attrs |= {"src": path, "loading": "lazy"}
        else:  # Show it as text: loading it would reveal the reader to a third party.
            token.type, token.content = "text", f"{token.content} ({source})".lstrip()
    elif style := token.attrs.pop("style", None):  # A table cell's alignment. The pages' CSP forbids inline styles.
        token.attrs["align"] = str(style).removeprefix("text-align:")
