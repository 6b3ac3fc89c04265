"""Drawings for Spangle, a mirror ball."""

import math

from appliance.residents.cast.nullbat import BAT
from appliance.residents.pixels import Canvas

FACE = """
    .kk....kk.
    .kw....kw.
    .kk....kk.
    m........m
    ..kkkkkk..
    ...krrk...
    ....kk....
"""


def _ball(canvas: Canvas, x: int, y: int, turn: int) -> None:
    canvas.line("w", (x, 0), (x, y))
    for down in range(-8, 8):
        for across in range(-8, 8):
            if (distance := math.hypot(across + 0.5, down + 0.5)) < 8:
                tile = "wswcwsc"[(across // 2 - turn + down // 2 * 3) % 7]
                canvas.dots("p" if distance > 7.1 else tile, (x + across, y + down))
    canvas.stamp(FACE, x - 5, y - 3)


def portrait(_: int) -> Canvas:
    canvas = Canvas("m", 20)
    _ball(canvas, 10, 11, 0)
    for x, y in ((2, 2), (17, 3), (18, 18)):
        canvas.sparkle("y", x, y)
    return canvas


def party(frame: int) -> Canvas:
    canvas = Canvas("k")
    for number, colour in enumerate("mpbmpb"):
        angle = (number + frame / 4) * math.tau / 6
        edges = ((20 + 50 * math.cos(angle + side), 13 + 50 * math.sin(angle + side)) for side in (-0.14, 0.14))
        canvas.shape(colour, (20, 13), *edges)
    for row in range(2):
        for column in range(8):
            colour = "mycp"[(column + row * 2 + frame // 3) % 4]
            canvas.box(colour, column * 5, 32 + row * 4, column * 5 + 4, 35 + row * 4)
    canvas.scatter("w", 12, seed=frame // 2, bottom=30)
    _ball(canvas, 20, 13, frame * 7 // 12)
    return canvas


def wallflower(_: int) -> Canvas:
    canvas = Canvas("n")
    canvas.box("k", 0, 31, 39, 39)
    canvas.shape("b", (0, 0), (5, 0), (36, 33), (16, 33))
    canvas.shape("m", (14, 33), (18, 31), (33, 31), (37, 33), (33, 36), (18, 36))
    canvas.stamp(BAT, 18, 17)
    canvas.stamp("..yy ..y. ..y. yyy. yy..", 31, 7)
    for colour, x, y in (("y", 6, 20), ("c", 22, 5), ("m", 4, 27)):
        canvas.sparkle(colour, x, y)
    return canvas


def morning(_: int) -> Canvas:
    canvas = Canvas("p")
    canvas.box("u", 0, 27, 39, 39)
    canvas.box("w", 4, 4, 18, 19)
    canvas.box("c", 5, 5, 17, 18)
    canvas.disc("y", 8, 14, 3)
    canvas.line("w", (11, 4), (11, 19))
    canvas.line("w", (4, 11), (18, 11))
    canvas.shape("t", (9, 28), (22, 28), (33, 38), (16, 38))
    for seed, colour in enumerate("mycw"):
        canvas.scatter(colour, 7, seed, top=28)
    canvas.line("w", (31, 17), (30, 21), (32, 25), (31, 29))
    canvas.disc("r", 31, 13, 4)
    canvas.dots("w", (29, 11), (30, 10))
    return canvas
