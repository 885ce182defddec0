"""Stored switches.

`switch1` has a login that no job of the walk uses, and job 950 is a finished check.
"""

from cluster.models.network import store_switching
from cluster.network.switches.switching import Switch, Switching
from cluster.network.wiring import End, Socket
from tests.routes import Route

AT = {"switch": "switch1", "pk": 950, "fault": "l2mtu"}
PAGE, API = "/clusters/<name>", "/api/v1/clusters/<cluster>"
PIN, PORT = {"fingerprint": "ab" * 32}, {"port": "qsfp56-1-1"}

ROUTES = [
    Route(f"GET {PAGE}/switches", "viewer"),
    Route(f"GET {PAGE}/switches/<switch>/commands", "viewer", at=AT),
    Route(f"GET {PAGE}/switch-changes/<pk>", "viewer", at=AT),
    Route(f"GET {PAGE}/switch-changes/<pk>/<switch>", "viewer", at=AT),
    Route(f"GET {API}/switches", "viewer"),
    Route(f"GET {API}/switches/<switch>", "viewer", at=AT),
    Route(f"GET {API}/switches/<switch>/commands", "viewer", at=AT),
    Route(f"POST {PAGE}/preview-switches", "operator"),
    Route(f"POST {PAGE}/switches/<switch>/plug", "operator", PORT | {"far": "spark2:0"}, AT),
    Route(f"POST {PAGE}/switches/<switch>/unplug", "operator", PORT, AT),
    Route(f"POST {API}/switches/<switch>/ports", "operator", PORT | {"far": "spark2:0"}, AT),
    Route(f"DELETE {API}/switches/<switch>/ports", "operator", at=AT, query=PORT),
    Route(f"POST {PAGE}/faults/switches", "operator", {"fault": "l2mtu"}),
    Route(f"PUT {API}/switch-faults/<fault>", "operator", at=AT),
    Route(f"POST {PAGE}/add-switch", "admin", {"name": "switch2", "model": "other"}),
    Route(f"POST {PAGE}/switches/<switch>/edit", "admin", {"model": "other"}, AT),
    Route(f"POST {PAGE}/switches/<switch>/certificate", "admin", PIN, AT),
    Route(f"POST {PAGE}/switches/<switch>/remove", "admin", at=AT),
    Route(f"POST {API}/switches", "admin", {"name": "switch2"}),
    Route(f"PATCH {API}/switches/<switch>", "admin", {"address": ""}, AT),
    Route(f"POST {API}/switches/<switch>/certificate", "admin", PIN, AT),
    Route(f"DELETE {API}/switches/<switch>", "admin", at=AT),
]
JOBS = {"switch_preview": "operator", "switch_apply": "operator"}


def furnish(cluster):
    cluster.switches.create(
        name="switch1", address="127.0.0.1", port=9, user="admin", offered_certificate="ab" * 32
    )
    store_switching(
        cluster,
        Switching((Switch("switch1"),), {End("spark1", 0): Socket("switch1", PORT["port"])}),
    )
    diffs = [{"switch": "switch1", "diff": "+hw=yes", "commands": "", "undo": ""}]
    output = {"switch_diffs": diffs, "findings": []}
    cluster.jobs.create(
        pk=950, kind="switch_preview", title="Check", state="passed", verdict="pass", output=output
    )
