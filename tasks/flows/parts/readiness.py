"""Whether the nodes and the image have what the transport and the engine need."""

from collections.abc import Collection

from cluster.results import Result
from cluster.serving import docker, inspection
from cluster.serving.plan import LaunchPlan
from cluster.serving.site import Site
from tasks.flows.parts.containers import Docker
from tasks.remote.node import Remote
from tasks.run import Run


def of_hosts(run: Run, plan: LaunchPlan, sites: dict[str, Site]) -> list[Result]:
    def look(remote: Remote) -> list[Result]:
        facts = sites[remote.name].facts
        return list(plan.transport.prerequisites(facts, remote.gather(plan.transport.request(facts))))

    return [*plan.addressing, *(result for found in run.each("", look, sites).values() for result in found)]


def of_contents(run: Run, plan: LaunchPlan, nodes: Collection[str]) -> list[Result]:
    """Looks into the image on those nodes, in a container with no network and no GPU."""
    service = plan.service
    ranks = {rank.node: rank for rank in plan.ranks if rank.node in nodes and rank.marks}

    def look(remote: Remote) -> list[Result]:
        rank = ranks[remote.name]
        arguments = inspection.arguments(rank.marks)
        if service.image:
            argv = docker.look_inside(rank.image, rank.mounts, inspection.SCRIPT, arguments)
            output = remote.run(argv, Docker.on(remote).root, timeout=120)
        else:
            output = remote.run(["sh", "-c", inspection.SCRIPT, "probe", *arguments])
        changed = bool(service.steps or service.recipe.files)
        return list(inspection.judge(remote.name, service.image, rank.marks, output, changed))

    return [result for found in run.each("Look inside", look, ranks).values() for result in found]


def of_endpoint(plan: LaunchPlan) -> list[Result]:
    service = plan.service
    if service.api_key or not service.wants_key:
        return []
    summary = f"{service.engine.label} takes no API key here, so whoever reaches {plan.endpoint} can use the model."
    fix = "Keep it on a trusted network, or launch with host=127.0.0.1 behind a proxy that asks for one."
    return [Result("launch.api_key", "warn", (plan.ranks[0].node,), summary, fix)]
