"""What a sister site said about a linked account. Whoever runs that site chose every string in it."""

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
    problem: str | None = None  # in our words, never the site's
    profile: RemoteProfile | None = None
    feed: RemoteFeed | None = None
    version: Literal[1] = 1
