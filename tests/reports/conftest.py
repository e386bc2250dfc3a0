"""A headless Chromium that has no network and fails a test on any console error."""

import os
import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def tab():
    """One for all tests, as a new one takes a second."""
    from playwright.sync_api import sync_playwright  # it has no release for every Python

    program = shutil.which("chromium")
    assert program, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(offline=True)
        page.set_default_timeout(20_000)
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.is_navigation_request() or complaints.append(sent.url))
        yield page, complaints
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a text as a file, and returns the page."""
    page, complaints = tab
    complaints.clear()

    def visit(text, name="report.html", width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        (tmp_path / name).write_text(text, encoding="utf-8")
        page.goto((tmp_path / name).as_uri())
        # Charts are drawn in the frame after the first layout.
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return page

    yield visit
    assert complaints == []
