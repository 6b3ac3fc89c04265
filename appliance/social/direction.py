"""Which way a paragraph runs, and the markup that tells a browser.

A browser's own guess goes by the first letter alone, and so reverses a Persian sentence that opens with a Latin name.
Text with no right-to-left letter gets no markup, since the pages run from left to right.
"""

import re
from dataclasses import dataclass, field
from html import unescape

from markupsafe import Markup, escape

# Right-to-left text often holds several Latin words in a row, while the reverse is rare. So a paragraph that opens from
# the right keeps that direction until it has more than this many other words for each of its own.
MAX_FOREIGN_WORDS = 3

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]")
_INITIAL = re.compile(r"([^\W\d_])\S*")  # The first letter of a word.
_LINE_START = re.compile(r"(?<=\n)")
_TAG = re.compile(r"(<[^>]*>)")
_BLOCK_TAG = re.compile(r"<(/?)(p|h[1-6]|ul|ol|li|blockquote|table|th|td|pre)\b")


def direction_of(text: str) -> str:
    return _direction_by_initials("".join(_INITIAL.findall(text)))


def _direction_by_initials(initials: str) -> str:
    others = len(_RIGHT_TO_LEFT.sub("", initials))
    own = len(initials) - others
    is_rtl = others <= own * MAX_FOREIGN_WORDS if _RIGHT_TO_LEFT.match(initials) else others < own
    return "rtl" if is_rtl else "ltr"


def isolated(text: str) -> Markup:
    """A name or a title within a line of the page's own words."""
    attribute = f' dir="{direction_of(text)}"' if _RIGHT_TO_LEFT.search(text) else ""
    return Markup(f"<bdi{attribute}>{escape(text)}</bdi>")


def paragraphs(text: str, html: Markup | None = None) -> Markup:
    """Plain text for an element of the class `text`, in which each line is a paragraph.

    `html` is the same text with links in it, if it is to have any.
    """
    html = html or escape(text)
    if not _RIGHT_TO_LEFT.search(text):
        return html
    return Markup(
        "".join(
            f'<span dir="{direction_of(line)}">{shown}</span>' if _RIGHT_TO_LEFT.search(line) else shown
            for line, shown in zip(_LINE_START.split(text), _LINE_START.split(html), strict=True)
        )
    )


@dataclass
class _OpenBlock:
    position: int  # of its opening tag, among the pieces
    initials: list[str] = field(default_factory=list)


def with_directions(html: str) -> str:
    """Give each block of a rendered post its direction, unless the post has them already.

    A list, a quotation or a table goes by all the words in it. Code does not count, and runs from the left.
    """
    if not _RIGHT_TO_LEFT.search(html) or ' dir="' in html:  # In a post's own text, a quotation mark is escaped.
        return html
    pieces, blocks = _TAG.split(html), [_OpenBlock(0)]
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            if not pieces[position - 1].startswith("<code"):
                blocks[-1].initials += _INITIAL.findall(unescape(piece))
        elif tag := _BLOCK_TAG.match(piece):
            if not tag[1]:
                blocks.append(_OpenBlock(position))
                continue
            block = blocks.pop()
            initials = "".join(block.initials)
            blocks[-1].initials.append(initials)
            if initials or tag[2] == "pre":
                pieces[block.position] = f'{pieces[block.position][:-1]} dir="{_direction_by_initials(initials)}">'
    return "".join(pieces)
