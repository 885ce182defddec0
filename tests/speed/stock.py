"""A cluster with something of everything, which can be given more nodes and more history."""

from datetime import time, timedelta
from itertools import count

from django.contrib.auth.models import User
from django.utils import timezone

from cluster import vault
from cluster.models.gateway import Usage
from cluster.models.monitoring import Destination, Vitals
from cluster.models.network import store_switching
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe, Secret
from cluster.models.serving import Benchmark, Deployment, DeploymentHealth
from cluster.models.team import Entry, Invitation, Token
from cluster.models.validation import Baseline, ValidationSnapshot
from cluster.network.layouts import standard_wiring
from cluster.network.plan import Plan
from cluster.network.switches.switching import Switch, Switching
from cluster.network.wiring import Socket
from cluster.results import Result
from cluster.validation.history.snapshot import Snapshot
from cluster.validation.history.speeds import key_of
from tests.support.harness import ROOT

LARGE = "a column that may be large"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
RECIPE = (ROOT / "tasks/demo/recipes/demo-pair-chat.yaml").read_text()
KINDS = (
    "enrol",
    "discover",
    "preview",
    "apply",
    "launch",
    "offers",
    "update",
    "repair_preview",
    "validate",
)


class Stock:
    def __init__(self):
        self.cluster, self.numbers = Cluster.objects.create(name="lab"), count(1)
        self.recipe = Recipe.objects.create(name="lab", text=RECIPE, approved=True)
        self.later = timezone.now() + timedelta(days=1)

    def grow_to(self, size):
        """Each node is on the switch, watched, noted and reserved, and serves a model."""
        cluster = self.cluster
        for number in range(cluster.nodes.count() + 1, size + 1):
            name, person = f"spark{number}", self._person()
            node = cluster.nodes.create(
                name=name, number=number, host_key=HOST_KEY, machine=name, user="me"
            )
            Vitals.objects.create(
                node=node, at=self.later, values={"ports": [{"port": 0, "link": True}]}
            )
            cluster.notes.create(subject=name, text="On the top shelf")
            cluster.reservations.create(holder=person, until=self.later).nodes.add(node)
            DeploymentHealth.objects.create(
                deployment=self._deployment(name, person, "ready"), gauges={"running": 1}
            )
            cluster.jobs.create(
                kind="logs", state="running", started_by=person, params={"recipe": "lab"}
            )
        wiring = standard_wiring(tuple(node.name for node in cluster.nodes.all()), "switch")
        cluster.set_wiring(wiring)
        seats = {end: Socket("switch", f"port{index}") for index, end in enumerate(wiring.ends)}
        store_switching(cluster, Switching((Switch("switch", "other"),), seats, ()))
        cluster.seen = wiring.to_json()
        cluster.save()

    def age(self, rounds):
        """Each round is another person's, and adds a row to every table that grows."""
        for _ in range(rounds):
            person = self._person()
            self._records(person)
            self._jobs(person)

    def _person(self):
        person = User.objects.create(username=f"person{next(self.numbers)}")
        self.cluster.memberships.create(user=person, role="operator")
        return person

    def _deployment(self, node, person, state):
        ranks = [{"node": node, "rank": 0, "env": {}, "argv": ["vllm", "serve"]}]
        fields = {"recipe": "lab", "model": "a/b", "sealed_secrets": Deployment.seal("key", ())}
        return self.cluster.deployments.create(state=state, ranks=ranks, owner=person, **fields)

    def _jobs(self, person):
        wiring, now = self.cluster.wiring(), timezone.now()
        first, *others = wiring.ends
        readings = [
            {
                "from": first.node,
                "from_port": first.port,
                "to": end.node,
                "to_port": end.port,
                "gbps": 190.0,
            }
            for end in others
        ]
        results = [
            Result("mtu.match", "warn", (end.node,), LARGE, ends=(end.key,)).to_json()
            for end in wiring.ends
        ]
        output = {
            "large": LARGE,
            "plan": Plan({}).to_json(),
            "bandwidth": readings,
            "offers": [],
            "changes": [],
        }
        params = {"recipe": "lab", "source": "fresh", "setting": "earlyoom", "full": True}
        fields = {
            "params": params,
            "results": results,
            "output": output,
            "started_at": now,
            "ended_at": now,
        }
        for kind in KINDS:
            job = self.cluster.jobs.create(
                kind=kind, state="passed", verdict="warn", started_by=person, **fields
            )
        speeds = {key_of(cable): 190.0 for cable in wiring.cables}
        snapshot = Snapshot(wiring, {node: {} for node in wiring.nodes}, speeds).to_json()
        ValidationSnapshot.objects.create(job=job, snapshot=snapshot, speeds=speeds)
        Baseline.objects.update_or_create(
            cluster=self.cluster, defaults={"job": job, "at": now, "snapshot": snapshot}
        )

    def _records(self, person):
        cluster, name, now = self.cluster, person.username, timezone.now()
        self._deployment("spark1", person, "stopped")
        cluster.address_plans.create(plan=Plan({}).to_json(), change=name, changed_nodes=["spark1"])
        cluster.acceptances.create(key=name, accepted_by=name, state="revoked")
        cluster.schedules.create(every="day", at=time(3), zone="UTC", due_at=self.later)
        cluster.status_links.create(digest=name, created_by=person)
        Benchmark.objects.create(cluster=cluster, recipe="lab", setup=[], figures=[], correct=True)
        Entry.objects.create(
            who=name, action="node.edit", cluster=cluster, before={"port": 1}, after={"port": 2}
        )
        Recipe.objects.create(name=name, text=RECIPE, saved_by=person)
        self.recipe.versions.create(
            number=self.recipe.versions.count() + 1, text=RECIPE, saved_by=person, saved_at=now
        )
        Secret.objects.create(name=name.upper(), sealed=vault.seal("hush"), saved_by=person)
        Destination.objects.create(name=name, sealed_url=vault.seal("hush")).waiting.create(
            attempts=1
        )
        for owner in User.objects.filter(username="reader"):
            Token.objects.create(user=owner, digest=name, cluster=cluster, expires_at=self.later)
            names = dict.fromkeys(("person", "token", "model"), name)
            Usage.objects.create(
                day=now, user=owner, token_id=person.pk, cluster=cluster, requests=1, **names
            )
        Invitation.objects.create(
            digest=name, created_by=person, expires_at=self.later
        ).clusters.add(cluster)
