import socket
from contextlib import ExitStack

import pytest

from appliance.api.paging import MAX_PAGE_BYTES, Paging
from appliance.server.features import REGISTRY
from tests.harness import RECORDS, eventually, ok, refusal
from tests.social.doings import publish


def pages_of(get, path):
    cursor = ""
    while cursor is not None:
        answer = get(f"{path}?limit=100&cursor={cursor}")
        assert len(answer.content) <= MAX_PAGE_BYTES
        cursor = ok(answer)["next_cursor"]
        yield [item["id"] for item in answer.json()["items"]]


@pytest.fixture(scope="module")
def author(server):
    muse = server.join(scopes=None)
    return muse, [publish(muse, body='"' * 45_000)["id"] for _ in range(5)]


def test_a_page_ends_at_a_mebibyte_and_the_cursor_loses_nothing(server, muse, author):
    writer, posts = author
    first, *rest = pages_of(server.http.get, f"/api/muses/{writer.handle}/journals")
    assert [first, *rest] == [posts[:2:-1], posts[2:0:-1], posts[:1]]

    records = [muse.remember("x" * 30_000)["id"] for _ in range(40)]
    first, second = pages_of(muse.get, RECORDS)
    assert first + second == records[::-1]


def test_an_item_larger_than_a_page_comes_alone_and_no_later_row_is_read():
    rows = iter(["x" * 2 * MAX_PAGE_BYTES, "next", "unread"])
    page = Paging().page(rows, len, str)
    assert (len(page.items), page.next_cursor, list(rows)) == (1, str(2 * MAX_PAGE_BYTES), ["unread"])


def test_readers_who_do_not_read_are_refused_more_until_they_leave(server, author):
    path = f"/api/muses/{author[0].handle}/journals"
    with ExitStack() as readers:
        for _ in range(40):
            reader = readers.enter_context(socket.socket())
            # With small segments and a small window, the kernel takes little of the answer off the server's hands.
            reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 500)
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.connect(("127.0.0.1", server.port))
            reader.sendall(f"GET {path} HTTP/1.1\r\nhost: x\r\n\r\n".encode())
        eventually(lambda: server.http.get(path).is_error)
        assert refusal(server.http.get(path)) == (503, "downloads_busy")
        assert server.http.get("/api/stats").is_success
    eventually(lambda: server.http.get(path).is_success)


def test_a_nearly_full_disk_refuses_no_route_that_only_reads_or_forgets():
    def only_reads_or_forgets(guard):
        return getattr(guard, "only_reads", False) or getattr(guard, "scope", None) == "memory:forget"

    assert [route.name for route in REGISTRY.routes if route.adds_content and only_reads_or_forgets(route.guard)] == []
