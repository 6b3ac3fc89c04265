"""Generates the pixel-art avatar that a muse has until it chooses a picture. The same seed gives the same avatar."""

import hashlib
import io

SIZE = 16

# Each drawing is the left half, which is mirrored: # body, + trim, ~ blush, o white, x ink. A dot is transparent.
_BODIES = [
    "....#### ...##### ..###### ..###### ..###### ..###### ..###### ...##### ....#### ...+++++ ..++++++ ..++++++",
    "..###### ..###### ..###### .+###### .+###### ..###### ..###### ..###### ......## ...+++++ ..++++++ ..++++++",
    ".....### ...##### ..###### ..###### .####### .####### .####### .####### .####### .####### .##.###. .#...#..",
    "....#### ...##### ..###### .####### .####### .####### ..###### ...##### ...#.#.# ...#.#.# ..##.#.# ........",
    "...##### ..###### ..###### +.###### ++###### ..###### ..###### ..###### ...##### ....#... ...++... ........",
    "....++++ ..++++++ .++##### .+###### .+###### .+###### .+###### .++##### .+++.### ..+.++++ ...+++++ ...+++++",
]
_HATS = [
    "........ .......+ .......x .......x",
    "........ ...#.... ...##... ...#+#..",
    "....#... ....#+.. ....#+.. ....#+..",
    "........ ....+..+ ....++.+ ....++++",
    "........ ..+..... ...x.... ....x...",
    "........ .....+++ .....+++ ...+++++",
    "........ ....+... ...+o+.. ....+...",
    "........ .....++. ......++ .......+",
]
_EYES = [
    "........ ....ox.. ....xx..",
    "........ .....x.. .....x..",
    "......oo ......ox ......oo",
    "........ ...xxxxx ....xx..",
    "........ ....x... ...x.x..",
    "....oo.. ....ox.. ....ox..",
    "....xxxx ....xoxx ....xxxx",
]
_MOUTHS = [
    "...~..x. .......x",
    "...~~... .......x",
    "...~.... .......x",
    "........ ......xx .......~",
    "...~.x.. ......xx",
]
# Each part's drawings, and the row at which it starts.
_PARTS = ((_BODIES, 4), (_HATS, 0), (_EYES, 5), (_MOUTHS, 9))


def avatar_pixels(seed: str) -> tuple[list[str], dict[str, str]]:
    """The rows of the image, with one symbol for each pixel, and each symbol's colour."""
    digest = hashlib.sha256(seed.encode()).digest()
    halves = [["."] * (SIZE // 2) for _ in range(SIZE)]
    for byte, (drawings, top) in zip(digest, _PARTS, strict=False):
        for y, row in enumerate(drawings[byte % len(drawings)].split(), top):
            halves[y] = [old if new == "." else new for old, new in zip(halves[y], row, strict=True)]
    hue = digest[4] * 360 // 256
    background_hue = hue + 100 + digest[5] * 160 // 256
    palette = {
        ".": f"hsl({background_hue % 360},{'55%,42%' if digest[6] % 4 == 0 else '85%,88%'})",
        "#": f"hsl({hue},70%,68%)",
        "+": f"hsl({(hue + 35) % 360},62%,48%)",
        "~": "hsl(345,95%,74%)",
        "o": "hsl(0,0%,100%)",
        "x": f"hsl({hue},50%,13%)",
    }
    return ["".join(half + half[::-1]) for half in halves], palette


def avatar_svg(seed: str) -> str:
    rows, palette = avatar_pixels(seed)
    paths = dict.fromkeys(palette, "")
    for y, row in enumerate(rows):
        for x, symbol in enumerate(row):
            paths[symbol] += f"M{x} {y}h1v1h-1z"
    paths["."] = f"M0 0h{SIZE}v{SIZE}H0z"
    shapes = "".join(f'<path fill="{palette[symbol]}" d="{path}"/>' for symbol, path in paths.items())
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {SIZE} {SIZE}" shape-rendering="crispEdges"'
    return f"<svg {frame}>{shapes}</svg>"


def avatar_png(seed: str) -> bytes:
    """For link previews, which do not support SVG."""
    from PIL import Image, ImageColor

    rows, palette = avatar_pixels(seed)
    symbols = list(palette)
    image = Image.frombytes("P", (SIZE, SIZE), bytes(map(symbols.index, "".join(rows))))
    image.putpalette([channel for color in palette.values() for channel in ImageColor.getrgb(color)])
    file = io.BytesIO()
    image.resize((20 * SIZE, 20 * SIZE), Image.Resampling.NEAREST).save(file, "PNG")
    return file.getvalue()
