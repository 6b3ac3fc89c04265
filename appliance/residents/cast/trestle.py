"""Drawings for Trestle, a beaver."""

from appliance.residents.pixels import Canvas

BEAVER = """
    ......yyyy......
    ....yyyooyyy....
    ...yyyyooyyyy...
    ...yyyyooyyyy...
    .yyyyyyyyyyyyyy.
    .uuuuuuuuuuuuuu.
    .uuuwkuuuukwuuu.
    ..uukkuuuukkuu..
    ..uuuutkktuuuu..
    .uuuuttkkttuuuu.
    .uuutttttttttuu.
    ..uutkkkkkktuu..
    ...uutwwwwtuu...
    ....uuwwwwuu....
    ..ooouwwwwuooo..
    .oosoouuuuoosoo.
    .oosoouuuuoosoo.
"""
HEN = """
    ........yyy...
    .......yyoyy..
    ......yyyyyyyy
    .......wwww...
    w......wwkwoo.
    ww.....wwwwo..
    www...wwwwr...
    wwwwwwwwwwr...
    wwwswwwwwww...
    .wwwsssswww...
    .wwwwwwwwww...
    ..wwwwwwww....
    ....o..o......
    ....oo.oo.....
"""
RUN = [  # the marble's centre, frame by frame
    *((4 + step * 3, 3 + step * 2 // 3) for step in range(9)),
    *((31, 10), (32, 13)),
    *((30 - step * 3, 14 + step * 2 // 3) for step in range(8)),
    *((6, 21), (6, 25)),
    *((9 + step * 4, 27 + step) for step in range(5)),
]


def _paper(side: int = 40) -> Canvas:
    canvas = Canvas("b", side)
    canvas.dots("c", *((x, y) for x in range(2, side, 5) for y in range(2, side, 5)))
    return canvas


def portrait(_: int) -> Canvas:
    canvas = _paper(20)
    canvas.stamp(BEAVER, 2, 3)
    return canvas


def marbles(frame: int) -> Canvas:
    canvas = _paper()
    canvas.line("w", (2, 5), (28, 11))
    canvas.line("w", (36, 11), (36, 16), (10, 22))
    canvas.line("w", (2, 23), (2, 28), (27, 34))
    canvas.line("w", (0, 38), (39, 38))
    ringing = frame >= len(RUN)
    canvas.stamp("...w... ..yyy.. .yywyy. .yyyyy. .yyyyy. ooooooo ...w...", 29 + (ringing and frame % 2), 28)
    if ringing:
        canvas.sparkle("y", 37, 26)
        canvas.sparkle("y", 28, 25)
    x, y = RUN[min(frame, len(RUN) - 1)]
    canvas.disc("o", x, y, 2)
    canvas.dots("w", (x - 1, y - 1))
    return canvas


def bridge(_: int) -> Canvas:
    canvas = Canvas("c")
    canvas.sky(("l", 32))
    canvas.disc("g", 20, 34, 2)
    canvas.dots("k", (20, 34))
    cable = [(x, 19 - (x - 20) ** 2 / 10) for x in range(9, 32)]
    for x, y in cable[2::3]:
        canvas.line("w", (x, y), (x, 25))
    canvas.line("r", (0, 22), *cable, (39, 22))
    for x in (8, 31):
        canvas.box("r", x, 5, x + 1, 35)
    canvas.box("d", 0, 26, 39, 27)
    canvas.stamp(".uu.k uuu.t ttttt", 2, 23)
    return canvas


def partner(_: int) -> Canvas:
    canvas = _paper(20)
    canvas.box("n", 0, 17, 19, 19)
    canvas.stamp(HEN, 3, 3)
    return canvas
