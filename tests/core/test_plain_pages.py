"""Pages are in the owner's words: no flag, backtick, path of the manual, jargon or time in UTC."""

import ast
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.template import Context, Template

from cluster import audit
from cluster.models.jobs import Job, JobStartSnapshot
from cluster.results import Result
from tasks.jobs import job_audit
from tasks.recipes import library
from tasks.team import audit_words
from tests.core.test_accessibility import every_page
from tests.support import world
from tests.support.addresses import patterns
from web.core import tabs

SOURCE = Path(settings.SOURCE)
NOT_PLAIN = re.compile(
    r"`|(?<!\S)--[a-z]|docs/\S+\.md|Input should|Field required|\d \d\d:\d\d UTC|\bRun \d"
    r"|\b(?i:cages?|fabrics?(?! \(DDC)|in force|consequences?|mend|errored|members)\b"
)


class Prose(HTMLParser):
    """A page's text, less code, what people typed, and the times that the script makes local."""

    def __init__(self, html):
        super().__init__()
        self.skipped, self.text = None, ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        is_code = tag in ("code", "kbd", "pre", "textarea", "style")
        if not self.skipped and (is_code or "data-local" in dict(attrs)):
            self.skipped = tag

    def handle_endtag(self, tag):
        if tag == self.skipped:
            self.skipped = None

    def handle_data(self, data):
        if not self.skipped:
            self.text += f" {' '.join(data.split())}"


def not_plain_in(text):
    return [text[max(0, m.start() - 30) : m.end() + 30] for m in NOT_PLAIN.finditer(text)]


def text_of(answer):
    return " ".join(Prose(answer.text).text.split())


def test_every_page_is_plain(db, client):
    lab = world.build()
    message = "Run `ip link --help` before 2031-03-01 09:00 UTC."
    results = [
        Result("a", status, ("spark1",), message, message, message, ("spark1:0",)).to_json()
        for status in ("fail", "warn", "info", "pass", "skip")
    ]
    lab.jobs.update(results=results)
    client.force_login(User.objects.get(username="founder"))
    pages = every_page(client)
    del pages["/clusters/lab/jobs/1/report"]  # a file without scripts, so its time is in UTC
    assert sum("<code>ip link --help</code>" in html for html in pages.values()) >= 5
    faults = [
        f"{address}: {fault}"
        for address, html in pages.items()
        for fault in not_plain_in(Prose(html).text)
    ]
    assert not faults, "\n".join(faults)


def test_the_branches_that_no_test_draws_are_plain_too():
    for path in (SOURCE / "templates").rglob("*.html"):
        html = re.sub(r"{[%{#].*?[%}#]}", "", path.read_text())
        assert not not_plain_in(Prose(html).text), path
        for term in re.findall(r"{% term .*?%}", path.read_text()):
            assert 'class="term"' in Template(term).render(Context())


def test_every_page_of_a_cluster_is_under_a_tab(db, client):
    world.build()
    client.force_login(User.objects.get(username="founder"))
    with_tabs = [html for html in every_page(client).values() if 'aria-label="Cluster"' in html]
    assert len(with_tabs) >= 30
    for html in with_tabs:
        bar = re.search(r'(?s)aria-label="Cluster">.*?</nav>', html)[0]
        assert (bar.count("<a "), bar.count("aria-current")) == (5, 1)
    routes = {entry.name for _, entry in patterns()}
    for page in (page for pages in tabs.TABS.values() for page in pages):
        assert {page.route, *page.inner_routes} <= routes


def result(check, status):
    return Result(check, status, (), "Something.").to_json()


DIED = result("deployment.dead", "fail")


@pytest.mark.parametrize(
    ("kind", "state", "results", "words"),
    [
        ("stop", "passed", [], "Done"),
        ("launch", "errored", [result("launch.nodes", "fail")], "Not done"),
        ("validate", "failed", [result("mtu.match", "fail")], "Found a fault"),
        ("clear", "failed", [DIED], "Done"),
        ("clear", "failed", [DIED, result("deployment.stop", "warn")], "Partly done"),
        ("clear", "failed", [DIED, result("deployment.stop", "fail")], "Failed"),
    ],
)
def test_a_jobs_outcome_says_what_happened(kind, state, results, words):
    job = Job(kind=kind, state=state, results=results)
    assert Prose(Template("{% job_status job %}").render(Context({"job": job}))).text == f" {words}"


@pytest.mark.parametrize(
    ("removal", "words"), [("pass", "done"), ("warn", "partly done"), ("fail", "failed")]
)
def test_the_audit_log_judges_a_clearing_by_what_it_removed(owner, ring, removal, words):
    results = [DIED, result("deployment.stop", removal)]
    job = ring.jobs.create(kind="clear", state="failed", results=results)
    JobStartSnapshot.objects.create(job=job, state={}, overridden=[])
    job_audit.note_end(job.pk)
    assert f"Outcome {words}" in text_of(owner.get("/audit"))


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_those_who_may_act_are_offered_a_way_to(db, client, role):
    """These are links and folds, which the walk over every route does not count as controls."""
    lab = world.build()
    results = [
        Result("a", "warn", ("spark1",), "One.", repair="apply").to_json(),
        Result("b", "info", ("spark1",), "Two.", repair="remove-ipc").to_json(),
    ]
    lab.jobs.update(results=results)
    user = User.objects.create(username="somebody")
    lab.memberships.create(user=user, role=role)
    client.force_login(user)
    text = " ".join(Prose(html).text for html in every_page(client).values())
    offers = {
        "Accept this warning",
        "Preview the network plan",
        "Change the plan",
        "Edit by hand",
        "Launch another",
        "Paste a new recipe",
    }
    assert {offer for offer in offers if offer in text} == (offers if role != "viewer" else set())
    launch = client.get(f"/jobs/{lab.jobs.get(kind='launch').pk}")
    assert ("Preview the repair" in launch.text) == (role != "viewer")


def test_a_cancellation_is_called_that(owner, ring):
    results = [result("job.cancelled", "unknown")]
    job = ring.jobs.create(kind="stop", state="cancelled", verdict="error", results=results)
    assert "Cancelled Something." in text_of(owner.get(f"/jobs/{job.pk}"))


def recorded_actions():
    """The codes that reach `audit.record`: directly, as `action` or `FAILED`, or by a helper."""
    helpers = r"audit\.record\w*|(\w+\.)?change_password|_record|_create"
    for path in (path for top in ("tasks", "web") for path in (SOURCE / top).rglob("*.py")):
        text = path.read_text()
        for node in ast.walk(ast.parse(text)) if "audit.record" in text else ():
            if isinstance(node, ast.Call) and re.fullmatch(helpers, ast.unparse(node.func)):
                values = node.args
            elif isinstance(node, ast.Assign) and re.match(r"(action|FAILED) =", ast.unparse(node)):
                values = [node.value]
            else:
                continue
            yield from re.findall(r"'([a-z_]+\.[a-z_]+)'", " ".join(map(ast.unparse, values)))


def test_every_audited_action_has_words():
    assert set(recorded_actions()) == set(audit_words.ACTIONS)


def test_the_audit_log_is_in_words_and_its_export_in_codes(owner, ring):
    after = {"overrides": {"tp": 2}, "dry_run": True, "expires_at": "2031-03-01T09:00:00+00:00"}
    audit.record("ann", "claim.override", "spark1", ring, before={"state": "errored"}, after=after)
    audit.record("ann", "cable.add", "another entry", ring)
    for query in ("q=overrode", "q=claim.override", "action=claim"):
        page = owner.get(f"/audit?{query}")
        assert "another entry" not in page.text
        assert "Before State not done After" in text_of(page)
    for row in ("Setting: tp 2", "Preview only yes", "reservation or work : spark1"):
        assert row in text_of(page)
    assert "data-local>2031-03-01 09:00 UTC" in page.text
    assert b"claim.override" in b"".join(owner.get("/audit/export?format=csv"))


def test_the_audit_log_names_ports_as_other_pages_do():
    values = {"address a:0:B": "10.0.0.1/24", "cable a:0 to b:1": "recorded", "source": "adopt"}
    assert audit_words.labelled(values) == [
        ("Address a Port 0 half B", "10.0.0.1/24"),
        ("Cable a Port 0 to b Port 1", "recorded"),
        ("Source", "the current addresses"),
    ]


def test_many_recipes_are_paged_and_searched(owner, ring):
    admin = User.objects.get(is_superuser=True)
    for number in range(12):
        library.save_recipe(admin, f"own{number:02}", f"model: maker/size{number}b\ncontainer: c\n")

    def listed(query):
        return re.findall(
            r'id="fit-(own\d+)"', owner.get(f"/clusters/lab/deployments?{query}").text
        )

    assert len(listed("")) == 10
    assert len({*listed(""), *listed("recipes=2")}) == 12
    assert listed("q=SIZE11b+maker") == ["own11"]
    assert "?q=own&amp;recipes=2#fits" in owner.get("/clusters/lab/deployments?q=own").text
    assert "No recipe matches" in owner.get("/clusters/lab/deployments?q=none-such").text
