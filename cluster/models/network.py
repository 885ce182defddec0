"""Address plans that were applied. The newest that has not been rolled back is the cluster's plan."""

from django.db import models

from cluster.fabric.plan import Plan
from cluster.models.inventory import Cluster


class AddressPlan(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="address_plans")
    plan = models.JSONField()
    change = models.CharField(
        max_length=32, blank=True, help_text="The name under which nodes keep their old state."
    )
    changed_nodes = models.JSONField(default=list)
    applied_at = models.DateTimeField(auto_now_add=True)
    rolled_back_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"address plan {self.pk}"

    def as_plan(self) -> Plan:
        return Plan.from_json(self.plan)

    def changed_members(self) -> list[str]:
        """Return the nodes that it changed and that are still in the cluster."""
        members = set(self.cluster.nodes.values_list("name", flat=True))
        return [name for name in self.changed_nodes if name in members]
