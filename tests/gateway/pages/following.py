"""Does what the Connect page says, as it is written there."""

import html
import os
import re
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support.driving import join, press

PUBLISHED = {"PATCHBAY_PUBLISHED_ON": "0.0.0.0"}  # HTTPS, though it listens only on loopback
STEP = re.compile(r'<p>(.*?)</p>\s*<div class="copy">\s*<code>(.*?)</code>', re.DOTALL)


def join_and_make_key(page, panel, home, name):
    """Goes from an invitation to a key and a saved certificate. Returns the key's `export` line."""
    invitation = {"role": "user", "clusters": ["demo-pair"]}
    link = panel.api("POST", "invitations", json=invitation).json()["link"]
    join(page, link.replace("http:", "https:"), name)
    expect(page.get_by_role("heading", name="Connect", exact=True)).to_be_visible()
    page.get_by_label("Key’s name").fill("laptop")  # noqa: RUF001
    press(page, "Make a key")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the certificate").click()
    download.value.save_as(home / download.value.suggested_filename)
    return page.locator("#add-key code").nth(1).inner_text()


def commands_of(page, client, home):
    """Saves the client's files under `home`, and returns its commands."""
    commands = []
    for instruction, text in STEP.findall(page.locator(f"#client-{client}").inner_html()):
        saved = re.match(r"Save this as <code>(?:~/)?(.*?)</code>", instruction)
        if saved:
            (home / saved[1]).parent.mkdir(parents=True, exist_ok=True)
            (home / saved[1]).write_text(html.unescape(text))
        else:
            commands.append(html.unescape(text))
    return "\n".join(commands)


def shell(home, *folders):
    """The options for a shell with nothing set, in which `python3` is this Python."""
    path = os.pathsep.join(map(str, (*folders, Path(sys.executable).parent, os.environ["PATH"])))
    return {"shell": True, "text": True, "cwd": home, "env": {"HOME": str(home), "PATH": path}}
