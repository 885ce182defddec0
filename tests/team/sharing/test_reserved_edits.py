"""Edits of what is stored respect reservations, and the holder of an overridden one is told."""

import pytest

from cluster import vault
from cluster.models.monitoring import Destination
from cluster.models.network import Switch
from cluster.models.team import Entry


@pytest.fixture
def switch(ring, admin):
    admin.api("POST", "clusters/lab/switches", {"name": "sw", "model": "other"})
    assert (
        admin.api(
            "POST", "clusters/lab/switches/sw/ports", {"port": "1", "far": "spark1:0"}
        ).status_code
        == 200
    )


def test_a_cable_of_a_reserved_node_is_its_holders(ring, ann, bob):
    ann.reserve("spark1")
    cables = {cable.pk: cable.as_wiring() for cable in ring.cables.all()}
    touches = {pk: "spark1" in {end.node for end in cable.ends} for pk, cable in cables.items()}
    assert "ann has reserved spark1" in bob.post("cables/spark1:0/remove").text
    answers = {pk: bob.api("DELETE", f"clusters/lab/cables/{pk}").status_code for pk in cables}
    assert answers == {pk: 409 if touches[pk] else 204 for pk in cables}
    held = next(pk for pk in cables if touches[pk])
    assert ann.api("DELETE", f"clusters/lab/cables/{held}").status_code == 204
    assert (
        bob.api("POST", "clusters/lab/cables", {"ends": cables[held].to_json()}).status_code == 409
    )


@pytest.mark.parametrize(
    ("address", "form"),
    [
        ("cables/spark1:0/remove", {}),
        ("nodes/spark1/edit", {"address": "127.0.0.1", "port": "22", "user": "other"}),
        ("switches/sw/plug", {"port": "2", "far": "spark1:0"}),
        ("switches/sw/plug", {"port": "1", "far": "spark2:0"}),
        ("switches/sw/unplug", {"port": "1"}),
        ("switches/sw/remove", {}),
        ("delete", {}),
    ],
)
def test_an_admins_edit_needs_a_reason_and_the_holder_is_told(switch, ann, admin, address, form):
    ann.reserve("spark1")
    before = Entry.objects.count()
    assert "Reason to override" in admin.post(address, **form).text
    assert Entry.objects.count() == before
    admin.post(address, override="rewiring", **form)
    assert Entry.objects.count() == before + 2
    assert "admin overrode your reservation of spark1 in lab" in ann.get("/").text


def test_the_holder_is_told_until_they_dismiss_it(ring, ann, bob, admin):
    destination = Destination.objects.create(name="chat", service="json")
    made = ann.reserve("spark1").json()
    admin.api("DELETE", f"clusters/lab/reservations/{made['id']}", override="<b>demo</b> for @here")
    (notice,) = ann.api("GET", "activity").json()["notices"]
    assert "“Release spark1”. The reason given: <b>demo</b>" in notice["text"]
    assert "&lt;b&gt;demo" in ann.get("/clusters/lab/").text and "overrode" not in bob.get("/").text
    sent = destination.waiting.get()
    assert (sent.title, "@here" in sent.body, "demo" in sent.body) == (
        "lab: admin overrode ann's claim",
        False,
        True,
    )
    assert bob.api("DELETE", f"me/notices/{notice['id']}").status_code == 404
    ann.post(f"/notices/{notice['id']}/dismiss")
    assert ann.api("GET", "activity").json()["notices"] == []


def test_a_model_is_anybodys_once_its_owner_has_left_the_cluster(ring, ann, bob, admin):
    ring.deployments.create(
        recipe="tiny", state="ready", owner=ann.user, ranks=[{"node": "spark1"}]
    )
    assert bob.start("stop", recipe="tiny").status_code == 409
    admin.api("DELETE", "clusters/lab/members/ann")
    assert bob.start("stop", recipe="tiny").status_code == 201


def test_a_clusters_admin_cannot_have_a_switchs_password_sent_elsewhere(ring, admin, owner):
    login = {
        "name": "sw",
        "address": "127.0.0.1:9",
        "password": "the owner's",
        "fingerprint": "a" * 64,
    }
    owner.api("POST", "clusters/lab/switches", login)
    route = "clusters/lab/switches/sw"
    assert (
        "not sent to a new address" in admin.api("PATCH", route, {"address": "127.0.0.1:10"}).text
    )
    assert owner.api("POST", f"{route}/certificate", {"fingerprint": "b" * 64}).status_code == 200
    assert (Switch.objects.get().port, vault.unseal(Switch.objects.get().sealed_password)) == (
        9,
        "the owner's",
    )
    admin.api("POST", f"{route}/certificate", {"fingerprint": "c" * 64})
    assert Switch.objects.get().sealed_password == ""
    assert (
        admin.api("PATCH", route, {"address": "127.0.0.1:10", "password": "my own"}).status_code
        == 200
    )
