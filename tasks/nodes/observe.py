"""Reads a node's facts, and stores them with the job."""

from concurrent.futures import ThreadPoolExecutor

from django.utils import timezone

from cluster.models.jobs import Observation
from cluster.network.addresses import held_addresses
from cluster.nodes.facts import node
from cluster.nodes.facts.network.netconfig import scrubbed
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.ssh import host_keys
from cluster.nodes.facts.system import gpu
from cluster.results import Problem
from tasks.jobs.run import Run
from tasks.remote.node import Remote

NOTHING_MORE = Request()


def read_facts(
    remote: Remote,
    more: Request = NOTHING_MORE,
    more_as_root: Request = NOTHING_MORE,
    need_root: bool = True,
) -> NodeFacts:
    """Read the node. Without `need_root`, a refusal by sudo only leaves some facts unknown."""
    return _read(remote, node.REQUEST | more, more_as_root, need_root)


def read_network(remote: Remote, more_as_root: Request = NOTHING_MORE) -> NodeFacts:
    """Read the node, but not its GPU. nvidia-smi is slow, and hangs on a GPU that has failed."""
    return _read(remote, node.NETWORK_REQUEST, more_as_root, need_root=True)


def _read(remote: Remote, request: Request, more_as_root: Request, need_root: bool) -> NodeFacts:
    with ThreadPoolExecutor(1) as pool:
        as_root = pool.submit(remote.gather, node.ROOT_REQUEST | more_as_root, root=True)
        raw = remote.gather(request)
        try:
            raw |= as_root.result()
        except Problem as problem:
            if need_root or problem.result.check != "node.sudo":
                raise
            raw |= Raw(root_refused=problem.result.summary)
    facts = NodeFacts(remote.name, host_keys.with_pin(raw, remote.session.target.pin))
    # Parse now, so that a node without `ip` fails in its own cell of the job's grid.
    _ = facts.interfaces, facts.routes
    return facts


def read_links(remote: Remote) -> NodeFacts:
    """Read only the interfaces, routes and NIC, which needs no root."""
    return NodeFacts(remote.name, remote.gather(node.LINK_REQUEST))


def profile_of(facts: NodeFacts) -> dict[str, object]:
    """Return the summary of a node that is stored for its page."""
    identity, management = facts.identity, facts.management
    return {
        **{key: getattr(identity, key) for key in ("brand", "os", "kernel", "driver")},
        "renderer": facts.renderer(next((half.name for half in facts.fabric_interfaces), "")),
        "management": management.name if management else "",
        "management_address": str(management.routable[0].ip) if management else "",
        "addresses": held_addresses.held_by(facts),
        "has_nic": bool(facts.functions),
    }


def store_facts(run: Run, facts: Facts) -> None:
    """Update the nodes' profiles, and store their raw reports with the job."""
    for name, node_facts in facts.items():
        profile = profile_of(node_facts)
        if not gpu.REQUEST.commands.keys() <= node_facts.raw.commands.keys():
            profile["driver"] = run.nodes[name].profile.get("driver", "")
        run.cluster.nodes.filter(name=name).update(
            profile=profile, seen_at=timezone.now(), offered_host_key=""
        )
    Observation.objects.bulk_create(
        Observation(
            job=run.job, node=name, raw=run.recorder.clean(scrubbed(node_facts.raw).to_json())
        )
        for name, node_facts in facts.items()
    )
