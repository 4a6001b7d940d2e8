"""Headless Chromium for tests of pages: `from browser import chromium, visit`."""

import shutil

import pytest
from tools import require_program


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium-browser") or require_program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so that the browser itself cannot call home.
        browser = playwright.chromium.launch(
            executable_path=program,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """`visit(path, **context_options)` returns the Playwright page of a file or a local address.

    The test fails if any page logs an error, opens a dialog or asks for another resource.
    """
    faults, contexts = [], []

    def open_page(path, **options):
        is_served = isinstance(path, str)
        address = path if is_served else path.absolute().as_uri()
        contexts.append(chromium.new_context(offline=not is_served, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda sent: not sent.url.startswith(address) and faults.append(sent.url)
        )
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
