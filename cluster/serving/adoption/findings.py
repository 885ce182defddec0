"""The findings about models that something else started."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from cluster.results import Result, Status
from cluster.serving.adoption.found import Found
from cluster.text import counted, listed

CHECK = "adopt"
# The findings that a model on the node explains.
EXPLAINED = ("launch.memory", "launch.port", "deployment.running")


def finding(found: Found, check: str, status: Status, summary: str, fix: str = "") -> Result:
    return Result(f"{CHECK}.{check}", status, tuple(found.nodes), summary, fix, subject=found.name)


def described(found: Found) -> str:
    return f"{found} ({found.engine}, {found.started_by})"


def why_not_now(found: Found) -> Result | None:
    """Return why a model cannot be adopted as it stands, or None if it can."""
    what = f"{described(found)} on {listed(found.nodes)}"
    for member in found.members:
        if member.docker_refusal:
            summary = f"{what} runs in Docker, which could not be asked: {member.docker_refusal}"
            fix = f"Give the sudo password of {member.node}, or let its login user use Docker."
            return finding(found, "docker", "warn", summary, fix)
    match found.state:
        case "loading":
            summary = f"{what} is still loading."
            return finding(found, "loading", "warn", summary, "Adopt it once it answers.")
        case "headless":
            summary = f"{what} is a worker, and the first node of its model was not found."
            fix = f"Add that node to the cluster, or stop {found.head.place} on {found.head.node}."
            return finding(found, "worker", "warn", summary, fix)
        case "unreachable":
            summary = f"{what} cannot be adopted. {found.head.obstacle}"
            fix = "Put that right, or stop it and launch a recipe."
            return finding(found, "reach", "warn", summary, fix)
    return None


def needs_key(found: Found, was_given: bool, status: Status) -> Result:
    summary = f"{described(found)} wants an API key, and Patchbay found none that it takes."
    if was_given:
        summary = f"{described(found)} refuses the API key that was given."
    fix = "Type its key beside Adopt on the Running page, or pass --api-key-stdin."
    return finding(found, "key", status, summary, fix)


def exposure(endpoint: str, has_key: bool, routes: Sequence[str]) -> str:
    """Return a sentence on what anybody on the network can call. `routes` answer without a key."""
    if not has_key:
        return f"Anybody who can reach {endpoint} can use it, without a key."
    if routes:
        return f"Anybody who can reach it can call {listed(routes)}, which its key does not cover."
    return ""


CLOSING = (
    "Keys at the gateway do not close that."
    " To close it, save the recipe drafted from it and launch that in its place."
)


def caveats(found: Found, open_sentence: str) -> list[Result]:
    """Return what the owner should know of a model that is adopted."""
    results = []
    if open_sentence:
        summary = f"{found} is open to the network. {open_sentence}"
        results.append(finding(found, "open", "warn", summary, CLOSING))
    if found.missing_nodes:
        more = counted(found.missing_nodes, "more node")
        summary = f"{found} runs on {more}, which Patchbay has not found, and cannot watch or stop."
        fix = "Add every node of it to the cluster, and then release it and adopt it again."
        results.append(finding(found, "nodes", "warn", summary, fix))
    if found.why_no_start:
        summary = f"{found} does not come back after a stop or an update. {found.why_no_start}"
        fix = "For a model that does, launch the recipe drafted from it."
        results.append(finding(found, "start", "info", summary, fix))
    return results


def with_cause(
    result: Result, cluster: str, strangers: Sequence[Found], adopted: Sequence[Found]
) -> Result:
    """Return a finding about memory, a port or a busy GPU, with the model that it is due to."""

    text = result.summary

    def concerned(models: Sequence[Found]) -> list[Found]:
        here = [found for found in models if set(found.nodes) & set(result.nodes)]
        if result.check != "launch.port":
            return here
        return [one for one in here if f"Port {one.head.port} is in use on {one.head.node}" in text]

    others, ours = concerned(strangers), concerned(adopted)
    if not (others or ours):
        return result
    names = listed([*others, *ours])
    summary = f"{text} Running there: {listed(map(described, [*others, *ours]))}."
    adopt = f"`{shlex.join(['patchbay', 'adopt', cluster])}`"
    if result.check.startswith("launch."):
        fix = f"Stop {names}, or launch with --replace."
        if others:
            fix = f"Adopt {listed(others)} on the Running page or with {adopt}. Then stop it."
        # A smaller share or another port still helps.
        _, _, alternative = result.fix.partition(", or ")
        fix += f" Or {alternative}" if alternative else ""
    elif others:
        fix = f"To watch or stop it from here, adopt it on the Running page or with {adopt}."
        fix = f"{result.fix} {fix}" if result.is_problem else fix
    else:
        fix = result.fix
    return replace(result, summary=summary, fix=fix)


def is_explained_by_a_model(result: Result) -> bool:
    if result.check == "memory.available":
        return " is available" in result.summary
    return result.check in EXPLAINED and result.status in ("fail", "warn")
