"""Who sees which usage, in the API, the page, the file and the metrics, and how long it is kept."""

import csv
import html
import io
import json
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from cluster.gateway.usage import KEPT_DAYS
from cluster.models.gateway import Usage
from cluster.models.team import Token
from tasks.gateway import usage
from tasks.panel import pruning
from tasks.panel.backup import tables

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")


@pytest.fixture
def count(clusters):
    """Stores one request, with `tokens` in its prompt and a tenth of that in its answer."""

    def store(person, tokens, cluster="lab", model="tiny", key="laptop", days_ago=0):
        Usage.objects.create(
            day=timezone.now().date() - timedelta(days=days_ago),
            user=User.objects.filter(username=person).first(),
            person=person,
            token_id=Usage.objects.order_by("pk").last().pk + 1 if Usage.objects.exists() else 1,
            token=key,
            cluster=clusters.get(cluster),
            model=model,
            requests=1,
            prompt_tokens=tokens,
            completion_tokens=tokens // 10,
        )

    return store


def listed(browser, query=""):
    return browser.api("GET", f"usage{query}").json()["usage"]


def exported(browser, query=""):
    text = b"".join(browser.get(f"/usage/export{query}")).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def charts(browser, query=""):
    found = re.findall(r'data-chart="(.*?)"', browser.get(f"/usage{query}").text)
    drawn = (json.loads(html.unescape(each))["series"] for each in found)
    return [{series["label"]: series["values"] for series in chart} for chart in drawn]


def scraped(browser):
    return {
        (sample.labels["cluster"], sample.labels["person"], sample.labels["token"]): sample.value
        for family in text_string_to_metric_families(browser.get("/metrics").text)
        for sample in family.samples
        if sample.name == "patchbay_gateway_prompt_tokens_total"
    }


def test_days_and_clusters_are_added_up_within_the_period(owner, count):
    count("ann", 100)
    count("ann", 200, cluster="annex", days_ago=6)
    count("ann", 4000, days_ago=7)
    names = {"person": "ann", "token": "laptop", "model": "tiny"}
    counts = {"requests": 2, "prompt_tokens": 300, "completion_tokens": 30}
    assert listed(owner, "?days=7") == [names | counts]
    for query, tokens in (("?days=1", 100), ("", 4300), ("?days=99999999", 4300)):
        assert listed(owner, query)[0]["prompt_tokens"] == tokens
    assert charts(owner, "?days=7") == [
        {"tiny": [220, 0, 0, 0, 0, 0, 110]},
        {"tiny": [1, 0, 0, 0, 0, 0, 1]},
    ]
    rows = exported(owner, "?days=7")
    assert [(row["cluster"], row["prompt_tokens"]) for row in rows] == [
        ("annex", "200"),
        ("lab", "100"),
    ]
    assert rows[1]["day"] == str(timezone.now().date())


@pytest.mark.parametrize("path", ["/usage", "/usage/export", "/api/v1/usage"])
@pytest.mark.parametrize("days", ["0", "-1", "week"])
def test_a_wrong_period_is_refused(owner, path, days):
    answer = owner.get(f"{path}?days={days}")
    assert answer.status_code == 400 and "days" in answer.text


@pytest.mark.database
def test_people_see_their_own_and_admins_their_clusters(owner, account, browser, count):
    ann, ops = account("ann", lab="user"), account("ops", lab="operator")
    boss = account("boss", lab="admin", annex="user")
    for person, cluster in (("ann", "lab"), ("boss", "annex"), ("bob", "annex"), ("old", None)):
        count(person, 100, cluster)
    count("cy", 50)

    def token(person, **scope):
        return browser(person.api("POST", "tokens", {"name": "t", **scope}).json()["secret"])

    pages = {ann: "ann", ops: "", boss: "ann boss cy", owner: "ann bob boss cy old"}
    for person, names in pages.items():
        assert sorted(row["person"] for row in exported(person)) == names.split()
        assert sorted(next(iter(charts(person, "?by=person")), ())) == names.split()
    tokens = {token(boss): "boss", token(boss, role="admin", cluster="lab"): "ann cy"}
    for caller, names in (pages | tokens).items():
        assert [row["person"] for row in listed(caller)] == names.split()

    assert scraped(ann) == {("lab", "ann", "laptop"): 100, ("lab", "", ""): 50}
    assert scraped(token(owner)) == {("lab", "", ""): 150, ("annex", "", ""): 200}
    assert {person for _, person, _ in scraped(owner)} == {"ann", "bob", "boss", "cy"}


def test_a_chart_adds_up_the_smallest_and_tells_keys_of_one_name_apart(owner, count):
    for number in range(1, 9):
        count(f"p{number}", 10 * number)
    tokens, _ = charts(owner, "?days=1&by=key")
    assert list(tokens)[:2] == ["laptop (p8)", "laptop (p7)"]
    assert (len(tokens), tokens["3 others"]) == (6, [66])


def test_the_list_is_paged_and_no_name_is_a_formula(owner, count):
    for key in ("=1+1", "a;@b", "plain"):
        count("ann", 10, key=key)
    first = owner.api("GET", "usage?limit=2").json()
    rows = [*first["usage"], *listed(owner, f"?cursor={first['next']}")]
    assert [row["token"] for row in rows] == ["=1+1", "a;@b", "plain"]
    assert {row["token"] for row in exported(owner)} == {"'=1+1", "a;'@b", "plain"}


@pytest.mark.database
def test_old_days_are_merged_and_no_total_changes(owner, count):
    for days_ago in range(KEPT_DAYS - 2, KEPT_DAYS + 3):
        count("ann", 10, days_ago=days_ago)
        count("bob", 200, days_ago=days_ago)
        count("bob", 30, cluster=None, days_ago=days_ago)
    before = scraped(owner), exported(owner, "?days=9999")
    pruning.prune(90)
    assert Usage.objects.count() == 9
    assert (scraped(owner), exported(owner, "?days=9999")) == before


@pytest.mark.database
def test_a_restored_panel_gives_no_key_the_id_of_a_counted_one(owner, count):
    count("ann", 10)
    Usage.objects.update(token_id=5000)
    tables.number_after(Token, usage.highest_key_id())
    assert owner.api("POST", "tokens", {"name": "new"}).json()["id"] == 5001
