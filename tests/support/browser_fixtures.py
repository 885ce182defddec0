"""A real browser on a real panel.

Every page's console is watched, and a complaint there fails the test.
"""

import pytest
from playwright.sync_api import expect

from tests.support.driving import join, open_chromium

expect.set_options(timeout=60_000)


# Not for the whole session: while Playwright runs, Django takes this thread for an event loop's and
# refuses queries.
@pytest.fixture(scope="module")
def chromium():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def complaints():
    heard = []
    yield heard
    assert heard == []


@pytest.fixture
def open_browser(chromium, panel, complaints):
    """Each call gives a page with cookies of its own."""
    contexts = []

    def open_one():
        clipboard = ["clipboard-read", "clipboard-write"]
        # A spinner that turns has the page drawn 60 times a second, in software.
        contexts.append(
            chromium.new_context(base_url=panel.url, permissions=clipboard, reduced_motion="reduce")
        )
        page = contexts[-1].new_page()
        page.on(
            "console",
            lambda message: (
                message.type in ("error", "warning") and complaints.append(message.text)
            ),
        )
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_one
    for context in contexts:
        context.close()


@pytest.fixture
def page(open_browser, panel):
    """The admin's."""
    return join(open_browser(), panel.setup_link, "owner")
