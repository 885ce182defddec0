"""Sockets and commands, on a running panel."""

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support import crowd
from tests.support.behind import add_job
from tests.support.harness import Panel
from web.jobs.consumers import DEMOTED, REFUSED


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("team") / "home") as running:
        add_job(running)
        running.api("POST", "clusters", json={"name": "annex"})
        yield running


def close_code(socket):
    with pytest.raises(ConnectionClosed):
        while True:
            socket.recv(60)
    return socket.close_code


@pytest.mark.parametrize(
    ("name", "command", "codes"),
    [
        ("removed", ["role", "lab", "removed", "none"], (REFUSED, DEMOTED)),
        ("lowered", ["role", "lab", "lowered", "viewer"], (DEMOTED, DEMOTED)),
        ("gone", ["deactivate", "gone"], (REFUSED, REFUSED)),
        ("robbed", ["revoke-access", "robbed"], (REFUSED, REFUSED)),
        ("leaving", None, (REFUSED, REFUSED)),
    ],
)
def test_losing_a_role_or_a_login_closes_the_sockets(panel, name, command, codes):
    person = crowd.join(panel, name, "operator", "lab")
    with (
        crowd.open_socket(panel, "/ws/jobs/1", person.headers) as job,
        crowd.open_socket(panel, "/ws/panel", person.headers) as bell,
    ):
        assert (
            panel.cli("people", *command)[0] == 0
            if command
            else person.send("POST", "/logout").is_redirect
        )
        assert (close_code(job), close_code(bell)) == codes


def test_ending_a_session_from_the_command_line_closes_its_sockets(panel, monkeypatch):
    person = crowd.join(panel, "traveller", "viewer", "lab")
    secret = person.send("POST", "/api/v1/tokens", json={"name": "shell", "role": "admin"}).json()[
        "secret"
    ]
    monkeypatch.setitem(panel.env, "PATCHBAY_TOKEN", secret)
    with crowd.open_socket(panel, "/ws/panel", person.headers) as socket:
        (session,) = panel.cli("session", "list")[1]["sessions"]
        assert panel.cli("session", "end", session["id"])[0] == 0
        assert close_code(socket) == REFUSED


def test_revoking_a_token_closes_its_sockets(panel):
    made = panel.cli("token", "create", "wall", "--cluster", "lab", "--days", "1")[1]
    with crowd.open_socket(
        panel, "/ws/jobs/1", {"Authorization": f"Bearer {made['secret']}"}
    ) as socket:
        assert "wall (command line), up to viewer of lab" in panel.run("token", "list").stdout
        assert panel.cli("token", "revoke", made["token"]["id"])[0] == 0
        assert close_code(socket) == REFUSED


def test_the_bell_is_silent_about_another_cluster(panel):
    person = crowd.join(panel, "outsider", "admin", "annex")
    # The watcher's first look at annex would be news of its own.
    panel.api("PATCH", "clusters/annex/watcher", json={"enabled": False}).raise_for_status()
    with (
        crowd.open_socket(panel, "/ws/panel", person.headers) as outsider,
        crowd.open_socket(panel, "/ws/panel", crowd.token(panel, cluster="lab")) as insider,
    ):
        heard = [outsider.recv(60)]
        insider.recv(60)
        for text in ("one", "two", "three"):
            panel.api("PATCH", "clusters/lab", json={"description": text})
            insider.recv(60)
        panel.api("PATCH", "people/outsider", json={"active": False})
        with pytest.raises(ConnectionClosed):
            while True:
                heard.append(outsider.recv(60))
        assert len(heard) == 1


def test_status_links_and_invitations_from_the_command_line(panel):
    made = panel.cli("status-link", "create", "lab", "--note", "wall")[1]
    assert httpx.get(f"{made['link']}/json", trust_env=False, timeout=60).json()["cluster"] == "lab"
    assert "wall" in panel.run("status-link", "list", "lab").stdout
    panel.cli("status-link", "revoke", "lab", made["id"])
    assert httpx.get(made["link"], trust_env=False, timeout=60).status_code == 404

    assert [panel.cli("invite", *more)[1]["verdict"] for more in ([], ["--all-clusters"])] == [
        "warn",
        "pass",
    ]
    link = panel.cli("invite", "--role", "viewer", "--cluster", "annex")[1]["link"]
    newest = panel.cli("invitation", "list")[1]["invitations"][0]
    assert (newest["role"], newest["clusters"]) == ("viewer", ["annex"])
    panel.cli("invitation", "revoke", newest["id"])
    assert httpx.get(link, trust_env=False, timeout=60).status_code == 404
