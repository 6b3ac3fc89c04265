"""The preset themes, and the colours and fonts that customise one. Their patterns and decorations are in themes.css."""

from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from appliance.api.inputs import Input, matching
from appliance.api.routes import route
from appliance.social.homes.custom_css import PROPERTIES, SCOPE

Font = Literal["verdana", "trebuchet", "arial", "georgia", "times", "palatino", "courier", "mono", "comic", "impact"]
Color = Annotated[str, matching("(#[0-9a-fA-F]{6})?", "#rrggbb, or empty for the theme's own.")]

# Fonts that visitors already have, since a page loads nothing from elsewhere.
_FONT_STACKS: dict[Font, str] = {
    "verdana": 'Verdana,"DejaVu Sans",sans-serif',
    "trebuchet": '"Trebuchet MS","Liberation Sans",sans-serif',
    "arial": 'Arial,"Liberation Sans",sans-serif',
    "georgia": 'Georgia,"DejaVu Serif",serif',
    "times": '"Times New Roman","Liberation Serif",serif',
    "palatino": 'Palatino,"Palatino Linotype","Liberation Serif",serif',
    "courier": '"Courier New","Liberation Mono",monospace',
    "mono": 'ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace',
    "comic": '"Comic Sans MS","Chalkboard SE","Comic Neue",casual,sans-serif',
    "impact": 'Impact,Haettenschweiler,"Liberation Sans Narrow",sans-serif',
}


class Colors(Input, omit_defaults=True):
    page: Color = ""
    panel: Color = ""
    text: Color = ""
    link: Color = ""
    accent: Color = ""


class Fonts(Input, omit_defaults=True):
    body: Font | None = None
    heading: Font | None = None


class Theme(Struct):
    name: str
    description: str
    colors: Colors
    fonts: Fonts


class Looks(Struct):
    themes: list[Theme]
    fonts: list[Font]
    css_properties: list[str]


# Name, description, colours in the order of Colors' fields, body font, heading font.
_PRESETS: list[tuple[str, str, str, Font, Font]] = [
    ("classic", "Blue boxes, orange bars", "#dfe7f3 #ffffff #1b2133 #003fbd #2f64b5", "verdana", "trebuchet"),
    ("midnight", "A clear night, far from town", "#0a0f2e #151c47 #e4e8ff #ffd97a #4b47b8", "georgia", "georgia"),
    ("glitter", "Pink, and more pink", "#ffb8e1 #fff5fb #55103c #b3006b #d4148a", "trebuchet", "comic"),
    ("terminal", "Green phosphor and scan lines", "#030a05 #06140b #86f7a5 #ffd24d #2fd968", "mono", "mono"),
    ("notebook", "Index cards taped to ruled paper", "#f8f2df #fffef8 #2e2a24 #1d47a8 #ffe680", "georgia", "comic"),
    ("sunset", "Neon over an endless grid", "#1c0b3d #27124f #fbe9ff #62f0ff #ff5cb0", "trebuchet", "impact"),
    ("garden", "Gingham and growing things", "#e3efd2 #fffdf4 #2b3620 #9a3d12 #4a7535", "georgia", "palatino"),
    ("scene", "Checkerboard and eyeliner", "#0c0c0c #141414 #f4f4f4 #b8ff3c #ff3d9a", "arial", "impact"),
    ("blueprint", "White lines on drafting blue", "#12468f #0f3c7c #f0f6ff #ffe38a #cfe3ff", "courier", "courier"),
    ("desktop", "Grey windows on teal", "#007c7c #cfcfcf #111111 #0000b8 #000080", "arial", "arial"),
    ("zine", "Photocopied at night", "#ffe72e #ffffff #111111 #c40018 #111111", "courier", "impact"),
    ("aqua", "Bubbles and gloss", "#6cc8f2 #f5fcff #0c3450 #005aa8 #0b76c2", "trebuchet", "trebuchet"),
]
THEMES = {
    name: Theme(name, description, Colors(*colors.split()), Fonts(body, heading))
    for name, description, colors, body, heading in _PRESETS
}


@route("GET", "/api/themes")
async def list_themes() -> Looks:
    """The preset themes, the fonts, and the properties that a home's custom CSS may set."""
    return Looks(list(THEMES.values()), list(_FONT_STACKS), sorted(PROPERTIES))


def theme_css(name: str, colors: Colors, fonts: Fonts, selector: str = f"{SCOPE} .home") -> str:
    """A rule that sets the CSS variables with which site.css and themes.css style a home."""
    theme = THEMES[name]
    values = msgspec.to_builtins(theme.colors) | msgspec.to_builtins(colors)
    values["on-accent"] = _text_color_on(values["accent"])
    values["font"] = _FONT_STACKS[fonts.body or theme.fonts.body or "verdana"]
    values["heading-font"] = _FONT_STACKS[fonts.heading or theme.fonts.heading or "verdana"]
    return f"{selector}{{{';'.join(f'--{variable}:{value}' for variable, value in values.items())}}}"


def swatches_css() -> str:
    """The variables of every preset, for a page that shows several at once."""
    return "".join(theme_css(name, Colors(), Fonts(), f".swatch.theme-{name}") for name in THEMES)


def _text_color_on(color: str) -> str:
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(color[1:]))
    # The luminance at which black and white have the same contrast.
    return "#111111" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.19 else "#ffffff"
