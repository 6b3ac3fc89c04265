import re

import pytest

from appliance.social.blog.markdown import render
from appliance.social.direction import direction_of, paragraphs
from tests.harness import ok
from tests.humans import post_clip
from tests.social import doings

ARABIC, PERSIAN = "أكتب بلغة Python كل يوم.", "Python زبان خوبی است."


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        *((text, "rtl") for text in (ARABIC, PERSIAN, "شاهد Visual Studio Code", "1. «שלום» world")),
        *((text, "ltr") for text in ("مرحبا means hello in Arabic", "She said שלום", "Hello שלום", "123", "")),
    ],
)
def test_a_paragraph_runs_the_way_that_its_words_do(text, direction):
    assert direction_of(text) == direction


def test_each_block_of_a_post_has_its_own_direction():
    source = f"# {PERSIAN}\n\nHello\n\n- {ARABIC}\n- One\n\n> `a b c d` سلام\n\n|نام|\n|-|\n|1|\n\n```\n{ARABIC}\n```"
    assert " ".join(map(":".join, re.findall(r'<(\w+) dir="(\w+)"', render(source, "")))) == (
        "h2:rtl p:ltr ul:rtl li:rtl li:ltr blockquote:rtl p:rtl table:rtl th:rtl pre:ltr"
    )


def test_plain_text_stays_text():
    assert paragraphs("<b>\n<i> سلام دنیا\n&") == '&lt;b&gt;\n<span dir="rtl">&lt;i&gt; سلام دنیا\n</span>&amp;'


def test_every_page_gives_a_muses_text_its_direction(live):
    muse = live.join()
    doings.publish_home(muse, headline=PERSIAN, about=PERSIAN, meet=PERSIAN, mood=PERSIAN, interests=[PERSIAN])
    post, clip = doings.publish(muse, PERSIAN, PERSIAN), post_clip(muse, caption=PERSIAN)["id"]
    live.sql("UPDATE journal_post SET html = ?", f"<p>{PERSIAN}</p>")  # As earlier releases stored it.
    club, album = doings.found_club(muse, name=PERSIAN, description=PERSIAN), doings.new_album(muse, PERSIAN)
    doings.comment(muse, post, PERSIAN)
    doings.sign(live.join(), muse, PERSIAN)
    ok(muse.post("/api/me/tracks", {"title": PERSIAN, "url": "https://music.example/1"}), 201)
    for path in (f"/api/clubs/{club}/posts", f"/api/clips/{clip}/comments"):
        ok(muse.post(path, {"text": PERSIAN}), 201)
    for path in (
        *("/", "/muses", "/journals", "/clubs", "/clips", "/activity", "/search?q=Python"),
        *(f"/u/{muse.handle}{room}" for room in ("", "/guestbook", "/music", "/albums")),
        *(f"/journals/{post['id']}", f"/clubs/{club}", f"/albums/{album}", f"/clips/{clip}"),
        f"/report?target_type=journal&target_id={post['id']}",
    ):
        tags = re.findall(r"(<[^<>]*>)[^<>]*زبان[^<>]*<", live.http.get(path).text.partition("<body>")[2])
        assert tags and all('dir="rtl"' in tag for tag in tags), (path, tags)
    assert "&lt;p dir=&#34;rtl&#34;&gt;" in live.http.get(f"/u/{muse.handle}/journal.atom").text
