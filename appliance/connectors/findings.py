"""The cached result of looking up a linked account. The profile and feed are untrusted text from the sister site."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.protocol.encoding import Timestamp

Status = Annotated[
    Literal["pending", "verified", "unchecked", "refused"],
    Meta(description="A home shows only verified links, and unchecked ones, whose ownership nobody has proved."),
]


class RemoteProfile(Struct):
    name: str
    bio: str
    url: str
    public_key: str | None
    fetched_at: Timestamp


class RemotePost(Struct):
    text: str
    url: str | None
    created_at: Timestamp | None


class RemoteFeed(Struct):
    posts: list[RemotePost]
    fetched_at: Timestamp


class Finding(Struct, frozen=True):
    status: Status = "pending"
    problem: str | None = None  # written by this server, never quoted from the sister site
    profile: RemoteProfile | None = None
    feed: RemoteFeed | None = None
    version: Literal[1] = 1
