"""What would spoil a launch, found before anything is started."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from cluster.network import lossless
from cluster.network.traffic_classes import DSCPS
from cluster.nodes.facts import host
from cluster.results import Result
from cluster.serving import weights
from cluster.serving.launch.plan import LaunchPlan
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.runtime import docker
from cluster.text import listed

Sites = Mapping[str, NodeLaunchFacts]


def preflight(name: str, plan: LaunchPlan, sites: Sites) -> list[Result]:
    checks = (_paths, _distribution, _neighbours, _network, _traffic_class, _shared_memory)
    found = [result for check in checks for result in check(name, plan, sites)]
    return found + [Result("recipe.note", "info", (), note) for note in plan.notes]


def port_findings(
    plan: LaunchPlan, site: NodeLaunchFacts, launched: Iterable[tuple[int, str]] = ()
) -> Iterator[Result]:
    """`site` is the first rank's, and `launched` gives the port and the recipe of the launches there."""
    head, port = plan.ranks[0].node, plan.service.port
    present = {*site.proxied, *(name for name, one in site.containers.items() if one.runs)}
    holders = [
        recipe
        for used, recipe in launched
        if used == port and docker.container_name(recipe, 0) in present
    ]
    others = [
        recipe for recipe in holders if docker.container_name(recipe, 0) != plan.ranks[0].container
    ]
    free = next(other for other in itertools.count(port + 1) if other not in (site.ports or ()))
    if site.ports is None:
        summary, fix = (
            f"{head} could not list its ports.",
            f"On {head}, run: sudo apt install iproute2",
        )
        yield Result("launch.port", "unknown", (head,), summary, fix)
    elif port not in site.ports:
        yield Result("launch.port", "pass", (head,), f"Port {port} is free on {head}.")
    elif others:
        summary = f"The model {others[0]} has port {port} on {head}."
        yield Result(
            "launch.port",
            "fail",
            (head,),
            summary,
            f"Stop {others[0]} first, or launch with port={free}.",
        )
    elif (
        plan.ranks[0].container not in present
    ):  # else it is what is left of this recipe, which is removed first
        fix = f"Stop what listens there (`sudo ss -ltnp` names it), or launch with port={free}."
        yield Result("launch.port", "fail", (head,), f"Port {port} is in use on {head}.", fix)
    if plan.service.host == "localhost" or plan.service.host.startswith(("127.", "::1")):
        summary = (
            f"The recipe listens on {plan.service.host}, so only programs on {head} can reach it."
        )
        yield Result(
            "launch.host",
            "warn",
            (head,),
            summary,
            "Launch with host=0.0.0.0 to open it to the network.",
        )


def _paths(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    recipe = plan.service.recipe
    wanted = {
        mount.source: "Create it there, or take the mount out of the recipe."
        for mount in recipe.mounts
    }
    wanted |= {
        one.path: one.how or f"Put {one.what} there."
        for one in recipe.supply
        if one.path[:1] in ("/", "~")
    }
    for path, fix in wanted.items():
        lacking = tuple(node for node, site in sites.items() if not site.has(path))
        if lacking:
            yield Result(
                "launch.mount", "fail", lacking, f"{path} is not on {listed(lacking)}.", fix
            )
    for model in filter(weights.is_path, plan.service.weights):
        lacking = tuple(
            node for node in loaders(plan) if not weights.is_held(sites[node].facts.raw, model)
        )
        if lacking:
            summary = f"{model.name} is not on {listed(lacking)}"
            if plan.service.image:
                yield Result(
                    "launch.model",
                    "info",
                    lacking,
                    f"{summary}, so it must be inside the container.",
                )
            else:
                yield Result("launch.model", "fail", lacking, f"{summary}.", "Put it there.")


def _distribution(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    asked = plan.service.recipe.distribution_config
    if asked.models.entries or asked.containers.entries or not asked.containers.enabled:
        summary = (
            "Of `distribution_config`, only `models.enabled` is applied. List further models in"
            " `extra_weights`."
        )
        yield Result("recipe.note", "info", (), summary)


def loaders(plan: LaunchPlan) -> list[str]:
    return [rank.node for rank in plan.ranks if rank.part.needs_weights]


def _neighbours(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    for node, site in sites.items():
        own = docker.belonging_to(name, site.containers)
        others = [
            other
            for other, container in site.containers.items()
            if container.runs and other not in own
        ]
        if others:
            fix = "If both do not fit in memory, stop the other first."
            yield Result(
                "launch.shared",
                "warn",
                (node,),
                f"{node} already runs {listed(map(docker.recipe_of, others))}.",
                fix,
            )


def _network(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    if plan.transport.caveat:
        yield plan.transport.caveat
    wireless = tuple(rank.node for rank in plan.ranks if rank.link.interface.startswith("wl"))
    if wireless:
        summary = (
            f"The ranks meet over Wi-Fi on {listed(wireless)}, so the model stops whenever that"
            " drops."
        )
        yield Result(
            "launch.wifi",
            "warn",
            wireless,
            summary,
            "Connect the RJ45 port, and use its address for the node.",
        )


def _traffic_class(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    value = plan.service.env.get(lossless.TRAFFIC_CLASS, "0")
    pausing = tuple(node for node, site in sites.items() if site.facts.raw.text(lossless.UNIT_PATH))
    if pausing and plan.ranks[1:] and lossless.dscp_of(value) not in DSCPS:
        summary = (
            f"{lossless.TRAFFIC_CLASS}={value} puts NCCL's traffic outside the class that PFC"
            " protects."
        )
        yield Result(
            "launch.traffic_class",
            "warn",
            pausing,
            summary,
            "Take it out of the recipe, or set it to 106.",
        )


def _shared_memory(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    """Note where a logout would delete the model's shared memory. Containers run as root."""
    units = (rank.node for rank in plan.ranks if rank.is_unit)
    nodes = tuple(node for node in units if host.removes_ipc(sites[node].facts.raw))
    if nodes:
        summary = (
            f"This model runs as the login user. On {listed(nodes)}, Linux deletes that user's"
            " shared memory when they last log out (RemoveIPC), which can stop a model."
        )
        fix = "To prevent that, run `patchbay repair CLUSTER remove-ipc`."
        yield Result("logind.remove_ipc", "info", nodes, summary, fix, repair="remove-ipc")
