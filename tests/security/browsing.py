"""A logged-in admin without a browser, who follows every link."""

import html
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx

PASSWORD = "planted pass phrase 4711"


def token_in(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


@contextmanager
def owner_of(panel):
    with httpx.Client(base_url=panel.url, trust_env=False, timeout=60) as client:
        form = {"username": "owner", "password": PASSWORD, "again": PASSWORD}
        link = urlsplit(panel.setup_link).path
        joined = client.post(link, data=form | {"csrfmiddlewaretoken": token_in(client.get(link))})
        assert joined.status_code == 302, joined.text
        yield client


def crawl(client, *starts):
    """Every page and download that links lead to, by address.

    A link with a query is followed but leads no further.
    """
    found, waiting = {}, ["/", *starts]
    while waiting:
        address = waiting.pop()
        if address not in found:
            found[address] = answer = client.get(address, follow_redirects=False)
            assert answer.status_code < 500, address
            if "?" not in address and answer.headers.get("Content-Type", "").startswith(
                "text/html"
            ):
                links = map(html.unescape, re.findall(r'href="(/[^"#]*)', answer.text))
                waiting += [
                    link
                    for link in links
                    if not link.startswith(("/static/", "/catalogue/", "/planner?"))
                ]
    return found
