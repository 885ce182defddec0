"""A stored panel with something behind every route, and hostile text wherever a person or a node
can put any.
"""

from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection
from django.utils import timezone

from cluster import audit, vault
from cluster.models.gateway import Usage
from cluster.models.nodes import Cluster
from cluster.models.serving import Benchmark, Deployment
from cluster.network.layouts import standard_wiring
from cluster.network.plan import Plan
from cluster.recipes.files import File
from cluster.results import Result
from cluster.serving.bench.figures import Figure
from tasks.recipes import library
from tests import routes

HOSTILE = "\"'><img src=x>{{7*7}}"
SECRET = "never on a page"
HIDDEN = "zanzibar"  # a cluster, and all that is in it, on which nobody who is tested has a role
NODES = ("spark1", "spark2", "spark3")
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


def build():
    """Returns the cluster `lab`."""
    _number_from(1)
    founder = User.objects.create_superuser("founder")
    lab = _cluster("lab", NODES)
    _fill(lab, founder)
    for module in routes.modules():
        getattr(module, "furnish", lambda cluster: None)(lab)
    _number_from(None)
    _hidden()
    return lab


def _number_from(first):
    """PostgreSQL's sequences survive a rollback, and take no notice of a row that was given its id."""
    with connection.cursor() as cursor:
        if first:
            statements = connection.ops.sequence_reset_by_name_sql(
                no_style(), connection.introspection.sequence_list()
            )
        else:
            statements = connection.ops.sequence_reset_sql(no_style(), apps.get_models())
        for statement in statements if connection.vendor == "postgresql" else ():
            cursor.execute(statement)


def _cluster(name, nodes):
    cluster = Cluster.objects.create(name=name)
    for number, node in enumerate(nodes, 1):
        cluster.nodes.create(
            name=node,
            number=number,
            address="127.0.0.1",
            user="me",
            host_key=HOST_KEY,
            machine=node,
        )
    cluster.set_wiring(standard_wiring(nodes, "ring"))
    return cluster


def _hidden():
    cluster = _cluster(HIDDEN, [f"{HIDDEN}{number}" for number in (1, 2, 3)])
    member = User.objects.create(username=f"{HIDDEN}-member")
    cluster.memberships.create(user=member, role="admin")
    cluster.jobs.create(
        kind="validate", title=HIDDEN, state="passed", verdict="pass", ended_at=timezone.now()
    )
    cluster.jobs.create(
        kind="discover", title=HIDDEN, state="running", exclusive=True, started_by=member
    )
    cluster.deployments.create(recipe="lab", model=HIDDEN, endpoint=HIDDEN, state="ready", ranks=[])
    for owner in (cluster, None):  # a benchmark and usage outlive their cluster
        names = dict.fromkeys(("person", "token", "model"), HIDDEN)
        Usage.objects.create(day=timezone.now(), token_id=1, cluster=owner, requests=1, **names)
        Benchmark.objects.create(cluster=owner, recipe=HIDDEN, setup=[], figures=[], correct=True)
    audit.record(member, "cluster.edit", cluster, cluster)
    audit.record(member, "cluster.delete", f"{HIDDEN}-before")


def _fill(ring, founder):
    ring.description, ring.seen = HOSTILE, ring.wiring().to_json() | {"replugged": {"spark1": ""}}
    ring.save()
    profile = dict.fromkeys(("brand", "os", "kernel", "driver", "renderer", "management"), HOSTILE)
    ring.nodes.update(
        profile=profile, address=HOSTILE, user=HOSTILE, sealed_password=vault.seal(SECRET)
    )
    plan = Plan({}).to_json()
    ring.address_plans.create(plan=plan, change="1", changed_nodes=[HOSTILE])
    ranks = [{"node": HOSTILE, "rank": 0, "env": {HOSTILE: HOSTILE}, "argv": [HOSTILE]}]
    diff = {"path": HOSTILE, "action": "edit", "diff": f"+{HOSTILE}"}
    output = {
        "plan": plan,
        "changed": [HOSTILE],
        "ranks": ranks,
        "diffs": [{"node": HOSTILE, "renderer": HOSTILE, "files": [diff], "live": [HOSTILE]}],
        "untrusted": [{"host": HOSTILE, "fingerprint": HOSTILE}],
        "found": [{"name": HOSTILE, "address": HOSTILE, "port": 23}],
    }
    results = [
        Result(HOSTILE, status, ("spark1",), HOSTILE, HOSTILE, HOSTILE, ("spark1:0",)).to_json()
        for status in ("fail", "info", "pass")
    ]
    params = {
        "hosts": HOSTILE,
        "user": HOSTILE,
        "recipe": "lab",
        "source": "fresh",
        "overrides": {HOSTILE: HOSTILE},
    }
    params |= {"setting": "earlyoom", "nodes": [HOSTILE]}
    kinds = (
        "validate",
        "enrol",
        "find",
        "discover",
        "apply",
        "launch",
        "preview",
        "repair_preview",
    )
    for pk, kind in enumerate(kinds, 1):
        state = "passed" if kind == "preview" else "failed"
        fields = {
            "title": HOSTILE,
            "params": params,
            "results": results,
            "output": output,
            "ended_at": timezone.now(),
        }
        ring.jobs.create(pk=pk, kind=kind, state=state, verdict="fail", **fields)
    ring.deployments.create(
        pk=1, recipe=HOSTILE, model=HOSTILE, endpoint=HOSTILE, state="ready", ranks=ranks,
        sealed_secrets=Deployment.seal(SECRET, ()),
    )  # fmt: skip
    figures = [Figure(HOSTILE, "tok/s", (1, 2)).to_json()]
    Benchmark.objects.create(
        pk=1, cluster=ring, recipe=HOSTILE, setup=[[HOSTILE] * 2], figures=figures, correct=True
    )
    text = f"model: a/b\ncontainer: c\ndescription: </textarea>{HOSTILE}\n"
    library.save_recipe(founder, "lab", text, {"notes.txt": File(HOSTILE.encode())})
