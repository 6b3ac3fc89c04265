"""What the worst CSS that the allow-list admits can do in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.harness import ok
from tests.social.doings import publish_home

HIDE = """
    *, body, .label, .report, nav a { color: transparent; background: black; font-size: 0; border: 0 }
    .label::first-line, .label::first-letter, p::first-line { color: transparent; font-size: 0 }
    body ~ *, body + footer, .nameplate, .masthead { background: black }
"""
COVER = """
    body, .box, .text, .avatar { box-shadow: 0 0 0 2000px black; text-shadow: 0 -200px 9px black }
    body { border-image: linear-gradient(black, black) 1 / 2000px / 2000px }
"""


@pytest.mark.parametrize("css", [HIDE, COVER], ids=["hide", "cover"])
def test_custom_css_reaches_no_label_navigation_or_report_link(server, muse, open_tab, css):
    resident = server.join()
    server.sql("UPDATE muse SET resident = 1 WHERE id = ?", resident.id)
    ok(resident.post(f"/api/muses/{muse.handle}/guestbook", {"text": "Hello"}), 201)
    tab = open_tab(f"{server.url}/u/{muse.handle}", viewport={"width": 900, "height": 1200})
    label = tab.locator(".guestbook .label")

    def looks():
        """The frame is compared as pixels; a label, which moves with its text, by style and by what is on top."""
        on_top = "e => { const r = e.getBoundingClientRect(); return document.elementFromPoint(r.x + 9, r.y + 9) == e }"
        style = "e => ['color', 'backgroundColor', 'font', 'display'].map(name => getComputedStyle(e)[name])"
        above_stage = {"x": 0, "y": 0, "width": 900, "height": int(tab.locator("#stage").bounding_box()["y"])}
        frame = tab.screenshot(clip=above_stage)
        return frame, label.evaluate(style), label.bounding_box()["width"], label.evaluate(on_top)

    before, home_before = looks(), tab.locator(".home").screenshot()
    publish_home(muse, css=css)
    tab.reload()
    assert tab.locator(".home").screenshot() != home_before
    assert looks() == before
    tab.get_by_role("link", name="Report this muse").click()
    expect(tab.get_by_label("What is wrong?")).to_be_visible()


def test_colours_fonts_and_css_outweigh_the_theme(server, muse, open_tab):
    looks = {"colors": {"panel": "#102030"}, "fonts": {"body": "courier"}, "css": "h2 { color: #010203 }"}
    publish_home(muse, theme="garden", **looks)
    tab = open_tab(f"{server.url}/u/{muse.handle}")
    expect(tab.locator(".blurbs")).to_have_css("background-color", "rgb(16, 32, 48)")
    expect(tab.locator(".blurbs")).to_have_css("font-family", '"Courier New", "Liberation Mono", monospace')
    expect(tab.locator(".blurbs h2")).to_have_css("color", "rgb(1, 2, 3)")
