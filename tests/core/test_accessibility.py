"""axe-core on every page that tests/routes declares.

Other tests run it on what only a live panel draws.
"""

from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.staticfiles import finders
from django.test import Client

from tasks.monitoring.status.cluster_status import STEPS
from tests import routes
from tests.support import world
from tests.support.driving import barriers, open_chromium

ORIGIN = "http://127.0.0.1:9"  # never reached: `show` answers every request


def pages_of(client, addresses):
    """Whole pages: neither fragments nor data."""
    answers = {address: client.get(address) for address in addresses}
    return {
        address: answer.text
        for address, answer in answers.items()
        if answer.status_code in (200, 404)
        and not answer.streaming
        and answer.content.lstrip().startswith(b"<!doctype html>")
    }


def every_page(client):
    declared = [route for route in routes.declared().values() if route.method == "GET"]
    addresses = {
        route.address for route in declared if not route.pattern.startswith(("/api/", "/healthz"))
    }
    addresses |= {"/nowhere", *(f"/clusters/lab/setup/{step}" for step in STEPS)}
    return pages_of(client, sorted(addresses)) | pages_of(Client(), ["/login"])


def show(page, html):
    """With its styles, but without the scripts, which need a panel."""

    def answer(route):
        if route.request.is_navigation_request():
            return route.fulfill(body=html, content_type="text/html; charset=utf-8")
        name = urlsplit(route.request.url).path.removeprefix(settings.STATIC_URL)
        return route.fulfill(path=finders.find(name)) if name.endswith(".css") else route.abort()

    page.unroute_all()
    page.route("**/*", answer)
    page.goto(ORIGIN)


def test_no_page_has_a_serious_barrier(db, client):
    world.build()
    client.force_login(User.objects.get(username="founder"))
    pages = every_page(client)
    assert len(pages) >= 50
    with open_chromium() as browser:  # only now: Django refuses queries while Playwright runs
        page, found = browser.new_page(), []
        for address, html in pages.items():
            show(page, html)
            found += [f"{address}: {barrier}" for barrier in barriers(page)]
        assert not found, "\n".join(found)

        show(
            page,
            pages["/login"].replace(
                "</main>", '<p style="color: var(--line)">Unreadable</p></main>'
            ),
        )
        assert [barrier.split(" at ")[0] for barrier in barriers(page)] == [
            "light: color-contrast",
            "dark: color-contrast",
        ]
