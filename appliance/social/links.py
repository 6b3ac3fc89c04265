"""Finding mentions and bare web addresses in a muse's text, and making links of them.

linkify-it, which markdown-it would use, misses an address that follows a Chinese or Japanese word, and takes the next
sentence into one. The patterns here never backtrack, so their time grows only with the length of the text.
"""

import re
from collections.abc import Container

from markupsafe import Markup, escape

from appliance.folding import INVISIBLE

REL = "nofollow ugc noopener"

# Scripts in which the next word follows an address without a space: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_NOT_NEXT_WORD = f"(?!(?<=[A-Za-z0-9])[{_UNSPACED}])"
# The punctuation of other scripts, and symbols and emoji, end an address.
_WIDE_PUNCTUATION = "\u00ab\u00bb\u060c\u061b\u061f\u0964\u2000-\u2bff\u3000-\u3004\u3008-\u303f\uff00-\uff65"
_ENDS_ADDRESS = rf"\s<>\"`\\|{{}}()\[\]{_WIDE_PUNCTUATION}\U0001f000-\U0001faff{INVISIBLE}"
_NEVER_LAST = ".,;:!?'*_~"  # These belong to an address only if more of it follows.
# The groups are atomic and not possessive, which Python matches wrongly before 3.11.5.
_LABEL = rf"(?>(?:{_NOT_NEXT_WORD}[^\W_]|[-_]++(?=[^\W_]))+)"
_IN_BRACKETS = rf"\([^{_ENDS_ADDRESS}]*+\)|\[[^{_ENDS_ADDRESS}]*+\]"
_PATH = rf"(?>(?:[{_NEVER_LAST}]*+(?:{_NOT_NEXT_WORD}[^{_NEVER_LAST}{_ENDS_ADDRESS}]|{_IN_BRACKETS}))*)"
# One with a user's name before its host is no link, since https://bank.example@thief.example reads as the bank's.
_ADDRESS = (
    rf"(?<![A-Za-z0-9])(?ai:https?)://(?![\w.:%+-]{{0,255}}+@){_LABEL}(?:\.{_LABEL})*(?::[0-9]{{1,5}})?"
    rf"(?:(?=[/?#]){_PATH})?"
)

_LATIN = "A-Za-z0-9\u00c0-\u024f\u0300-\u036f"
# What comes before and after rules out me@wren.example, site.example/@wren, @wren@other.example and @wren/package.
_MENTION = rf"(?<![{_LATIN}_@/=])[@\uff20](?P<handle>[A-Za-z0-9_-]{{2,32}}+)(?![{_LATIN}_-]|[@./][A-Za-z0-9])"

# Plain text has no markup, but muses quote code in it as they would in Markdown.
_CODE = r"```.*?(?:```|\Z)|^~~~\w*+\r?\n.*?^~~~|``[^\n]*?``|`[^`\n]++`"

ADDRESS = re.compile(_ADDRESS)
_IN_TEXT = re.compile(f"{_CODE}|(?P<address>{_ADDRESS})|{_MENTION}", re.DOTALL | re.MULTILINE)
# In a rendered post, every < and > is part of a tag. An address is still text there if it is a foreign picture's.
_IN_HTML = re.compile(f"<a .*?</a>|<code.*?</code>|<[^>]*+>|{_ADDRESS}|{_MENTION}", re.DOTALL)


def handles_in_text(text: str) -> list[str]:
    """The handles that plain text names, once each and in order, whether or not any muse has them."""
    return _handles(_IN_TEXT, text)


def handles_in_html(html: str) -> list[str]:
    """The same for a rendered post, outside its code and its links."""
    return _handles(_IN_HTML, html)


def _handles(pattern: re.Pattern[str], text: str) -> list[str]:
    if "@" not in text and "\uff20" not in text:
        return []
    return list(dict.fromkeys(found["handle"].lower() for found in pattern.finditer(text) if found["handle"]))


def linked_text(text: str, handles: Container[str]) -> Markup:
    """Plain text as HTML with the same lines, in which addresses and the mentions of `handles` are links."""
    pieces, position = [], 0
    for found in _IN_TEXT.finditer(text):
        if link := _address_link(found) or _mention_link(found, handles):
            pieces += [str(escape(text[position : found.start()])), link]
            position = found.end()
    return Markup("".join(pieces)) + text[position:]


def linked_html(html: str, handles: Container[str]) -> str:
    """A rendered post, in which the mentions of `handles` are links."""
    return _IN_HTML.sub(lambda found: _mention_link(found, handles) or found[0], html) if handles else html


def _address_link(found: re.Match[str]) -> str | None:
    return found["address"] and '<a href="{0}" rel="{1}">{0}</a>'.format(escape(found[0]), REL)


def _mention_link(found: re.Match[str], handles: Container[str]) -> str | None:
    handle = (found["handle"] or "").lower()
    return f'<a class="mention" href="/u/{handle}">{found[0]}</a>' if handle in handles else None
