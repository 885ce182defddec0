"""People and tokens on a running panel."""

from dataclasses import dataclass

import httpx
from websockets.sync.client import connect

PASSWORD = "a long phrase"


@dataclass
class Person:
    url: str
    cookies: dict

    @property
    def headers(self):
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        return {"Cookie": cookies, "Origin": self.url, "X-CSRFToken": self.cookies["patchbay_csrf"]}

    def send(self, method, path, **options):
        return httpx.request(
            method, self.url + path, headers=self.headers, trust_env=False, timeout=60, **options
        )


def join(panel, name, role=None, *clusters):
    """With no role, an admin of the panel."""
    body = {"role": role, "clusters": clusters} if role else {"panel_admin": True}
    link = panel.api("POST", "invitations", json=body).json()["link"]
    with httpx.Client(trust_env=False, timeout=60) as client:
        client.get(link)
        form = {"username": name, "password": PASSWORD, "again": PASSWORD}
        assert client.post(
            link, data=form | {"csrfmiddlewaretoken": client.cookies["patchbay_csrf"]}
        ).is_redirect
        return Person(panel.url, dict(client.cookies))


def token(panel, **scope):
    secret = panel.api("POST", "tokens", json={"name": "script", **scope}).json()["secret"]
    return {"Authorization": f"Bearer {secret}"}


def open_socket(panel, path, headers):
    return connect(
        panel.url.replace("http", "ws") + path,
        additional_headers=headers,
        proxy=None,
        open_timeout=60,
    )
