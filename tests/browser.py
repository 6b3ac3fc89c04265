"""Headless Chromium, for tests of pages."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness import require_program

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"), args=QUIET)
        yield browser
        browser.close()
