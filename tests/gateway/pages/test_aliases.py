"""Who may set, see and remove an alias, and which name it stores."""

import pytest

from cluster.gateway.offers import AliasTarget
from cluster.models.gateway import Alias
from cluster.models.recipes import Recipe
from cluster.models.team import Entry
from tasks.gateway import aliases
from tasks.gateway.table import read_models


def point(browser, name, model):
    return browser.api("PUT", f"aliases/{name}", {"model": model})


def listed(browser):
    return browser.api("GET", "aliases").json()["aliases"]


def check(answer):
    return answer.json()["results"][0]["check"]


def test_any_name_of_a_model_is_stored_as_its_recipe(owner, serve):
    serve("lab", "tiny", "Org/Tiny-1B")
    Recipe.objects.create(name="Later")
    for name, typed in (("a", " TINY "), ("org/b", "org/tiny-1b"), ("c", "A"), ("d", "later")):
        assert point(owner, name, typed).status_code == 200
    assert listed(owner) == {"a": "tiny", "org/b": "tiny", "c": "tiny", "d": "Later"}

    point(owner, "A", "later")
    assert owner.api("DELETE", "aliases/ORG/b").status_code == 204
    assert listed(owner) == {"a": "Later", "c": "tiny", "d": "Later"}
    assert owner.api("DELETE", "aliases/org/b").status_code == 404


@pytest.mark.parametrize("name", ["tiny", "org/tiny-1b", "later", "a b", "-a", "é", "x" * 129])
def test_a_real_or_odd_name_is_refused(owner, serve, name):
    serve("lab", "tiny", "Org/Tiny-1B")
    Recipe.objects.create(name="Later")
    assert check(point(owner, name, "tiny")) == "alias.name"
    assert not Alias.objects.exists()


def test_another_clusters_alias_is_hidden_and_cannot_be_taken(owner, account, serve):
    serve("lab", "tiny")
    serve("annex", "private-model", "private/served")
    point(owner, "default", "private-model")
    operator = account("ops", lab="operator")

    answers = [point(operator, "default", "tiny"), operator.api("DELETE", "aliases/default")]
    assert [answer.status_code for answer in answers] == [403, 403]
    answers += [point(operator, "mine", typed) for typed in ("default", "nothing")]
    answers += [operator.api("GET", "aliases"), operator.api("GET", "audit")]
    assert "private" not in "".join(answer.text for answer in answers)
    for typed in ("private-model", "private/served"):
        assert check(point(operator, "mine", typed)) == "alias.model"
    assert listed(owner) == {"default": "private-model"}

    point(owner, "default", "tiny")
    assert "private" not in operator.api("GET", "audit").text
    assert operator.api("DELETE", "aliases/default").status_code == 204


def test_an_alias_of_a_model_on_two_clusters_needs_an_operator_of_both(owner, account, serve):
    for cluster in ("lab", "annex"):
        serve(cluster, "tiny")
    point(owner, "default", "tiny")
    one = account("one", lab="operator", annex="user")
    both = account("both", lab="operator", annex="operator")
    assert one.api("DELETE", "aliases/default").status_code == 403
    assert both.api("DELETE", "aliases/default").status_code == 204


def test_a_replace_moves_aliases_unless_another_cluster_still_serves_the_model(
    owner, serve, clusters
):
    serve("lab", "old", state="stopped")
    elsewhere = serve("annex", "old")
    point(owner, "default", "old")
    assert aliases.move("ann", clusters["lab"], "old", "new") == []

    lab = clusters["lab"].pk
    assert read_models().aliases == {"default": AliasTarget("old", {lab: "new"})}
    assert aliases.move("ann", clusters["lab"], "new", "newer") == []
    assert read_models().aliases == {"default": AliasTarget("old", {lab: "newer"})}

    elsewhere.delete()
    assert aliases.move("ann", clusters["lab"], "old", "new") == ["default"]
    assert read_models().aliases == {"default": AliasTarget("new")}
    entry = Entry.objects.first()
    assert (entry.who, entry.before, entry.after) == ("ann", {"model": "old"}, {"model": "new"})
    assert listed(owner) == {"default": "new"}


def test_an_alias_outlasts_its_recipe(owner):
    Recipe.objects.create(name="later")
    point(owner, "default", "later")
    assert owner.api("DELETE", "recipes/later").status_code == 204
    assert listed(owner) == {"default": "later"}
