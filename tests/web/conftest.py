from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


@pytest.fixture
def open_tab(browser):
    """Opens tabs, and fails the test if one throws, breaks the page's policy or asks another origin for anything."""
    faults = []

    def open_at(url, **options):
        origin = "/".join(url.split("/")[:3]) + "/"
        tab = contexts.enter_context(browser.new_context(**options)).new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        tab.goto(url)
        return tab

    with ExitStack() as contexts:
        yield open_at
    assert not faults
