"""What several browser tests do."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

PASSWORD = "a long pass phrase"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-gpu",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def open_chromium():
    # The headless shell is the same engine without the browser's own window, and takes far less
    # CPU.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        pytest.skip(f"none of {', '.join(names)} is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def barriers(page):
    """What axe-core finds serious or critical: in the light theme on a desktop, then in the dark
    one on a phone.
    """
    found, size = [], page.viewport_size
    page.evaluate(AXE_SCRIPT)
    for theme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 720})
        for rule in page.evaluate(
            "axe.run({resultTypes: ['violations']}).then((all) => all.violations)"
        ):
            if rule["impact"] in ("serious", "critical"):
                found += [
                    f"{theme}: {rule['id']} at {node['html'][:150]}" for node in rule["nodes"]
                ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append(f"the page is wider than {width} pixels")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)
    return found


def press(page, name):
    """Before the page's scripts have loaded, a form is sent the plain way, which leads to another
    page.
    """
    button = page.get_by_role("button", name=name, exact=True)
    button.wait_for()
    button.page.wait_for_load_state()
    button.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def join(page, link, name):
    page.goto(link)
    page.get_by_label("Username").fill(name)
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    press(page, "Create account")
    expect(page.get_by_role("heading", name="Create your account")).to_have_count(0)
    page.wait_for_load_state()
    return page


def enrol(panel, lab, *names, layout):
    """Makes the cluster `lab` of new, cabled units, from the command line."""
    units = [lab.add(name) for name in names]
    lab.wire(layout, *names)
    add = ["add", "lab", *(unit.login for unit in units), "--password-stdin", "--accept-host-keys"]
    assert panel.cli(*add, stdin=units[0].spec.password)[0] == 0
    assert panel.cli("discover", "lab")[0] == 0
