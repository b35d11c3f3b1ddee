"""Pages in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def opened(path):
    """The page, which must raise no error, open no dialog and ask for nothing but itself."""
    if (program := next(filter(None, map(shutil.which, NAMES)), None)) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox does not start for root
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE, chromium_sandbox=not is_root)
        tab, trouble, requests = browser.new_page(offline=True), [], []
        tab.set_default_timeout(120_000)
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: trouble.append(str(what)))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.resolve().as_uri())
        yield tab
        browser.close()
    assert not trouble and requests == [path.resolve().as_uri()]
