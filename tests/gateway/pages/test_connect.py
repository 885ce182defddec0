"""The Connect page: what it offers to whom, and that its settings work as they are written."""

import html
import json
import re
import tomllib

import pytest

from cluster.gateway import clients
from cluster.serving.health import probes
from web.core import panel_state
from web.panel.up import tls


def model_in_settings(browser, query=""):
    return re.search(r"ANTHROPIC_MODEL=(.*)", browser.get(f"/connect{query}").text)[1]


def test_it_offers_the_models_of_the_clusters_that_one_may_use(owner, account, serve):
    serve("lab", "tiny", "Org/Tiny")
    serve("lab", "big", state="starting")
    serve("annex", "private")
    owner.post("/connect/set-alias", {"name": "fast", "model": "tiny"})
    ann = account("ann", lab="user", annex="viewer")
    tiny, big = ann.api("GET", "gateway").json()["models"]
    assert (tiny["other_names"], tiny["context"]) == (["fast", "Org/Tiny"], 65536)
    assert (tiny["state"], big["state"], big["cause"]) == ("ready", "loading", "big is loading.")
    assert model_in_settings(ann, "?model=private") == "tiny"
    assert "Ask an admin for the user role" in account("bob", lab="viewer").get("/connect").text

    assert (model_in_settings(ann), model_in_settings(ann, "?model=fast")) == ("tiny", "fast")
    owner.post("/connect/set-alias", {"name": "default", "model": "big"})
    assert model_in_settings(ann) == "default"
    owner.post("/connect/remove-alias", {"name": "default"})
    assert model_in_settings(ann) == "tiny"


def test_a_model_whose_last_request_failed_is_not_shown_as_ready(owner, serve):
    health = serve("lab", "tiny").health
    health.trouble = "A test request failed."
    health.save()
    assert owner.api("GET", "gateway").json()["models"][0]["state"] == "unknown"
    assert "Not checked" in owner.get("/connect").text.partition('id="offers"')[2]


@pytest.mark.parametrize("name", ["{file:~/.ssh/id_rsa}", "a$(id)", 'a"b', "a\nb"])
def test_an_odd_served_name_gets_into_no_settings(owner, serve, name):
    serve("lab", "tiny", name)
    page = owner.get("/connect", {"model": name}).text
    assert name not in html.unescape(page.partition('id="tools"')[2])


@pytest.mark.parametrize(
    ("fields", "length"),
    [
        ({"max_model_len": 4096}, 4096),
        ({"meta": {"n_ctx": 2048, "n_ctx_train": 8192}}, 2048),
        ({"meta": "odd"}, None),
    ],
)
def test_the_context_is_read_from_each_engines_list(fields, length):
    (entry,) = probes.listed_models(json.dumps({"data": [{"id": "tiny", **fields}]}))
    assert entry.get("max_model_len") == length


@pytest.mark.parametrize("context", [None, 65536])
def test_each_file_is_well_formed(context):
    target = clients.Target("https://[::1]:7420", "org/a-1.5", context, bool(context))
    readers = {
        "toml": tomllib.loads,
        "json": json.loads,
        "py": lambda text: compile(text, "", "exec"),
    }
    steps = [step for client in clients.settings_for(target) for step in client.steps]
    read = [
        reader(step.text)
        for ending, reader in readers.items()
        for step in steps
        if step.file.endswith(ending)
    ]
    assert len(read) == 4 and read[0].get("model_context_window") == context
    assert any(clients.CERTIFICATE in step.text for step in steps) == bool(context)


def test_the_certificate_is_offered_only_where_callers_meet_it(owner, settings, monkeypatch):
    own = tls.self_signed()

    def page(fingerprint=own.fingerprint, host="localhost", secure=True, **headers):
        monkeypatch.setattr(panel_state, "read", lambda: {"fingerprint": fingerprint})
        return owner.get("/connect", secure=secure, headers={"Host": host, **headers}).text

    settings.ALLOWED_HOSTS = ["*"]
    assert own.fingerprint in page() and "will refuse it" not in page()
    assert "will refuse it" in page(host="192.0.2.99")
    for text in (page("the owner's"), page(secure=False), page(**{"X-Forwarded-For": "192.0.2.1"})):
        assert clients.CERTIFICATE not in text
    assert owner.get("/connect/certificate").status_code == 400
