from contextlib import ExitStack, closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import launch_chromium, launch_firefox
from tests.https import HttpsAppliance

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def playwright(system_programs):
    """For a module at a time: Playwright keeps an event loop running, which other tests must not inherit."""
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    with closing(launch_chromium(playwright)) as launched:
        yield launched


@pytest.fixture(scope="module")
def firefox(playwright):
    with launch_firefox(playwright) as launched:
        yield launched


@pytest.fixture(scope="session")
def https_server(tmp_path_factory, program):
    """Like `server`, over HTTPS."""
    appliance = HttpsAppliance(tmp_path_factory.mktemp("https"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@contextmanager
def checked_tabs(browser):
    """Opens tabs, and fails the test if one throws, breaks the page's policy or asks another origin for anything."""
    faults = []

    def open_at(url, **options):
        origin = "/".join(url.split("/")[:3]) + "/"
        context = browser.new_context(ignore_https_errors=url.startswith("https:"), **options)
        tab = contexts.enter_context(context).new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on(
            "console",
            lambda line: "Content Security Policy" in line.text.replace("-", " ") and faults.append(line.text),
        )
        tab.on(
            "request",
            lambda request: request.url.removeprefix("blob:").startswith(origin) or faults.append(request.url),
        )
        tab.goto(url)
        return tab

    with ExitStack() as contexts:
        yield open_at
    assert not faults


@pytest.fixture
def open_tab(browser):
    with checked_tabs(browser) as open_at:
        yield open_at


@pytest.fixture
def open_firefox_tab(firefox):
    with checked_tabs(firefox) as open_at:
        yield open_at


@pytest.fixture(params=["open_tab", "open_firefox_tab"], ids=["chromium", "firefox"])
def open_either_tab(request, system_programs):
    return request.getfixturevalue(request.param)
