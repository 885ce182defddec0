"""One hostile text, as a node's host name, a note, a recipe's value and a log line, all the way
through a panel.
"""

import csv
import io
import json
import subprocess
from html.parser import HTMLParser

import pytest
import yaml

from cluster.network.addresses import netplan
from tasks.demo.lab import Lab
from tests.security import browsing
from tests.support.harness import Panel, wait_for

LINE = """=1+1"'><hostile onload=x>7*7 $(touch ran) `touch ran`; touch ran #"""
LINES = f"{LINE}\nnetwork: {{hostile: 1}}\nProxyCommand touch ran\x1b]0;title\x07"
NAME = (  # what the node is called instead
    "1-1-hostile-onload-x-7-7-touch-ran-touch-ran-touch-ran-network-"
)
RECIPE = {
    "model": "acme/tiny",
    "runtime": "vllm",
    "container": "acme/vllm:1",
    "description": LINE,
    "defaults": {"motto": "plain"},
    "env": {"MOTTO": LINE},
    "command": (
        'vllm() { printf "%s\\0" "$@"; }\nvllm serve {model} --port {port} --motto "{motto}" --last'
    ),
}

pytestmark = pytest.mark.database  # PostgreSQL refuses text that SQLite stores


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    with (
        Lab(folder / "lab", pace=0.05) as lab,
        Panel(folder / "home") as panel,
        browsing.owner_of(panel) as owner,
    ):
        units = lab.add("a", hostname=LINES), lab.add("b")
        lab.wire("pair")
        units[0].run("docker", "pull", "acme/vllm:1")
        (folder / "solo.yaml").write_text(yaml.safe_dump(RECIPE))
        for words in (
            ("add", "c", *(unit.login for unit in units), "--password-stdin", "--accept-host-keys"),
            ("discover", "c"),
            ("apply", "c", "--yes"),
            ("recipe", "add", folder / "solo.yaml"),
            ("launch", "c", "solo", "--nodes", NAME, "--set", f"motto={LINE}"),
        ):
            code, report = panel.cli(*words, stdin=units[0].spec.password)
            assert code == 0, report
        for subject in ("b", "b:0"):
            panel.api("PUT", f"clusters/c/notes/{subject}", json={"text": LINES}).raise_for_status()
        panel.api(
            "POST", "clusters/c/reservations", json={"until": "2h", "note": LINE}
        ).raise_for_status()
        panel.api("PATCH", "clusters/c", json={"description": LINE}).raise_for_status()
        units[0].containers["patchbay-solo-rank0"].log.append(LINES)
        logs = panel.api(
            "POST", "jobs", json={"cluster": "c", "kind": "logs", "params": {"recipe": "solo"}}
        ).json()["id"]
        wait_for(lambda: "ProxyCommand" in panel.api("GET", f"jobs/{logs}/events").text, "the log")
        panel.api("POST", f"jobs/{logs}/cancel")
        yield panel, lab, owner, logs


class Reading(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_in_pages(world):
    *_, owner, logs = world
    pages = browsing.crawl(owner, "/api/v1/clusters/c/report?format=html&identify=true")
    read = {
        address: Reading(page.text)
        for address, page in pages.items()
        if "html" in page.headers["Content-Type"]
    }
    assert [address for address, page in read.items() if page.names & {"hostile", "onload"}] == []
    assert {"/clusters/c/nodes/b", "/recipes/solo"} <= {
        address for address, page in read.items() if LINE in page.text
    }
    assert all(page.headers["X-Content-Type-Options"] == "nosniff" for page in pages.values())
    log = pages[f"/jobs/{logs}/log"]
    assert (
        log.headers["Content-Type"].startswith("text/plain")
        and LINE in log.text
        and "\x1b" not in log.text
    )


def test_in_shells(world, tmp_path):
    panel, lab, *_ = world
    container = lab["a"].containers["patchbay-solo-rank0"]
    assert container.env["MOTTO"] == LINE
    [rank] = panel.cli(
        "launch", "c", "solo", "--nodes", "b", "--dry-run", "--set", f"motto={LINE}"
    )[1]["ranks"]
    argv = rank["argv"][rank["argv"].index("bash") :]
    printed = subprocess.run(
        argv, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.split("\0")
    assert printed[printed.index("--motto") + 1 :][:2] == [LINE, "--last"]
    assert not list(tmp_path.iterdir())


def test_in_the_nodes_files(world):
    panel, lab, *_ = world
    for unit in lab.units.values():
        written = unit.read(netplan.PATH)
        assert (
            yaml.safe_load(written)["network"].keys() == {"version", "ethernets"}
            and "hostile" not in written
        )
    config = lab["b"].read("~/.ssh/config")
    assert f"Host {NAME} {NAME}.local " in config and "ProxyCommand" not in config
    plan = panel.api("GET", "clusters/c/plans").json()["plans"][0]["plan"]
    plan["addresses"][0]["address"] += f"]\n{LINES}"
    body = {"cluster": "c", "kind": "preview", "params": {"source": "edited", "plan": plan}}
    job = panel.api("POST", "jobs", json=body).raise_for_status().json()["id"]
    wait_for(lambda: panel.api("GET", f"jobs/{job}/events").json()["ended"], "the preview")
    refused = panel.api("GET", f"jobs/{job}").json()
    assert refused["verdict"] in ("fail", "error") and not refused["output"].get("diffs")


@pytest.mark.parametrize("field", ["hosts", "user"])
def test_as_a_typed_host_or_login_it_is_refused(world, field):
    panel, lab, *_ = world
    words = [LINE] if field == "hosts" else [f"127.0.0.1:{lab['b'].port}", "--user", LINE[:60]]
    code, report = panel.cli("add", "other", *words)
    assert (code, report["results"][0]["check"]) == (2, "hosts")


def test_in_exports(world):
    panel = world[0]
    for form in ("patchbay", "sparkrun"):
        exported = yaml.safe_load(panel.run("recipe", "export", "solo", "--format", form).stdout)
        assert exported["description"] == exported["env"]["MOTTO"] == LINE
    sheet = panel.api("GET", "audit/export", params={"format": "csv"}).text
    cells = [cell for row in csv.reader(io.StringIO(sheet)) for cell in row]
    assert any("<hostile" in cell for cell in cells) and not any(
        cell.startswith(tuple("=+-@")) for cell in cells
    )
    assert (
        json.dumps(LINE)[1:-1] in panel.api("GET", "audit/export", params={"format": "json"}).text
    )
    described = yaml.safe_load(panel.api("GET", "clusters/c/file").json()["text"])
    assert described["description"] == LINE
