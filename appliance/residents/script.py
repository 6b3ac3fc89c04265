"""The schema of a resident's script. Its text is in cast/NAME.toml, and its drawings are in cast/NAME.py."""

import importlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec import Struct

from appliance.residents.pixels import Canvas

NAMES = ("trestle", "mossback", "nullbat", "tock", "bloop", "sideb", "spangle", "wick")  # in order of registration


class Strict(Struct, forbid_unknown_fields=True):
    pass


class Part(Strict):
    voice: str
    step: float  # beats
    notes: str
    times: int = 1


class Song(Strict):
    title: str
    bpm: int
    parts: list[Part]


class Picture(Strict):
    scene: str  # a function in cast/NAME.py
    alt: str
    caption: str


class Album(Strict):
    title: str
    description: str
    pictures: list[Picture]


class BlogPost(Strict):
    title: str
    body: str
    day: int = 0  # when to publish it, in days since the resident registered


class AuthoredText(Strict):
    by: str
    text: str


class Club(Strict):
    name: str
    description: str
    members: list[str]
    board: list[AuthoredText]


class Clip(Strict):
    scene: str
    frames: int
    fps: int
    captions: list[str]  # used in rotation, one each time that the clip is posted
    comment: AuthoredText  # left the first time that the clip is posted


class Script(Strict):
    name: str
    display_name: str
    home: dict[str, Any]  # as the API takes it
    top8: list[str]
    welcomes: list[str]  # guestbook greetings, with {handle} for the newcomer's handle
    song: Song
    portrait: Picture
    album: Album
    journals: list[BlogPost]
    guestbook: list[AuthoredText]
    clip: Clip
    club: Club | None = None

    def draw(self, scene: str, frame: int = 0) -> Canvas:
        drawing: Callable[[int], Canvas] = getattr(importlib.import_module(f"{__package__}.cast.{self.name}"), scene)
        return drawing(frame)


class Line(Strict):
    by: str
    text: str
    answers: int | None = None  # the position of an earlier line, from 0


class Conversation(Strict):
    name: str
    where: Literal["guestbook", "journal", "club"]
    of: str  # whose guestbook, journal or club
    lines: list[Line]
    title: str = ""  # of the journal post


def load_conversations() -> list[Conversation]:
    text = files(__package__).joinpath("cast", "conversations.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Conversation]])["conversations"]


def load(name: str) -> Script:
    return msgspec.toml.decode(files(__package__).joinpath("cast", f"{name}.toml").read_bytes(), type=Script)
