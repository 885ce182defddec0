"""Works out a repair from what the nodes hold now, and carries it out."""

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
        return {f"{verb} on {diff['node']}": _as_text(diff) for diff in self.diffs}


def _as_text(diff: Json) -> str:
    """Return a node's changed files and its commands."""
    return "\n".join([*(file["diff"] for file in diff["files"]), *diff["live"]])


def look(run: Run, nodes: list[str], step: str) -> Evidence:
    """Reads the other nodes too, since a route is stale only by their addresses. They may be away."""

    def read(remote: Remote) -> NodeFacts:
        return read_facts(remote, host.REQUEST, grub.ROOT_REQUEST, need_root=remote.name in nodes)

    facts, away = run.attempt(step, read)
    raise_any(problem for name, problem in away.items() if name in nodes)
    return host_evidence.complete(run, Evidence(facts, run.cluster.wiring()))


def plan(run: Run, setting: Setting, evidence: Evidence, nodes: list[str]) -> dict[str, HostChange]:
    """For the nodes that need it."""

    def plan_one(remote: Remote) -> HostChange:
        node = evidence.facts[remote.name]
        return setting.plan(node, evidence, _read(remote, node, setting.paths(node, evidence)))

    return {name: mend for name, mend in run.each("", plan_one, nodes).items() if mend}


def _needs_root(node: NodeFacts, path: str) -> bool:
    """A file in the home folder stays the user's, and root follows no link that the user has made."""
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


def carry_out(remote: Remote, node: NodeFacts, mend: HostChange) -> None:
    """If a step fails, the files go back to what they were."""
    written = []
    try:
        for path in mend.changed:
            remote.log(f"writing {path}")
            _put(remote, node, path, mend.after[path], is_new=mend.before[path] is None)
            written.append(path)
        for argv in mend.commands:
            remote.log(f"running {' '.join(argv)}")
            _run(remote, argv, root=True)
    except Problem as problem:
        restored = []
        for path in written:
            with suppress(Problem):
                _put(remote, node, path, mend.before[path], is_new=False)
                restored.append(path)
        states = (
            f" {path} is {'as it was' if path in restored else 'still changed'}."
            for path in written
        )
        summary = f"The repair failed on {node.name}: {str(problem).rstrip('.')}.{''.join(states)}"
        raise Problem(
            "repair.failed", summary, "Mend that, and preview again.", [node.name]
        ) from None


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
        raise Problem(
            "repair.failed",
            last_line(output.err) or f"{argv[0]} ended with code {output.code}",
            "Mend that on the node, and preview the repair again.",
        )
    return output.out
