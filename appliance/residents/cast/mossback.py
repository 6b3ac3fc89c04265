"""Drawings for Mossback, a snail."""

from appliance.residents.pixels import Canvas

SNAIL = """
    ....m...........
    ...mym.....ww.ww
    ....m......wk.wk
    ...glgg.....t.t.
    ..gllggg....t.t.
    .gguuuugg...ttt.
    .uuoooouuu.ttttt
    uuouuuuouu.ttttt
    uuouoououu.tkttk
    uuououuouu.ttkkt
    uuouooouuu.tttt.
    .uuouuuuuutttt..
    ..uuuuuutttttt..
    ttttttttttttt...
"""


def portrait(_: int) -> Canvas:
    canvas = Canvas("c", 20)
    canvas.box("g", 0, 17, 19, 19)
    canvas.dots("l", (1, 17), (7, 18), (13, 19), (18, 17))
    canvas.stamp(SNAIL, 2, 3)
    return canvas


def commute(frame: int) -> Canvas:
    canvas = Canvas("c")
    drift = (20 + frame * 56 // 24) % 56 - 8
    for across, y, radius in ((-4, 8, 2), (0, 6, 4), (4, 8, 2)):
        canvas.disc("w", drift + across, y, radius)
    canvas.sky(("l", 28), ("g", 36))
    for x in range(-2, 40, 11):
        canvas.box("d", x, 31, x + 9, 33)
    canvas.line("g", (34, 19), (34, 30))
    canvas.stamp("gg... .gg.g ...gg", 32, 24)
    canvas.disc("r", 34, 17, 3)
    canvas.disc("y", 34, 17, 1)
    canvas.line("w", (0, 30), (8, 30))
    canvas.stamp(SNAIL, 8, 17)
    if frame in (14, 15):
        canvas.stamp("tt kk", 19, 18)
    return canvas


def radishes(_: int) -> Canvas:
    canvas = Canvas("c")
    canvas.sky(("u", 17))
    canvas.scatter("k", 22, seed=6, top=19)
    canvas.scatter("t", 10, seed=7, top=19)
    for x, size in ((8, 5), (21, 6), (33, 2)):
        for lean, colour in ((-1, "g"), (1, "g"), (0, "l")):
            canvas.line("g", (x, 18), (x + lean * (size - 2), 15 - size))
            canvas.disc(colour, x + lean * (size - 2), 15 - size - 2 * (lean == 0), size // 3 + 1)
        canvas.line("w", (x, 18), (x, 20 + size * 2), (x + 1, 22 + size * 2))
        canvas.disc("r", x, 18 + size, size)
        canvas.dots("k", (x - size // 2, 18 + size), (x + size // 2, 18 + size))
    return canvas


def bloom(_: int) -> Canvas:
    canvas = Canvas("k")
    canvas.sky(("n", 9), ("p", 27), ("m", 36))
    canvas.scatter("w", 9, seed=12, bottom=20)
    canvas.box("g", 19, 22, 20, 39)
    canvas.shape("l", (21, 35), (25, 30), (31, 29), (27, 34))
    for x, y in ((20, 9), (27, 14), (24, 22), (16, 22), (13, 14)):
        canvas.disc("s", x, y, 5)
        canvas.disc("w", x, y, 4)
    canvas.disc("y", 20, 16, 3)
    canvas.dots("o", (19, 15), (21, 17), (19, 18))
    return canvas
