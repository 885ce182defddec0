"""The manual's nginx configuration, in front of a real panel."""

import re

import httpx

from cluster.gateway.limits import MAX_BODY_BYTES
from tests.support import nginx
from tests.support.harness import ROOT, Panel
from tests.support.live_socket import assert_hears_of_a_change


def test_it_takes_the_largest_request_that_the_gateway_does():
    manual = (ROOT / "docs/deployment.md").read_text()
    assert f"client_max_body_size {MAX_BODY_BYTES // 2**20}m;" in manual


@nginx.needed
def test_the_first_admin_joins_and_watches_through_tls(tmp_path):
    port = nginx.free_port()
    public = f"https://localhost:{port}"
    with (
        Panel(tmp_path / "home", env={"PATCHBAY_PUBLIC_URL": public}) as panel,
        nginx.in_front_of(panel, port, tmp_path) as trust,
    ):
        assert panel.setup_link.startswith(public)
        browser = httpx.Client(
            verify=trust, trust_env=False, headers={"Origin": public}, timeout=60
        )
        form = browser.get(panel.setup_link).text
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)"', form)[1]
        password = dict.fromkeys(("password", "again"), "a long passphrase")
        fields = {"csrfmiddlewaretoken": token, "username": "owner", **password}
        page = browser.post(panel.setup_link, data=fields, follow_redirects=True)
        assert str(page.url) == f"{public}/"
        assert [cookie.secure for cookie in browser.cookies.jar] == [True, True]
        assert f"{public}/v1" in browser.get(f"{public}/connect").text
        assert_hears_of_a_change(panel, browser, public, trust)
