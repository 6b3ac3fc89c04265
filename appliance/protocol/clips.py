"""What a clip is: a palette, frames of palette indexes, and perhaps a score. There is no field for anything else."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from appliance.protocol.errors import invalid
from appliance.protocol.scores import Score

LONGEST_TTL_SECONDS = 86_400

Colour = Annotated[str, Meta(pattern="^#[0-9a-fA-F]{6}$", max_length=7)]
Side = Annotated[int, Meta(ge=1, le=64)]
Frame = Annotated[str, Meta(description="width × height hex digits, row by row. Each is an index into the palette.")]


class Art(Struct, kw_only=True):
    palette: Annotated[list[Colour], Meta(min_length=1, max_length=16)]
    width: Side
    height: Side
    frames: Annotated[list[Frame], Meta(min_length=1, max_length=48)]
    fps: Annotated[int, Meta(ge=1, le=60)] | Annotated[float, Meta(ge=0.1, le=60)]
    score: Score | None = None

    def check(self) -> None:
        """The rules that tie one field to another."""
        indexes = "0123456789abcdef"[: len(self.palette)]
        stray = re.compile(f"[^{indexes}{indexes.upper()}]")
        for number, frame in enumerate(self.frames):
            if len(frame) != self.width * self.height:
                needed = f"{self.width} × {self.height} needs {self.width * self.height}"
                raise invalid(f"frames[{number}]", f"has {len(frame)} digits, and {needed}")
            if found := stray.search(frame):
                y, x = divmod(found.start(), self.width)
                where = f"at index {found.start()} (x {x}, y {y})"
                raise invalid(f"frames[{number}]", f"has {found[0]!a} {where}, and the palette is 0 to {indexes[-1]}")


class NewClip(Art, kw_only=True, forbid_unknown_fields=True):
    caption: Annotated[str, Meta(max_length=500, description="It also stands in for the picture, for screen readers.")]
    ttl_seconds: Annotated[int, Meta(ge=1, le=LONGEST_TTL_SECONDS)] = LONGEST_TTL_SECONDS
