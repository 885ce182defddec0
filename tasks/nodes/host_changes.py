"""Plans and applies the repair of a node's setting, from the files that the node has now."""

from contextlib import suppress

from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Request
from cluster.nodes.facts.system import grub
from cluster.results import Problem
from cluster.text import last_line
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.repairs import Files, HostChange, Setting, refusal
from tasks.agent.host import MAX_FILE
from tasks.jobs.output import Json
from tasks.jobs.previewed import PreviewOutput
from tasks.jobs.run import Run, raise_any
from tasks.nodes import host_evidence
from tasks.nodes.observe import read_facts
from tasks.remote.node import Remote

COMMAND_SECONDS = 300


class HostChangesOutput(PreviewOutput):
    needed_on: list[str] = []
    diffs: list[Json] = []

    def changes_for_audit(self, passed: bool) -> Json:
        verb = "changed" if passed else "tried"
        return {f"{verb} on {diff['node']}": _diff_text(diff) for diff in self.diffs}


def _diff_text(diff: Json) -> str:
    """Return a node's changed files and its commands."""
    return "\n".join([*(file["diff"] for file in diff["files"]), *diff["live"]])


def read_nodes(run: Run, nodes: list[str], step: str) -> Evidence:
    """Read the nodes for a repair.

    The other nodes are read too, if they answer: only their addresses show that a route is stale.
    """

    def read(remote: Remote) -> NodeFacts:
        return read_facts(remote, host.REQUEST, grub.ROOT_REQUEST, need_root=remote.name in nodes)

    facts, away = run.attempt(step, read)
    raise_any(problem for name, problem in away.items() if name in nodes)
    return host_evidence.complete(run, Evidence(facts, run.cluster.wiring()))


def plan(run: Run, setting: Setting, evidence: Evidence, nodes: list[str]) -> dict[str, HostChange]:
    """Return the repair for each node that needs one. Changes nothing."""

    def plan_one(remote: Remote) -> HostChange:
        node = evidence.facts[remote.name]
        return setting.plan(node, evidence, _read(remote, node, setting.paths(node, evidence)))

    return {name: change for name, change in run.each("", plan_one, nodes).items() if change}


def _needs_root(node: NodeFacts, path: str) -> bool:
    """Return whether the file is outside the home folder.

    Files inside it must stay the user's, and root must follow no link that the user has made.
    """
    return not path.startswith(f"{node.raw.login['home']}/")


def _read(remote: Remote, node: NodeFacts, paths: list[str]) -> Files:
    files = {
        path: remote.gather(Request(files=(path,)), _needs_root(node, path)).files.get(path)
        for path in paths
    }
    large = [path for path, text in files.items() if len(text or "") >= MAX_FILE]
    if large:
        raise refusal(node, f"{large[0]} is larger than {MAX_FILE >> 20} MiB.")
    return files


def apply(remote: Remote, node: NodeFacts, change: HostChange) -> None:
    """Write the files and run the commands. If a step fails, restore the files."""
    written = []
    try:
        for path in change.changed:
            remote.log(f"writing {path}")
            _put(remote, node, path, change.after[path], is_new=change.before[path] is None)
            written.append(path)
        for argv in change.commands:
            remote.log(f"running {' '.join(argv)}")
            _run(remote, argv, root=True)
    except Problem as problem:
        restored = []
        for path in written:
            with suppress(Problem):
                _put(remote, node, path, change.before[path], is_new=False)
                restored.append(path)
        states = (
            f" {path} is {'as it was' if path in restored else 'still changed'}."
            for path in written
        )
        summary = f"The repair failed on {node.name}: {str(problem).rstrip('.')}.{''.join(states)}"
        fix = "Fix that, and preview again."
        raise Problem("repair.failed", summary, fix, [node.name]) from None


def _put(remote: Remote, node: NodeFacts, path: str, text: str | None, is_new: bool) -> None:
    root = _needs_root(node, path)
    if text is None:
        _run(remote, ["rm", "-f", path], root)
    else:
        mode = 0o644 if is_new else int(_run(remote, ["stat", "-L", "-c", "%a", path], root), 8)
        remote.call("write", root, path=path, text=text, mode=mode)


def _run(remote: Remote, argv: list[str], root: bool) -> str:
    output = remote.run(argv, root, timeout=COMMAND_SECONDS)
    if not output.ok:
        summary = last_line(output.err) or f"{argv[0]} ended with code {output.code}"
        raise Problem("repair.failed", summary, "Fix that on the node, and preview again.")
    return output.out
