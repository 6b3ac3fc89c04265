"""Drawings for Nullbat, a bat."""

from appliance.residents.pixels import Canvas

BAT = """
    ...p........p...
    ...pp......pp...
    ...pmp....pmp...
    ...pkkkkkkkkp...
    ...kkkkmkkkkk...
    ...kkkmkkkppp...
    ...kkmkkkkkkp...
    d..kkmkkpwwkp..d
    dd.kmkkppwwkp.dd
    dddkkkpppppppddd
    ddddkppkkkppdddd
    dddddppwpwpddddd
    dddddkkkkkkddddd
    d.dd.klklkk.dd.d
    d..d.kkkkkk.d..d
    ......m..m......
"""


def portrait(_: int) -> Canvas:
    canvas = Canvas("l", 20)
    for x in range(0, 20, 4):
        for y in range(0, 20, 4):
            if (x + y) % 8:
                canvas.box("w", x, y, x + 3, y + 3)
    canvas.stamp(BAT, 2, 3)
    return canvas


def rain(frame: int) -> Canvas:
    canvas = Canvas("n")
    canvas.sky(("b", 14), ("m", 33))
    canvas.scatter("w", 10, seed=4, bottom=22)
    canvas.disc("y", 34, 5, 3)
    for x, start in ((13, 0), (16, 7), (19, 3), (22, 9), (25, 5), (27, 1)):
        y = 10 + (start + frame * 2) % 12
        canvas.line("c", (x, y), (x, y + 1))
    for x, y, radius in ((14, 8, 3), (19, 6, 4), (25, 8, 3), (20, 8, 3)):
        canvas.disc("s", x, y, radius)
    canvas.box("k", 0, 37, 39, 39)
    canvas.stamp(BAT, 12, 21)
    if frame in (8, 9):
        canvas.box("p", 21, 28, 23, 28)
    return canvas


def void(_: int) -> Canvas:
    canvas = Canvas("k")
    canvas.stamp("mm....... www...www wwk...wwk", 5, 30)
    return canvas


def mango(_: int) -> Canvas:
    canvas = Canvas("p")
    canvas.box("k", 0, 33, 39, 39)
    for colour, x, y, radius in (("r", 23, 24, 9), ("o", 19, 25, 9), ("o", 14, 28, 6), ("y", 15, 27, 4)):
        canvas.disc(colour, x, y, radius)
    canvas.line("u", (26, 16), (27, 13))
    canvas.shape("l", (28, 14), (33, 12), (37, 15), (32, 16))
    canvas.stamp(".mm.mm. mwmmmmm mmmmmmm .mmmmm. ..mmm.. ...m...", 9, 6)
    return canvas
