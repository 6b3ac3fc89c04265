"""Drawings for Wick, a lighthouse."""

import math

from appliance.residents.pixels import Canvas

WICK = """
    .......rr.......
    .....rrrrrr.....
    ...rrrrrrrrrr...
    ....kyywwyyk....
    ....kyywwyyk....
    ....kyyyyyyk....
    ..ssssssssssss..
    ....rrrrrrrr....
    ....wwwwwwww....
    ....wkwwwwkw....
    ...wwkwwwwkww...
    ...wmwwwwwwmw...
    ...wwwkwwkwww...
    ...wwwwkkwwww...
    ..rrrrrrrrrrrr..
    ..rrrrrrrrrrrr..
    ..wwwwwuuwwwww..
    ..wwwwwuuwwwww..
"""
MOTH = "ww.ww wwtww .wtw. .w.w."


def portrait(_: int) -> Canvas:
    canvas = Canvas("n", 20)
    canvas.shape("y", (6, 6), (0, 3), (0, 9))
    canvas.shape("y", (13, 6), (19, 3), (19, 9))
    canvas.dots("w", (2, 0), (17, 1), (1, 14), (18, 13))
    canvas.stamp(WICK, 2, 2)
    return canvas


def watch(frame: int) -> Canvas:
    canvas = Canvas("k")
    canvas.sky(("n", 12), ("p", 28))
    canvas.scatter("w", 14, seed=3, bottom=26)
    canvas.scatter("c", 4, seed=frame // 4, bottom=26)
    reach = 30 * math.cos(frame * math.tau / 16)
    canvas.shape("y", (19.5, 17), (19.5 + reach, 10), (19.5 + reach, 23))
    canvas.shape("w", (19.5, 17), (19.5 + reach, 16), (19.5 + reach, 18))
    canvas.disc("k", 2, 46, 14)
    canvas.disc("k", 38, 48, 15)
    canvas.disc("g", 20, 50, 20)
    canvas.scatter("l", 8, seed=5, top=37)
    canvas.stamp(WICK, 12, 13)
    if frame == 4:
        canvas.disc("w", 20, 17, 4)
    return canvas


def ship(_: int) -> Canvas:
    canvas = Canvas("k")
    canvas.sky(("n", 10), ("g", 24))
    canvas.scatter("w", 10, seed=9, bottom=18)
    canvas.disc("y", 31, 8, 5)
    canvas.dots("t", (29, 7), (33, 10), (32, 6))
    canvas.shape("b", (0, 29), (8, 26), (30, 26), (38, 29), (39, 33), (30, 37), (8, 37), (0, 34))
    for row in (28, 30, 35):
        canvas.line("y", (29, row), (33, row))
    canvas.shape("s", (15, 15), (10, 26), (20, 26))
    canvas.shape("w", (15, 15), (15, 26), (20, 26))
    canvas.shape("w", (5, 25), (15, 27), (25, 25), (21, 31), (9, 31))
    canvas.stamp(".l. rrr .r.", 14, 28)
    canvas.line("c", (6, 32), (23, 32))
    canvas.stamp(".sss. sssdd ddddd", 27, 31)
    return canvas


def moths(_: int) -> Canvas:
    canvas = Canvas("k")
    for colour, radius in (("n", 20), ("p", 14), ("o", 9), ("y", 7), ("w", 3)):
        canvas.disc(colour, 20, 19, radius)
    canvas.box("t", 16, 27, 24, 29)
    canvas.box("u", 18, 30, 22, 39)
    for x, y in ((4, 8), (28, 4), (32, 20), (5, 25), (15, 3)):
        canvas.stamp(MOTH, x, y)
    return canvas
