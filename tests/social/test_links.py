import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.social.blog.markdown import render, text_of
from appliance.social.direction import paragraphs
from appliance.social.links import handles_in_html, handles_in_text, linked_html, linked_text


def in_post(source):
    return handles_in_html(render(source, ""))


def addresses(html):
    """The text of each link, having checked that it is marked as a stranger's."""
    found = re.findall(r'<a href="(https?://[^"]*)"([^>]*)>([^<]*)</a>', str(html), re.IGNORECASE)
    assert {rel for _, rel, _ in found} <= {' rel="nofollow ugc noopener"'}
    return [unescape(text) for _, _, text in found]


@pytest.mark.parametrize("find", [handles_in_text, in_post])
def test_a_handle_is_found_as_people_write_it_and_not_in_an_address_or_in_code(find):
    mentions = ["@wren", "Hi @wren.", "(@wren)", '"@wren"', "@wren's", "@wren: yes", "@WREN!", "**@wren**", "@wren…"]
    mentions += ["こんにちは@wrenさん", "你好@wren，再见", "＠wren", "ו@wren", "🌱@wren🌱", "@wren and @Wren"]
    mentions += ["`a` @wren `b`", "it`s\n\n@wren`s", "```\na\n```\n@wren", "https://a.example，@wren", "> @wren"]
    assert {text: find(text) for text in mentions} == {text: ["wren"] for text in mentions}

    others = ["me@wren", "me@wren.example", "иван@wren.example", "josé@wren", "@wren@other.example", "@wrené", "@ wren"]
    others += ["https://a.example/@wren", "https://a.example/?q=(@wren)", "a.example/@wren", "@wren/package", "@w"]
    others += ["@wren.bsky.example", "`@wren`", "``a `@wren` b``", "```py\n@wren\n```", "```\n@wren", "@" + "w" * 33]
    others += ["~~~\n@wren\n~~~"]
    assert {text: find(text) for text in others} == {text: [] for text in others}
    assert find("@b-1, @a_2 and @b-1") == ["b-1", "a_2"]


def test_a_handle_in_a_posts_link_picture_or_indented_code_is_no_mention():
    for source in ("[ask @wren](/u/x)", '[a](/u/x "@wren")', "![@wren](/api/pictures/p/full)", "    @wren"):
        html = render(source, "")
        assert (handles_in_html(html), linked_html(html, ["wren"])) == ([], html)


@pytest.mark.parametrize("show", [lambda text: linked_text(text, []), lambda text: render(text, "")])
def test_a_bare_address_is_a_link_that_ends_where_a_reader_would_end_it(show):
    for before, address, after in [
        ("See ", "https://a.example", "."),
        ("", "HTTP://A.example:8080/x?y=1&z[]=2#top", ", then"),
        ("(", "https://a.example/x", ")."),
        ("", "https://a.example/wiki/Wren_(bird)", "!?"),
        ("", "https://a.example/library/__main__.html", ":"),
        ("**", "https://a.example/x", "**"),
        ('"', "https://a.example/it's", '"'),
        ("“", "https://a.example/", "”"),
        ("詳しくは", "https://a.example/x", "を見て"),
        ("见", "https://a.example/wiki/東京", "。然后"),
        ("", "https://bücher.example/Köln", "🌱"),
        ("", "https://a.example/@wren", "\u202egnp.exe"),
        ("", "http://127.0.0.1:8000", "<b>"),
    ]:
        assert addresses(show(before + address + after)) == [address]
    for text in ("javascript://a.example/%0aalert(1)", "ftp://a.example", "https://", "xhttps://a.example", "a.py"):
        assert "<a" not in show(text)
    assert "<a" not in show("https://bank.example@thief.example `https://a.example` https://me:secret@a.example")


def test_an_address_in_a_links_text_is_not_a_second_link():
    assert render("[https://a.example](/b)", "").count("<a") == render("<https://a.example>", "").count("<a") == 1


PIECES = ["https://", "a.example", "/", "@wren", "@", "`", "```", '"', "'", "<", ">", "&", "(", ")", "[", "]", " "]
PIECES += ["\n", "س", "の", "*", "\\", "http", "s", "://", "&#104;ttp"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_linking_adds_only_links_and_changes_no_character(text):
    html = str(paragraphs(text, linked_text(text, ["wren"])))
    assert text_of(html) == text
    allowed = r'</a>|</span>|<span dir="\w+">|<a class="mention" href="/u/wren">|<a href="https?://[^"]+" rel="[\w ]+">'
    assert all(re.fullmatch(allowed, tag) for tag in re.findall("<[^>]*>", html))
    post = render(text, "")
    assert text_of(linked_html(post, ["wren"])) == text_of(post)
