import json
import re

import markdown_it
import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from cluster.models.nodes import Cluster
from cluster.network.layouts import standard_wiring
from cluster.nodes.facts.raw import Output, Raw
from cluster.results import Result
from tests.validation.explain.outputs import bandwidth

NAMES = ("zebra-left", "node1")  # the second is also a stand-in
PLANTED = {
    "cluster": "Acme-Vault",
    "host": "zebra-left",
    "host in capitals, with its domain": "ZEBRA-LEFT.corp.example.org",
    "typed address": "gate.widgets.example",
    "stranger": "printer.attic.local",
    "former member": "old-okapi",
    "user": "quokka",
    "panel's user": "wombat",
    "home": "/data/people/q7",
    "another home": "/home/numbat",
    "management address": "172.30.9.11",
    "foreign address": "203.0.113.77",
    "ipv6": "2001:db8:77::5",
    "link-local ipv6": "fe80::4ebb:47ff:fe2c:a1",
    "mac": "4C:BB:47:2C:00:A1",
    "mac in a name": "4cbb472c00a2",
    "guid": "4cbb:4703:002c:00a1",
    "serial": "SN1984XYZ",
    "cable's serial": "APF2551CABLE",
    "machine": "0123456789abcdef0123456789abcdef",
    "fingerprint": "SHA256:" + "Zx9/" * 10,
    "reason": "the lease ends in May",
}
SECRETS = ("hf_" + "S" * 30, "hunter2x", "letmein9")
MARKUP = "<script>alert(1)</script> [a](http://x.test) ![i](y) **b** `<img src=x>` |\n# Head"


def raw_of(number):
    def interface(name, address):
        addresses = [{"family": "inet", "local": address, "prefixlen": 24}]
        return {"ifname": name, "flags": ["UP", "LOWER_UP"], "mtu": 9000, "addr_info": addresses}

    interfaces = [
        interface("enP7s7", f"172.30.9.1{number}"),
        interface("enp1s0f0np0", f"10.9.1.{number}"),
    ]
    files = {
        "/proc/sys/kernel/osrelease": "6.17.0-1032-nvidia",
        "/sys/class/dmi/id/bios_version": MARKUP,
        "/sys/class/dmi/id/product_serial": PLANTED["serial"],
        "/sys/class/net/enp1s0f0np0/device/vendor": "0x15b3",
    }
    commands = {
        "addresses": Output(0, json.dumps(interfaces)),
        "routes": Output(0, "[]"),
        "module": Output(0, "\tVendor SN    : APF2551CABLE\n"),
    }
    links = {"/sys/class/net/enp1s0f0np0/device": "/sys/devices/0000:01:00.0"}
    return Raw(files, links, commands, {"user": "quokka", "home": PLANTED["home"]}, "no sudo")


@pytest.fixture
def run(db):
    cluster = Cluster.objects.create(name=PLANTED["cluster"])
    for number, name in enumerate(NAMES, 1):
        cluster.nodes.create(
            name=name, number=number, address=PLANTED["typed address"], user="nvidia", machine=name
        )
    cluster.set_wiring(standard_wiring(NAMES, "pair"))
    User.objects.create_user("wombat")
    accepted = cluster.acceptances.create(
        key="k", summary="s", reason=PLANTED["reason"], accepted_by="wombat"
    )
    sentence = " ".join(f"See ({value}), {value}." for value in PLANTED.values()).replace(
        "4cbb472", "enx4cbb472"
    )
    leak = f"{SECRETS[0]} API_KEY={SECRETS[1]} https://me:{SECRETS[2]}@10.9.1.2/"
    cause = Result(
        "bandwidth",
        "fail",
        NAMES,
        "zebra-left is slower than node1 at 10.9.1.2.",
        ends=("zebra-left:0",),
    )
    results = [
        cause,
        Result("ping", "warn", NAMES[:1], f"{sentence} {leak}", caused_by=cause.key),
        Result("odd", "warn", (), MARKUP, f"Run `nvidia-smi`. {sentence}", sentence),
        Result("disk", "info", NAMES[1:], "The disk of nvidia is small.", accepted=str(accepted)),
    ]
    output = {
        "bandwidth": [
            {"from": NAMES[0], "to": NAMES[1], "gbps": 26.4, "from_port": 0, "to_port": 0}
        ],
        "changes": [
            "zebra-left: kernel 6.17.0-1032 to 7.0.0-1019",
            "old-okapi: left the cluster",
            MARKUP,
        ],
    }
    stored = [result.to_json() for result in results]
    job = cluster.jobs.create(
        kind="validate", state="failed", verdict="fail", results=stored, output=output
    )
    for number, name in enumerate(NAMES, 1):
        job.observations.create(node=name, raw=raw_of(number).to_json())
    return job


def download(client, job, **query):
    return client.get(f"/clusters/{job.cluster}/jobs/{job.pk}/report", query)


@pytest.mark.parametrize("format", ["html", "json", "markdown"])
def test_a_report_holds_the_run_and_nothing_that_identifies_it(owner, run, format):
    response = download(owner, run, format=format)
    text = response.text.replace("\\", "")
    assert [
        what
        for what, value in PLANTED.items()
        if value.lower() in f"{text}{response.headers}".lower()
    ] == []
    assert [word for word in (*SECRETS, "corp.example") if word in text] == []
    for kept in (
        "node1 is slower than node2 at 10.9.1.2",
        "node1: kernel 6.17",
        "26.4",
        "1032-nvidia",
        "nvidia-smi",
    ):
        assert kept in text
    assert "The disk of user-3 is" in text
    assert "See (mac-1), mac-1." in text


def test_stand_ins_keep_the_structure_whole(owner, run):
    report = owner.get(f"/api/v1/clusters/{run.cluster}/report").json()
    assert report["cables"] == [{"ends": ["node1:0", "node2:0"], "gbps": 26.4}]
    assert [r["caused_by"] for r in report["results"] if r["caused_by"]] == [
        report["results"][0]["key"]
    ]


@pytest.mark.parametrize("format", ["html", "json"])
def test_names_are_kept_on_request_but_secrets_never(owner, run, format):
    text = download(owner, run, format=format, identify="true").text
    assert [what for what, value in PLANTED.items() if value not in text] == []
    assert [secret for secret in SECRETS if secret in text] == []


def test_text_from_nodes_stays_text(owner, run):
    page = download(owner, run, format="html").text
    assert "&lt;script&gt;alert(1)" in page
    assert 'class="picture"' in page
    assert re.findall(r'<script|<img|<link|url\(|@import|href="[^#]', page) == []
    post = (
        markdown_it.MarkdownIt()
        .enable("table")
        .render(download(owner, run, format="markdown").text)
    )
    assert set(re.findall(r"<(\w+)", post)) <= {
        *[
            "h2",
            "h3",
            "p",
            "ul",
            "li",
            "strong",
            "code",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
        ]
    }
    assert "<code>nvidia-smi</code>" in post
    assert post.count("**b**") == 4


def test_a_report_that_cannot_be_made_says_why(owner, run):
    other = run.cluster.jobs.create(kind="discover", state="passed")
    refusals = {
        "job=999": "no job 999",
        f"job={other.pk}": "not a validation",
        "format=pdf": "format",
    }
    for query, words in (refusals | {"format=markdown&identify=true": "never holds"}).items():
        response = owner.get(f"/api/v1/clusters/{run.cluster}/report?{query}")
        assert (response.status_code, words in response.json()["results"][0]["summary"]) == (
            400,
            True,
        )


def test_the_paste_box_answers_and_keeps_the_text(owner):
    page = owner.post("/explain-text", {"text": bandwidth(12.5) + "</textarea><b>"}).text
    assert "12.50 Gb/s is slow" in page
    assert "&lt;/textarea&gt;" in page
    upload = SimpleUploadedFile("a.log", bandwidth(110).encode("utf-16"))
    assert (
        "is healthy"
        in owner.post("/explain-text", {"file": upload}, headers={"HX-Request": "true"}).text
    )
    assert "not recognised" in owner.post("/explain-text", {"text": "hello"}).text


def test_the_api_explains_for_those_who_are_logged_in(owner):
    body = {"data": {"text": bandwidth(12.5)}, "content_type": "application/json"}
    assert owner.post("/api/v1/explain", **body).json()["values"]["gbps"] == 12.5
    owner.logout()
    assert owner.post("/api/v1/explain", **body).status_code == 401


def test_no_baseline_is_not_reported_as_no_change(owner, run):
    for baseline, words in ((None, "no baseline"), ({"job": 1}, "Nothing.")):
        run.output |= {"changes": [], "baseline": baseline}
        run.save()
        assert words in download(owner, run, format="markdown").text
