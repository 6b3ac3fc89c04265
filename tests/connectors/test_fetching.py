import asyncio
import gzip
import time

import pytest

from appliance.connectors.fetching import MAX_BYTES, Missing, Unavailable, fetcher, within
from tests.connectors.stand_in import answering, stand_in


@pytest.fixture
def site():
    with stand_in() as running:
        yield running


def fetch(site, reply, seconds=30):
    async def get():
        async with fetcher(site.url, seconds) as fetching:
            try:
                return await fetching.get("/asked", dict)
            finally:
                site.backoff_seconds = fetching.backoff_seconds

    site.replies["/asked"] = reply
    return asyncio.run(get())


def endless(chunk, pause):
    def reply(exchange):
        exchange.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            exchange.wfile.write(chunk)
            time.sleep(pause)

    return reply


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (b"<html>Just a moment</html>", "other than the JSON"),
        (b'{"a": "\xff"}', "other than the JSON"),
        (b"[]", "other than the JSON"),
        (b'{"a":' + b"[" * 200_000, "other than the JSON"),
        (answering(200, gzip.compress(b"{}" + b" " * 9 * MAX_BYTES), content_encoding="gzip"), "other than the JSON"),
        (endless(b" " * 65_536, 0), "sent too much"),
        (answering(500, b"oops"), "status 500"),
        (answering(404, b"<html>Parked</html>", content_type="text/html"), "status 404"),
        (answering(200, b"{", content_length=50), "could not be reached"),
        (lambda exchange: exchange.wfile.write(b"not HTTP\r\n\r\n"), "could not be reached"),
        (answering(302, location="/asked"), "too many times"),
        (answering(302, location="http://["), "another site|could not be reached"),
    ],
    ids=range(12),
)
def test_a_broken_reply_is_an_outage_and_not_a_missing_account(site, reply, complaint):
    with pytest.raises(Unavailable, match=complaint) as caught:
        fetch(site, reply)
    assert not isinstance(caught.value, Missing)
    assert len(site.asked) <= 3


def test_a_reply_that_drips_is_cut_off(site):
    with pytest.raises(Unavailable, match="too long"):
        fetch(site, endless(b" ", 0.02), seconds=0.3)


def test_a_redirect_is_followed_only_within_the_origin(site):
    site.replies["/moved"] = {"found": True}
    assert fetch(site, answering(301, location="moved")) == {"found": True}
    with stand_in() as elsewhere, pytest.raises(Unavailable, match="another site"):
        fetch(site, answering(302, location=f"{elsewhere.url}/"))
    assert elsewhere.asked == []


@pytest.mark.parametrize(("asked", "rest"), [("7", 7), ("9" * 5000, 3600), ("tomorrow", 60)], ids=range(3))
def test_a_site_that_throttles_gets_a_bounded_rest(site, asked, rest):
    with pytest.raises(Unavailable, match="429"):
        fetch(site, answering(429, retry_after=asked))
    assert site.backoff_seconds == rest


@pytest.mark.parametrize(
    "reference",
    ["//b.example/", "https://a.example.b.example/", "https://a.example@b.example/", "javascript:1", "/" + "x" * 600],
    ids=range(5),
)
def test_a_reference_that_leaves_the_site_is_dropped(reference):
    assert within("https://a.example", reference) is None
    assert within("https://a.example", "/p/1") == "https://a.example/p/1"
