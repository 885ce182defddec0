"""`Room`: simulated nodes with plugs, whose jobs run in this process, and without a watcher."""

from django.utils import timezone

from cluster import vault
from cluster.models.nodes import Cluster
from cluster.models.power import SmartPlug
from tasks.jobs import registry, runner
from tasks.power import plugs


class Room:
    def __init__(self, lab, admin):
        self.lab, self.admin = lab, admin
        self.cluster = Cluster.objects.create(name="lab")

    def add(self, name, kind="shelly", **state):
        """Adds a node with a proven plug, and returns the plug."""
        unit = self.lab.add(name)
        node = self.cluster.nodes.create(
            name=name,
            number=unit.number,
            machine=name,
            address="127.0.0.1",
            port=unit.port,
            user=unit.spec.user,
            host_key=unit.host_key,
            sealed_password=vault.seal(unit.spec.password),
        )
        plug = self.lab.add_plug(kind, name, **state)
        plugs.add(self.admin, node, kind, plug.url, plug.outlet, plug.password)
        SmartPlug.objects.update(proven_at=timezone.now(), off_seconds=1)
        return plug

    def run(self, kind, **params):
        """Returns the text of the job's problems."""
        job = self.cluster.jobs.create(
            kind=kind, params=params, state="running", started_by=self.admin
        )
        runner.run_claimed(job, registry.read_params(kind, params))
        job.refresh_from_db()
        return " ".join(result.summary for result in job.as_results() if result.is_problem)
