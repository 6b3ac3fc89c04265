"""Drawings for Side B, a cassette tape."""

import math

from appliance.residents.pixels import Canvas

TAPE = """
    .kkkkkkkkkkkkkkkk.
    kkwwwwwwwwwwwwwwkk
    kwwbbwbwbbbwwwwwwk
    kcccccccccccccccck
    kcckkkkkkkkkkkkcck
    kckwwwkuuuukwwwkck
    kckwkwkuuuukwkwkck
    kcckkkkkkkkkkkkcck
    kmmmmmmmmmmmmmmmmk
    kkkkkwkkkkkkwkkkkk
    kkkkkkwwwwwwkkkkkk
    .kkkkkkkkkkkkkkkk.
"""


def portrait(_: int) -> Canvas:
    canvas = Canvas("p", 20)
    canvas.sky(("m", 4), ("o", 11), ("y", 18))
    canvas.stamp(TAPE, 1, 4)
    return canvas


def drive(frame: int) -> Canvas:
    canvas = Canvas("n")
    canvas.sky(("p", 8), ("m", 18))
    canvas.scatter("w", 7, seed=8, bottom=8)
    canvas.disc("y", 20, 15, 9)
    for row, half in ((15, 9), (18, 8), (20, 7), (21, 6)):
        canvas.line("o", (20 - half, row), (20 + half, row))
    canvas.box("k", 0, 23, 39, 39)
    for lane in (-5, -3, -1, 1, 3, 5):
        canvas.line("p", (20 + lane * 3, 23), (20 + lane * 13, 39))
    for rung in range(4):
        y = 23 + 17 * ((rung + frame % 6 / 6) / 4) ** 2
        canvas.line("m", (0, y), (39, y))
    canvas.stamp("..ccccccc.. .cnnnnnnnc. ccccccccccc crrcccccrrc ccccwwwcccc .dd.....dd.", 15, 31 + frame // 6)
    return canvas


def levels(_: int) -> Canvas:
    canvas = Canvas("k")
    for bar, height in enumerate((5, 8, 11, 7, 9, 4, 6)):
        for step in range(11):
            colour = "cccbbppmmoy"[step] if step < height else "n"
            canvas.box(colour, 3 + bar * 5, 34 - step * 3, 6 + bar * 5, 35 - step * 3)
    return canvas


def unspooled(_: int) -> Canvas:
    canvas = Canvas("o")
    canvas.sky(("m", 20))
    turns = (step / 8 for step in range(165))
    canvas.line("k", (11, 15), *((6 + t * 1.2 + 5 * math.cos(t), 24 + 6 * math.sin(t - 0.9)) for t in turns), (22, 15))
    canvas.stamp(TAPE, 8, 4)
    canvas.stamp("..tyyyyyyyyyyyyyyyyysrr kttyyyyyyyyyyyyyyyyysrr ..tooooooooooooooooosrr", 9, 34)
    return canvas
