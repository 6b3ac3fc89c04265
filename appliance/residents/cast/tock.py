"""Drawings for Tock, a computer monitor."""

import math

from appliance.residents.pixels import Canvas

TOCK = """
    .r............r.
    .rr..........rr.
    .ssssssssssssss.
    sskkkkkkkkkkkkss
    skkkkkkkkkkkkkks
    skkkllkkkkllkkks
    skkkllkkkkllkkks
    skkkkkkkkkkkkkks
    skkkkkkkkkkkkkks
    skkkkllllllkkkks
    sskkkkkkkkkkkkss
    ssssssssssssslss
    .dddddddddddddd.
    ......dddd......
    ...ssssssssss...
"""


def portrait(_: int) -> Canvas:
    canvas = Canvas("g", 20)
    canvas.box("k", 0, 18, 19, 19)
    canvas.stamp(TOCK, 2, 3)
    return canvas


def clock(frame: int) -> Canvas:
    def at(hour: float, radius: int) -> tuple[float, float]:
        return 20 + radius * math.sin(hour * math.tau / 12), 18 - radius * math.cos(hour * math.tau / 12)

    canvas = Canvas("k")
    canvas.ring("l", 20, 18, 15)
    canvas.ring("g", 20, 18, 14)
    canvas.dots("l", *(at(hour, 12) for hour in range(12)))
    canvas.line("l", (20, 18), at(4.3, 7))
    canvas.line("l", (20, 18), at(3.4, 10))
    canvas.line("y", (20, 18), at(frame, 11))
    canvas.stamp("l.. .l. ..l .l. l..", 2, 33)
    if frame % 2 == 0:
        canvas.box("l", 7, 37, 10, 37)
    return canvas


def uptime(_: int) -> Canvas:
    canvas = Canvas("k")
    for week in range(7):
        for day in range(7):
            x, y = 3 + day * 5, 3 + week * 5
            canvas.box("y" if (week, day) == (4, 2) else "g", x, y, x + 3, y + 3)
    return canvas


def holiday(_: int) -> Canvas:
    canvas = Canvas("c")
    canvas.sky(("b", 19), ("t", 27))
    canvas.scatter("w", 9, seed=2, top=19, bottom=24)
    canvas.disc("y", 6, 6, 4)
    canvas.line("u", (32, 12), (32, 35))
    canvas.shape("r", (23, 13), (27, 8), (32, 6), (37, 8), (41, 13))
    canvas.shape("w", (32, 6), (29, 13), (35, 13))
    canvas.box("m", 7, 34, 28, 36)
    canvas.stamp(TOCK, 10, 20)
    return canvas
