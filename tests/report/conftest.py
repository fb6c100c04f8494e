import importlib.util
import os
import shutil

import pytest

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


# Playwright keeps an event loop running, so it must be gone before tests of the async API start.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not (path and importlib.util.find_spec("playwright")):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Chromium on PATH, and playwright")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=path, args=QUIET, chromium_sandbox=not is_root
        ) as chromium,
    ):
        yield chromium.new_context(offline=True)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a document from a file. Any script error or other request fails the test."""
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))

    def open_document(text, suffix="html"):
        path = tmp_path / f"tree.{suffix}"
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_document
    page.close()
    assert problems == []
