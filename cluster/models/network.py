"""Models for applied address plans, switches, and what is plugged into the switches."""

from django.db import models, transaction

from cluster.models.nodes import Cluster, Node
from cluster.network.plan import Plan
from cluster.network.switches import switching
from cluster.network.switches.switching import MODELS, Switching
from cluster.network.wiring import PORTS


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

    def changed_nodes_in_cluster(self) -> list[str]:
        """Return the nodes that it changed and that are still in the cluster."""
        present = set(self.cluster.nodes.values_list("name", flat=True))
        return [name for name in self.changed_nodes if name in present]


def current_address_plan(cluster: Cluster) -> AddressPlan | None:
    """Return the newest plan that has not been rolled back."""
    return cluster.address_plans.filter(rolled_back_at=None).last()


class Switch(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="switches")
    name = models.CharField(max_length=63)
    model = models.CharField(max_length=16, choices=list(MODELS.items()), default="crs812")
    address = models.CharField(
        max_length=255, blank=True, help_text="Empty if Patchbay does not log in to it."
    )
    port = models.PositiveIntegerField(default=443)
    user = models.CharField(max_length=64, blank=True)
    sealed_password = models.TextField(blank=True)
    certificate = models.CharField(
        max_length=64, blank=True, help_text="The SHA-256 that somebody has accepted."
    )
    offered_certificate = models.CharField(
        max_length=64, blank=True, help_text="One that nobody has accepted yet."
    )
    seen = models.JSONField(null=True, blank=True, help_text="Its menus as last read.")
    seen_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name"], name="one_switch_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    def as_switch(self) -> switching.Switch:
        return switching.Switch(self.name, "crs812" if self.model == "crs812" else "other")


class SwitchPort(models.Model):
    """A switch's port that leads to a node or to another switch.

    A link between switches is stored at one of its ends.
    """

    switch = models.ForeignKey(Switch, models.CASCADE, related_name="ports")
    name = models.CharField(max_length=63, blank=True)
    node = models.ForeignKey(
        Node, models.CASCADE, null=True, blank=True, related_name="switch_ports"
    )
    node_port = models.PositiveSmallIntegerField(default=0)
    peer = models.ForeignKey(Switch, models.CASCADE, null=True, blank=True, related_name="+")
    peer_port = models.CharField(max_length=63, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["node", "node_port"], name="one_seat_a_port"),
            models.CheckConstraint(
                condition=models.Q(node_port__in=PORTS), name="two_seats_a_node"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.switch} {self.name}"


@transaction.atomic
def store_switching(cluster: Cluster, wanted: Switching) -> None:
    """Add the new switches and replace all ports. Nodes outside the cluster are left out."""
    for switch in wanted.switches:
        cluster.switches.get_or_create(name=switch.name, defaults={"model": switch.model})
    rows = {row.name: row for row in cluster.switches.all()}
    nodes = {node.name: node for node in cluster.nodes.all()}
    SwitchPort.objects.filter(switch__cluster=cluster).delete()
    seats = [
        SwitchPort(
            switch=rows[port.switch], name=port.port, node=nodes[end.node], node_port=end.port
        )
        for end, port in wanted.seats.items()
        if end.node in nodes
    ]
    links = [
        SwitchPort(switch=rows[a.switch], name=a.port, peer=rows[b.switch], peer_port=b.port)
        for a, b in wanted.links
    ]
    SwitchPort.objects.bulk_create([*seats, *links])
