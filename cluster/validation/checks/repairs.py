"""Plans the repair of each node setting that Patchbay can fix. Nothing here changes a node."""

import difflib
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cluster.network.addresses import uplinks
from cluster.nodes.facts import host
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.system import earlyoom, grub, nccl_exports
from cluster.results import Problem
from cluster.serving.weights import owner_of
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host import host_keys, launching, nccl, versions
from cluster.validation.checks.network import reach

LOGIND_FILE = "/etc/systemd/logind.conf.d/zz-patchbay.conf"
EARLYOOM_FILE = "/etc/default/earlyoom"
SYSTEM_FOLDER = re.compile(r"/[^/]*|/(etc|usr|boot|run|root|dev|proc|sys)/.*|/var/[^/]*")
HEADING = "# Written by Patchbay. Delete this file to undo it.\n"

Files = dict[str, str | None]  # None for a file that does not exist


@dataclass(frozen=True)
class HostChange:
    """One node's change.

    Whole files stay in memory. Only what `describe` returns may be stored, and that holds no
    unchanged line.
    """

    before: Files = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)
    commands: list[list[str]] = field(default_factory=list)  # as root, once the files are written
    # What a repair with a job step of its own will do, as sentences.
    effects: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.changed or self.commands or self.effects)

    @property
    def changed(self) -> list[str]:
        return [path for path, text in self.after.items() if text != self.before[path]]

    def describe(self) -> dict[str, Any]:
        live = [f"Run as root: {shlex.join(argv)}" for argv in self.commands] + self.effects
        return {
            "files": [self._diff(path) for path in self.changed],
            "commands": self.commands,
            "live": live,
        }

    def _diff(self, path: str) -> dict[str, str]:
        before = self.before[path]
        old, new = (
            text.removesuffix("\n").split("\n") if text else []
            for text in (before, self.after[path])
        )
        lines = difflib.unified_diff(
            old, new, "/dev/null" if before is None else path, path, n=0, lineterm=""
        )
        return {
            "path": path,
            "action": "create" if before is None else "edit",
            "diff": "\n".join(lines),
        }


@dataclass(frozen=True)
class Setting:
    title: str
    plan: Callable[[NodeFacts, Evidence, Files], HostChange]
    # The files that `plan` needs.
    paths: Callable[[NodeFacts, Evidence], list[str]] = lambda node, evidence: []
    afterwards: str = ""
    # Set if it takes effect only at the next boot. It says whether a node has the change, and waits
    # for that.
    awaits_reboot: Callable[[NodeFacts, Evidence], bool] | None = None


def refusal(node: NodeFacts, why: str, fix: str = "Fix it by hand.") -> Problem:
    return Problem("repair.refused", f"On {node.name}, {why}", fix, [node.name])


def _remove_ipc(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    if not host.removes_ipc(node.raw):
        return HostChange()
    after = {LOGIND_FILE: f"{HEADING}[Login]\nRemoveIPC=no\n"}
    return HostChange(files, after, [["systemctl", "reload", "systemd-logind"]])


def _nccl_settings(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    stale = nccl.stale_settings(node)
    after = {}
    for path, text in files.items():
        lines = (text or "").split("\n")
        own = [export for export in stale if export.path == path]
        for number in sorted({export.line for export in own}):
            line = lines[number - 1] if number <= len(lines) else ""
            names = {export.name for export in own if export.line == number}
            assigned = set(re.findall(r"(?<!\S)(\w+)=", line))
            if assigned != names or not re.fullmatch(nccl_exports.ASSIGNMENTS, line):
                raise refusal(node, f"line {number} of {path} holds more than the stale setting.")
            indent = line[: len(line) - len(line.lstrip())]
            # In a shell's file the line may be all that an `if` holds, and an empty one is an
            # error.
            lines[number - 1] = (
                f"{indent}{': ' if nccl_exports.is_shell(path) else ''}# {line.lstrip()}"
            )
        after[path] = "\n".join(lines)
    return HostChange(files, after)


def _grub_files(node: NodeFacts, evidence: Evidence) -> dict[str, str]:
    options = versions.lacking_options(node, evidence.known_bad)
    return {
        grub.drop_in(option): option
        for option in options
        if not versions.is_set_for_next_boot(node, option)
    }


def _kernel_option(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    options = _grub_files(node, evidence)
    if not options:
        return HostChange()
    if not host.has_tool(node.raw, "update-grub"):
        fix = f"Add {' '.join(options.values())} to the kernel's options in its boot loader."
        raise refusal(
            node, "update-grub is not installed, so it does not seem to boot by GRUB.", fix
        )
    line = 'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {}"\n'
    after = {path: HEADING + line.format(option) for path, option in options.items()}
    return HostChange(files, after, [["update-grub"]])


def _earlyoom(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    if not launching.eager_earlyoom(node):
        return HostChange()
    text = files[EARLYOOM_FILE] or ""
    lines = list(re.finditer(r"""^EARLYOOM_ARGS=("?)([^"\\\n]*)\1[ \t]*$""", text, re.MULTILINE))
    running_limit = earlyoom.LIMIT.findall(host.printed(node.raw, "earlyoom"))
    if not lines or earlyoom.LIMIT.findall(lines[-1][2]) != running_limit:
        raise refusal(
            node,
            f"earlyoom does not take its limit from a plain EARLYOOM_ARGS line in {EARLYOOM_FILE}.",
        )
    line = lines[-1]
    options = f"-m {launching.GOOD_EARLYOOM_PERCENT} {earlyoom.LIMIT.sub('', line[2]).strip()}"
    after = f'{text[: line.start()]}EARLYOOM_ARGS="{options.strip()}"{text[line.end() :]}'
    return HostChange(files, {EARLYOOM_FILE: after}, [["systemctl", "restart", "earlyoom"]])


def _cache_owner(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    raw = node.raw
    if not host.printed(raw, "root's files"):
        return HostChange()
    folders = list(dict.fromkeys(raw.links[path] for path in host.caches(raw)))
    wide = [folder for folder in folders if SYSTEM_FOLDER.fullmatch(folder)]
    if wide:
        raise refusal(node, f"a cache is a link to {wide[0]}, which may hold more than the cache.")
    return HostChange(commands=[["chown", "-R", "-h", "--from=0", owner_of(raw), *folders]])


def _docker_group(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    lacking = launching.lacks_docker_group(node)
    return HostChange(
        commands=[["usermod", "-aG", "docker", node.raw.login["user"]]] if lacking else []
    )


def _stale_route(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    commands = []
    for name, route in reach.misrouted_paths(evidence):
        if name != node.name or not route or route.is_default:
            continue
        if uplinks.is_needed(node, route, evidence.facts):
            fix = "Apply a new network plan, which avoids that subnet."
            raise refusal(node, f"the route to {route.to} serves another network.", fix)
        command = ["ip", "route", "del", str(route.to)]
        for option, value in (("via", route.via), ("dev", route.device), ("metric", route.metric)):
            if value:
                command += [option, str(value)]
        commands.append(command)
    return HostChange(commands=commands)


def _host_keys(node: NodeFacts, evidence: Evidence, files: Files) -> HostChange:
    return HostChange(effects=host_keys.repair_effects(node, evidence.facts))


SETTINGS = {
    "remove-ipc": Setting(
        "Keep shared memory after logout (turn off RemoveIPC)",
        _remove_ipc,
        lambda node, evidence: [LOGIND_FILE],
    ),
    "nccl-settings": Setting(
        "Take out stale NCCL settings",
        _nccl_settings,
        lambda node, evidence: sorted({export.path for export in nccl.stale_settings(node)}),
        "Shells and programs that are already running keep the old values.",
    ),
    "kernel-option": Setting(
        "Add the kernel option",
        _kernel_option,
        lambda node, evidence: list(_grub_files(node, evidence)),
        "It takes effect at the next reboot.",
        lambda node, evidence: bool(versions.lacking_options(node, evidence.known_bad)),
    ),
    "earlyoom": Setting(
        "Lower earlyoom's limit", _earlyoom, lambda node, evidence: [EARLYOOM_FILE]
    ),
    "cache-owner": Setting("Give the caches back to the login user", _cache_owner),
    "docker-group": Setting(
        "Add the login user to the docker group",
        _docker_group,
        afterwards=(
            "It takes effect at the next login."
            " Users in that group can act as root without a password."
        ),
    ),
    host_keys.REPAIR: Setting(
        "Give each node its own host keys",
        _host_keys,
        afterwards="Other computers that log in to these nodes will warn of a changed key.",
    ),
    "stale-route": Setting(
        "Delete the stale route",
        _stale_route,
        afterwards="Whatever set it up may do so again after a reboot.",
    ),
}
