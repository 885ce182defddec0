"""Whether a model is closed to strangers: can it be, before the launch, and is it, once it answers."""

from cluster.results import Problem, Result
from cluster.serving.launch import rank_firewall
from cluster.serving.launch.plan import LaunchPlan
from cluster.serving.service.api_keys import OPEN_FIX
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.remote.node import Remote

# The chat route, and those that engines leave open although they have a key.
ROUTES = (
    *(
        ("POST", path)
        for path in (
            "/v1/chat/completions",
            "/invocations",
            "/generate",
            "/completion",
            "/tokenize",
        )
    ),
    ("GET", "/v1/models"),
)


def obstacles(run: Run, plan: LaunchPlan) -> list[Result]:
    """Returns a failure for each node that could not set its firewall or run the key's proxy. Changes nothing."""
    fences = {rank.node: rank.fence for rank in plan.ranks if rank.fence}
    head = plan.ranks[0].node

    def look(remote: Remote) -> list[Result]:
        node, rules = remote.name, fences.get(remote.name)
        check, needer = (
            ("launch.firewall", "its firewall")
            if rules
            else ("launch.api_key", "the proxy for its API key")
        )
        refusal = f"No rank starts on {node} without {needer}"
        try:
            remote.call("ping", True)
        except Problem as problem:
            return [
                Result(
                    check,
                    "fail",
                    (node,),
                    f"{refusal}, which needs sudo. {problem}",
                    problem.result.fix,
                )
            ]
        if not rules or (output := remote.run(rank_firewall.CHECK, True, rules.rules)).ok:
            return []
        why = next((line for line in output.err.splitlines() if line.strip()), "it failed")
        return [
            Result(
                check,
                "fail",
                (node,),
                f"{refusal}. {why}",
                f"On {node}, run: sudo apt install nftables",
            )
        ]

    nodes = dict.fromkeys([*([head] if plan.proxy else ()), *fences])
    return [result for found in run.each("", look, nodes).values() for result in found]


def prove(head: Remote, name: str, url: str, moved_to: int | None) -> Result:
    """Asks the endpoint without the key, and looks whether an engine that was moved to loopback stays there."""
    statuses = {path: _status(head, method, url + path) for method, path in ROUTES}
    answered = [
        f"{path} ({status or 'no reply'})" for path, status in statuses.items() if status != 401
    ]
    if answered:
        summary = f"Asked without its API key, {name} did not refuse {listed(answered)}."
        fix = f"See that nothing else on {head.name} takes its port or flushes the firewall."
        return Result("launch.api_key", "fail", (head.name,), summary, f"{fix} {OPEN_FIX}")
    if moved_to and (exposed := _exposed(head, moved_to)):
        summary = (
            f"{name} ignored the address that it was given and listens on {listed(exposed)}, past"
            " its API key."
        )
        return Result(
            "launch.api_key", "fail", (head.name,), summary, f"Have it obey --host. {OPEN_FIX}"
        )
    return Result(
        "launch.api_key", "pass", (head.name,), f"{name} refuses requests without its API key."
    )


def _status(head: Remote, method: str, url: str) -> int:
    body = "{}" if method == "POST" else None
    status, _ = head.call(
        "http", url=url, body=body, headers={"Content-Type": "application/json"}, timeout=30
    )
    return int(status)


def _exposed(head: Remote, port: int) -> list[str]:
    """Returns the addresses other than loopback at which that port listens."""
    output = head.run(["ss", "-Hltn", f"sport = :{port}"])
    if not output.ok:
        summary = f"{head.name} could not list its ports, so the model may be open to strangers."
        raise Problem(
            "node.tools", summary, f"On {head.name}, run: sudo apt install iproute2", [head.name]
        )
    places = [row[3] for row in map(str.split, output.out.splitlines()) if len(row) > 3]
    return [place for place in places if not place.startswith(("127.", "[::1]", "[::ffff:127."))]
