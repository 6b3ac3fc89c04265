"""Drawings for Bloop, a fish."""

import math

from appliance.residents.pixels import Canvas

FISH = """
    .......rrr......
    ......rrrrr.....
    r....ooooooo....
    rr..ooooowwwo...
    rrr.oooowwwwwo..
    .rroooyowwkkwoo.
    ..rooyoowwkkwoo.
    .rroooyoowwwooor
    rrr.oorroooookk.
    rr..orrryyyyyoor
    r....yyyyyyyy...
    .......rr.......
"""
CASTLE = """
    .....mm......
    .....m.......
    s.s..s....s.s
    sss.sssss.sss
    sks.sskss.sks
    sss.sssss.sss
    sssssssssssss
    sdsssssssssds
    ssssskkksssss
    ssdsskkkssdss
    ssssskkksssss
"""


def _tank(water: str, depths: str, castle_x: int, frame: int) -> Canvas:
    canvas = Canvas(water)
    canvas.sky((depths, 14), ("t", 36))
    canvas.scatter("u", 9, seed=1, top=37)
    for x, top in ((3, 22), (6, 27), (36, 24)):
        for y in range(top, 37):
            sway = x + round(math.sin(y / 2 + frame * math.tau / 14))
            canvas.dots("l", (sway, y))
            canvas.dots("g", (sway + 1, y))
    canvas.stamp(CASTLE, castle_x, 26)
    for x, start in ((10, 4), (31, 13), (34, 22)):
        canvas.ring("w", x, (start - frame) % 28, 1)
    return canvas


def portrait(_: int) -> Canvas:
    canvas = Canvas("b", 20)
    canvas.ring("w", 17, 4, 1)
    canvas.dots("c", (18, 8), (15, 1), (2, 2), (3, 18))
    canvas.stamp(FISH, 1, 5)
    return canvas


def lap(frame: int) -> Canvas:
    canvas = _tank("c", "b", 19, frame)
    angle = frame * math.tau / 28
    x, y = 12 + round(11 * math.sin(angle)), 10 + round(math.sin(angle * 3))
    canvas.stamp(FISH, x, y, mirrored=math.cos(angle) < 0)
    if frame < 5:
        canvas.stamp("r r r . r", x + 13, y - 7)
    return canvas


def other_way(_: int) -> Canvas:
    canvas = _tank("c", "b", 9, 5)
    canvas.stamp(FISH, 19, 13, mirrored=True)
    canvas.stamp("r.r r.r r.r ... r.r", 18, 5)
    return canvas


def night(_: int) -> Canvas:
    canvas = _tank("k", "n", 19, 9)
    canvas.dots("y", (20, 30), (25, 30), (30, 30))
    canvas.stamp(FISH, 4, 12)
    canvas.stamp("y.y.y y.y.y y.y.y ..... y.y.y", 18, 6)
    return canvas
