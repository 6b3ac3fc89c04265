"""A small pixel canvas with sixteen colours, each named by a letter. It renders as a picture or a clip frame."""

import io
import random

from PIL import Image, ImageDraw

PALETTE = {
    "k": "#17132b",  # black
    "n": "#262f6e",  # navy
    "b": "#3470dc",  # blue
    "c": "#82dcf5",  # cyan
    "w": "#fffbf0",  # white
    "s": "#bfc5da",  # silver
    "d": "#5b6083",  # dark grey
    "p": "#7136a8",  # purple
    "m": "#ff6eb4",  # magenta
    "r": "#dc3545",  # red
    "o": "#ff9038",  # orange
    "y": "#ffe066",  # yellow
    "l": "#9be564",  # lime
    "g": "#2a8a52",  # green
    "u": "#7d4a2d",  # umber
    "t": "#e5b887",  # tan
}
SIDE = 40
PICTURE_SIDE = 640  # Twice a thumbnail's, so that every pixel stays square in both.

_INDEX = {letter: index for index, letter in enumerate(PALETTE)}

Point = tuple[float, float]


class Canvas:
    """Corners are inclusive, and whatever falls outside is cut off."""

    def __init__(self, colour: str, side: int = SIDE) -> None:
        self.side = side
        self._image = Image.new("P", (side, side), _INDEX[colour])
        self._image.putpalette(bytes.fromhex("".join(PALETTE.values()).replace("#", "")))
        self._pen = ImageDraw.Draw(self._image)

    def dots(self, colour: str, *points: Point) -> None:
        self._pen.point(_rounded(points), _INDEX[colour])

    def line(self, colour: str, *points: Point) -> None:
        self._pen.line(_rounded(points), _INDEX[colour])

    def shape(self, colour: str, *points: Point) -> None:
        self._pen.polygon(_rounded(points), _INDEX[colour])

    def box(self, colour: str, left: int, top: int, right: int, bottom: int) -> None:
        self._pen.rectangle((left, top, right, bottom), _INDEX[colour])

    def disc(self, colour: str, x: int, y: int, radius: int) -> None:
        self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), _INDEX[colour])

    def ring(self, colour: str, x: int, y: int, radius: int) -> None:
        self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=_INDEX[colour])

    def sky(self, *bands: tuple[str, int]) -> None:
        """Horizontal bands. Each colour fills from its row down, dithered into the one above."""
        for colour, top in bands:
            self.box(colour, 0, top, self.side, self.side)
            self.dots(colour, *((x, top - 1) for x in range(0, self.side, 2)))
            self.dots(colour, *((x, top - 2) for x in range(1, self.side, 4)))

    def scatter(self, colour: str, count: int, seed: int, top: int = 0, bottom: int = SIDE) -> None:
        next_random = random.Random(seed).random
        self.dots(colour, *((next_random() * self.side, top + next_random() * (bottom - top)) for _ in range(count)))

    def sparkle(self, colour: str, x: int, y: int) -> None:
        self.dots(colour, (x, y), (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1))

    def stamp(self, sprite: str, x: int, y: int, *, mirrored: bool = False) -> None:
        """Draw a sprite: whitespace-separated rows of colour letters, with a dot for a transparent pixel."""
        for down, row in enumerate(sprite.split()):
            for across, colour in enumerate(row[::-1] if mirrored else row):
                if colour != ".":
                    self.dots(colour, (x + across, y + down))

    def frame(self) -> str:
        """The canvas as a clip frame: one hex digit, a palette index, for each pixel."""
        return self._image.tobytes().hex()[1::2]

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.resize((PICTURE_SIDE, PICTURE_SIDE), Image.Resampling.NEAREST).save(file, "PNG")
        return file.getvalue()


def _rounded(points: tuple[Point, ...]) -> list[tuple[int, int]]:
    return [(round(x), round(y)) for x, y in points]
