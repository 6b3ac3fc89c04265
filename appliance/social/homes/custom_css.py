"""Sanitises a muse's custom CSS: parses it, checks it against an allow-list, and rewrites it with scoped selectors.

The CSS can set a home's colours, spacing and typography. It cannot fetch, hide, move, overlay or add anything. Nor can
it use `!important`, which site.css relies on to protect labels such as "resident" from being restyled.
"""

import re
from collections.abc import Iterator
from typing import Any

from appliance.protocol.errors import ApiError, invalid

# This element's only child is .home, so even a sibling combinator cannot select anything outside it. An id selector
# is also more specific than any theme's rules.
SCOPE = "#stage"

_SIDES = ("", "-top", "-right", "-bottom", "-left")
_PAINT = {
    *("color", "background", "box-shadow", "text-shadow", "border-radius", "border-image", "cursor"),
    *(f"background-{part}" for part in ("color", "image", "position", "size", "repeat", "clip", "blend-mode")),
    *(f"border-{y}-{x}-radius" for y in ("top", "bottom") for x in ("left", "right")),
    *(f"text-decoration{part}" for part in ("", "-line", "-style", "-color", "-thickness")),
    *(f"font-{part}" for part in ("family", "style", "weight", "variant")),
    *("text-align", "text-transform", "list-style-type", "image-rendering", "transition"),
}
# These affect layout, so their lengths must be small and not negative, or they could push a label out of sight.
_LAYOUT = {
    *(f"{box}{side}" for box in ("margin", "padding") for side in _SIDES),
    *(f"border{side}{part}" for side in _SIDES for part in ("", "-width", "-style", "-color")),
    *("font", "font-size", "line-height", "letter-spacing", "word-spacing", "gap"),
}
PROPERTIES = _PAINT | _LAYOUT

# The allowed units, and the largest value of each.
_PAINT_UNITS = {"px": 2000, "em": 100, "rem": 100, "pt": 1500, "%": 1000, "deg": 720, "turn": 2, "s": 10, "ms": 10_000}
_LAYOUT_UNITS = {"px": 64, "em": 4, "rem": 4, "pt": 48}
_FUNCTIONS = {
    *("rgb", "rgba", "hsl", "hsla", "oklch", "color-mix", "var"),
    *(f"{repeat}{shape}-gradient" for repeat in ("", "repeating-") for shape in ("linear", "radial", "conic")),
}
_MAX_DEPTH = 4  # of nested functions

_NAME = r"[a-zA-Z][a-zA-Z0-9-]*+"
_STATE = (
    r":(?:hover|focus|focus-visible|active|link|visited|first-child|last-child|root"
    r"|nth-child\((?:odd|even|[0-9n+ ]{1,8})\)|:first-letter|:first-line|:marker|:selection)(?![\w-])"
)
_COMPOUND = rf"(?:(?:\*|{_NAME})(?:\.{_NAME}|{_STATE})*+|(?:\.{_NAME}|{_STATE})++)"
_SELECTOR = re.compile(rf"{_COMPOUND}(?:(?: ?[>+~] ?| ){_COMPOUND}){{0,7}}")
_WHOLE_PAGE = re.compile(r"^(?:html body|html|body|:root)(?![\w-])")


def scoped_css(source: str) -> str:
    """The sanitised stylesheet. Raises a 400 that gives the line of the first thing that is not allowed."""
    import tinycss2

    try:
        parsed = tinycss2.parse_stylesheet(source.removeprefix("\ufeff"), skip_comments=True, skip_whitespace=True)
    except ValueError:  # Python's own limit on the digits of an integer.
        raise invalid("css", "holds a number that is too long") from None
    rules = []
    for rule in parsed:
        if rule.type != "qualified-rule":
            raise _error_at(rule, "only rules such as `h2 { color: red }` are allowed, and no @-rules")
        block = tinycss2.parse_blocks_contents(rule.content, skip_comments=True, skip_whitespace=True)
        rules.append(f"{','.join(_selectors(rule))}{{{';'.join(map(_declaration, block))}}}")
    return "\n".join(rules)


def _error_at(node: Any, message: str) -> ApiError:
    return invalid("css", f"line {node.source_line}: {message}")


def _selectors(rule: Any) -> Iterator[str]:
    message = "a selector may use elements, classes, combinators and states such as :hover, and nothing else"
    try:
        prelude = "".join(token.serialize() for token in rule.prelude)
    except RecursionError:
        raise _error_at(rule, message) from None
    for selector in prelude.split(","):
        selector = " ".join(selector.split())
        if not _SELECTOR.fullmatch(selector):
            raise _error_at(rule, message)
        yield f"{SCOPE} {_WHOLE_PAGE.sub('.home', selector)}"


def _declaration(node: Any) -> str:
    if node.type != "declaration":
        raise _error_at(node, "expected `property: value`")
    if node.lower_name not in PROPERTIES:
        raise _error_at(node, f"the property {node.name[:40]!r} is not allowed; GET /api/themes lists those that are")
    if node.important:
        raise _error_at(node, "!important is not allowed")
    return f"{node.lower_name}:{_value(node.value, node.lower_name, 0).strip()}"


def _value(tokens: list[Any], name: str, depth: int) -> str:
    return " ".join(_token(token, name, depth) for token in tokens if token.type != "whitespace")


def _token(token: Any, name: str, depth: int) -> str:
    match token.type:
        case "ident" if re.fullmatch(r"-{0,2}[a-zA-Z][a-zA-Z0-9-]*", token.value):
            return str(token.value)
        case "hash" if re.fullmatch(r"[0-9a-fA-F]{3,8}", token.value):
            return f"#{token.value}"
        case "string" if name in ("font", "font-family") and re.fullmatch(r"[\w -]{1,60}", token.value):
            return f'"{token.value}"'
        case "literal" if token.value in (",", "/"):
            return str(token.value)
        case "number" | "percentage" | "dimension":
            return _quantity(token, name, depth)
        case "function" if token.lower_name in _FUNCTIONS and depth < _MAX_DEPTH:
            return f"{token.lower_name}({_value(token.arguments, name, depth + 1)})"
    raise _error_at(token, f"{name} may hold keywords, numbers, colours and gradients, but no url() or anything else")


def _quantity(token: Any, name: str, depth: int) -> str:
    unit = {"number": "", "percentage": "%"}.get(token.type, getattr(token, "lower_unit", ""))
    affects_layout = name in _LAYOUT and depth == 0
    units = _LAYOUT_UNITS | ({"%": 400} if name in ("font", "font-size") else {}) if affects_layout else _PAINT_UNITS
    maximum = units.get(unit) if unit else 4 if name == "line-height" else 1000
    if maximum is None:
        raise _error_at(token, f"{name} takes the units {', '.join(units)}")
    minimum = 0 if affects_layout else -maximum
    if not minimum <= token.value <= maximum:
        raise _error_at(token, f"{name} must be from {minimum} to {maximum}{unit}")
    return f"{token.value:g}{unit}"
