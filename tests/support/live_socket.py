"""Checks that a logged-in browser's WebSocket works over HTTPS."""

from websockets.sync.client import connect


def assert_hears_of_a_change(panel, browser, origin, trust):
    cookies = {"Cookie": "; ".join(map("=".join, browser.cookies.items()))}
    address = f"{origin.replace('https', 'wss', 1)}/ws/panel"
    with connect(address, ssl=trust, origin=origin, additional_headers=cookies, proxy=None) as live:
        panel.api("POST", "clusters", json={"name": "lab"}).raise_for_status()
        assert live.recv(30)
