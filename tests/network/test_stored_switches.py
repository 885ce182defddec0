"""Storing switches and their ports, as people type them."""

import pytest

from cluster import vault
from cluster.models.team import Entry
from cluster.network.layouts import standard_wiring
from cluster.network.wiring import End, Socket

PIN = "0a" * 32
LOGIN = {
    "name": "core",
    "model": "crs812",
    "address": "127.0.0.1:9",
    "user": "admin",
    "password": "top secret word",
}


def post(client, route, **form):
    return client.post(f"/clusters/lab/{route}", form)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" 192.0.2.7\u00a0", ("192.0.2.7", 443, "admin")),
        ("HTTPS://Core.lan:8443/webfig/#Interfaces", ("core.lan", 8443, "admin")),
        ("ops@192.0.2.7/24", ("192.0.2.7", 443, "ops")),
        ("https://[2001:db8::7]/", ("2001:db8::7", 443, "admin")),
    ],
)
def test_an_address_is_read_as_it_is_copied(owner, ring, typed, stored):
    post(owner, "add-switch", **LOGIN | {"address": typed})
    switch = ring.switches.get()
    assert (switch.address, switch.port, switch.user) == stored


@pytest.mark.parametrize(
    "typed", [PIN, f'fingerprint="{PIN}"', "SHA256 Fingerprint=" + ":".join(["0A"] * 32) + "\r\n"]
)
def test_a_fingerprint_is_read_as_tools_print_it(owner, ring, typed):
    post(owner, "add-switch", **LOGIN, fingerprint=typed)
    assert ring.switches.get().certificate == PIN


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"address": "http://192.0.2.7"}, "HTTPS only"),
        ({"address": "192.0.2.7, 192.0.2.8"}, "one address"),
        ({"address": "admin:top-secret@192.0.2.7"}, "holds a password"),
        ({"password": ""}, "password is needed"),
        ({"name": "Spark1"}, "has a switch or a node named"),
        ({"name": "a/b"}, "cannot name a switch"),
        ({"model": "other"}, "follow the checklist"),
        ({"fingerprint": "abc"}, "not a SHA-256"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(owner, ring, change, words):
    text = post(owner, "add-switch", **LOGIN | change).text
    assert words in text and "top-secret" not in text and not ring.switches.exists()


def test_an_edit_keeps_the_pin_and_the_password_which_is_never_shown(owner, ring):
    post(owner, "add-switch", **LOGIN, fingerprint=PIN)
    post(owner, "switches/core/edit", **LOGIN | {"address": "127.0.0.1:19", "password": ""})
    switch = ring.switches.get()
    assert (switch.port, switch.certificate, vault.unseal(switch.sealed_password)) == (
        19,
        PIN,
        LOGIN["password"],
    )
    audited = list(
        Entry.objects.filter(action__startswith="switch.").order_by("pk").values("action", "after")
    )
    assert [entry["action"] for entry in audited] == ["switch.add", "switch.edit"]
    assert LOGIN["password"] not in f"{audited} {owner.get('/clusters/lab/switches').text}"


def test_other_switches_get_their_ports_by_hand_and_a_checklist(owner, ring):
    ring.set_wiring(standard_wiring(ring.wiring().nodes, "switch"))
    for name in ("left", "right"):
        post(owner, "add-switch", name=name, model="other")
    post(owner, "switches/left/plug", port="1", far="spark2:0")
    post(owner, "switches/left/plug", port="1", far="Spark1 Port 0")
    post(owner, "switches/right/plug", port="Ethernet1/3", far="spark3:0")
    post(owner, "switches/left/plug", port="32", far="right 32")
    near, far = End("spark1", 0), End("spark3", 0)
    assert ring.switching().seats == {
        near: Socket("left", "1"),
        far: Socket("right", "Ethernet1/3"),
    }
    assert [link.switches for link in ring.switching().links] == [{"left", "right"}]
    assert [ring.wiring().sockets[end].switch for end in (near, far)] == ["left", "right"]
    assert "(on record: 1 and 32) to 200G" in owner.get("/clusters/lab/switches").text
    assert "is not a port of lab" in post(owner, "switches/left/plug", port="2", far="left:3").text
    post(owner, "switches/right/unplug", port="32")
    post(owner, "switches/left/remove")
    assert (list(ring.switching().seats), ring.switching().links) == ([far], ())


def test_the_commands_are_for_the_cages_in_use(owner, ring):
    post(owner, "add-switch", name="core", model="crs812")
    post(owner, "switches/core/plug", port="QSFP56-DD-2-5", far="spark1:0")
    lines = owner.get("/clusters/lab/switches/core/commands").text.splitlines()
    forced = [
        line.split("=")[1].partition("]")[0] for line in lines if "speed=200G-baseCR4" in line
    ]
    assert forced == ["qsfp56-dd-2-1", "qsfp56-dd-2-5"]
