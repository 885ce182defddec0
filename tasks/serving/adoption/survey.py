"""Reads one node for the engines that something else started. It uses no database."""

import json
from collections.abc import Sequence
from contextlib import suppress

from cluster.nodes.facts.raw import Output, Request
from cluster.results import Problem
from cluster.serving.adoption import containers, members, processes
from cluster.serving.adoption.members import Member, NodeView, Seen
from cluster.serving.adoption.processes import Process
from cluster.text import last_line
from tasks.nodes.boots import boot_of
from tasks.remote.node import Remote
from tasks.serving.runtime.inference_probe import Endpoint

SECONDS = 5  # for each step
REFUSED = (401, 403)
NOT_UP = (0, 502, 503)


def read(remote: Remote) -> list[Seen]:
    """Return the node's engines with their secrets. What needs root is read if sudo allows it."""
    listed = _processes(remote)
    if any(process.env is None for process, _ in processes.engines_among(listed)):
        with suppress(Problem):
            listed = _processes(remote, root=True)
    return _inspect(remote, listed, may_sudo=True)


def glance(remote: Remote, earlier: Sequence[Member]) -> list[Member]:
    """Return the node's engines, without sudo. Only a change costs more than the process list."""
    listed = _processes(remote)
    running = {(process.pid, process.started) for process, _ in processes.engines_among(listed)}
    is_settled = all(one.serves or one.obstacle or one.role != "head" for one in earlier)
    if is_settled and running == {(member.pid, member.started) for member in earlier}:
        return list(earlier)
    return [seen.member for seen in _inspect(remote, listed, may_sudo=False)]


def ask_empty(remote: Remote, url: str, key: str = "", path: str = "/v1/chat/completions") -> int:
    """Return the status for a request that asks nothing. An engine checks the key first.

    `/v1/models` would not do: llama.cpp answers it without a key, and while it loads.
    """
    return Endpoint(remote, url, key).http(path, "{}", SECONDS)[0]


def docker(remote: Remote, argv: list[str], may_sudo: bool = True, timeout: float = 30) -> Output:
    """Run Docker as the login user, or else through sudo."""
    output = remote.run(argv, timeout=timeout)
    if may_sudo and "permission denied" in output.err.lower():
        return remote.run(argv, True, timeout=timeout)
    return output


def _processes(remote: Remote, root: bool = False) -> list[Process]:
    rows = remote.call(
        "processes.find", root, wanted=processes.WANTED, unwanted=processes.OWN, timeout=SECONDS
    )
    return [Process.from_json(row) for row in rows]


def _inspect(remote: Remote, listed: list[Process], may_sudo: bool) -> list[Seen]:
    engines = [process for process, _ in processes.engines_among(listed)]
    if not engines:
        return []
    view = NodeView(remote.name, boot_of(remote), listed)
    _read_containers(remote, view, engines, may_sudo)
    _read_units(remote, view)
    view.addresses = _addresses(remote)
    seen = members.members_on(view)
    for member in (one.member for one in seen):
        if member.address and not member.obstacle:
            status = ask_empty(remote, member.local_url)
            member.serves, member.needs_key = status not in NOT_UP, status in REFUSED
    return seen


def _read_containers(
    remote: Remote, view: NodeView, engines: list[Process], may_sudo: bool
) -> None:
    ids = dict.fromkeys(process.container for process in engines if process.container)
    if not ids:
        return
    try:
        output = docker(remote, containers.inspect(ids), may_sudo, SECONDS)
    except Problem as problem:
        if problem.result.check != "node.sudo":
            raise
        output = Output(1, err=str(problem))
    view.containers = containers.parse(output.out)
    # Rootless Docker's, for one, is unknown here, and counts as a plain process.
    if not (output.ok or "no such" in output.err.lower().replace("no such file or directory", "")):
        view.docker_refusal = last_line(output.err)
    for image in {container.image_id for container in view.containers.values()}:
        shown = docker(remote, containers.image_variables(image), may_sudo, SECONDS)
        view.image_env[image] = containers.parse_image_variables(shown.out)


def _read_units(remote: Remote, view: NodeView) -> None:
    services = {(one.service, one.is_of_user_manager) for one in view.processes if one.service}
    commands = {json.dumps(service): members.show_unit(*service) for service in services}
    raw = remote.gather(Request(commands=commands), timeout=SECONDS)
    view.units = [members.parse_unit(*one, raw.stdout(json.dumps(one)) or "") for one in services]


def _addresses(remote: Remote) -> list[str]:
    with suppress(ValueError, LookupError, TypeError):
        links = json.loads(remote.run(["ip", "-j", "address"], timeout=SECONDS).out)
        addresses = (row["local"] for link in links for row in link.get("addr_info", ()))
        return [address for address in addresses if "." in address and address[:4] != "127."]
    return []
