"""Finds the harm that an update, or a reboot into a new kernel, would do to a node."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from cluster.maintenance.offer import Offer
from cluster.nodes.facts.packages import apt
from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.system import grub
from cluster.nodes.facts.system.known_bad import Entry, KnownBad
from cluster.results import Problems, Result, Status
from cluster.text import listed
from cluster.validation.checks.host.versions import version_order

KNOWN_BAD, REMOVAL, NO_MODULES = HAZARDS = "update.kernel", "update.removal", "update.modules"

INSTALLED, CMDLINE, RELEASE = "installed packages", "/proc/cmdline", "/proc/sys/kernel/osrelease"
ROOT_REQUEST = grub.ROOT_REQUEST | Request(
    files=(CMDLINE, RELEASE),
    links=tuple(f"/lib/modules/*/{'*/' * depth}nvidia.ko*" for depth in (1, 2, 3)),
    commands={INSTALLED: apt.LIST_INSTALLED},
)

# What a node must keep, and the packages that provide it. One of them may take the place of
# another.
ESSENTIALS = {
    "the SSH server": r"openssh-server",
    "sudo": r"sudo|sudo-rs|sudo-ldap",
    "Python": r"python3",
    "netplan": r"netplan\.io",
    "NetworkManager": r"network-manager",
    "Wi-Fi": r"wpasupplicant|iwd",
    "Tailscale": r"tailscale",
    "the GPU driver": r"nvidia-(driver|headless|open)(-\d+)?(-server)?(-open)?",
    "Docker": r"docker-ce|docker\.io|moby-engine",
    "NVIDIA's container toolkit": r"nvidia-container-toolkit",
}
_PREBUILT = r"linux-modules-nvidia-\d+(?:-server)?(?:-open)?-"
_DKMS = r"nvidia-(kernel-(open-)?dkms|dkms)(-.*)?"
_MODULES = f"{_PREBUILT}.*|{_DKMS}"
_METAPACKAGE = r"linux-([a-z0-9-]+-)?nvidia(-64k)?(-hwe)?(-[\d.]+)?(-edge)?"


@dataclass(frozen=True)
class System:
    """What is installed on a node, and how it boots."""

    installed: frozenset[str]
    running: str  # the kernel's release
    cmdline: str
    menu: grub.Menu
    with_modules: frozenset[str]  # the releases that have nvidia.ko on disk

    @property
    def next_kernels(self) -> list[str]:
        """Return the kernels that may boot next.

        If the owner has chosen a GRUB entry, it is taken to be the running kernel.
        """
        first = _newest(self.installed) or self.running
        if not self.menu.pinned:
            return [first]
        if self.menu.saved and first != self.running:
            return [self.running, first]
        return [self.running]

    def options_of(self, release: str) -> str:
        return self.menu.options.get(release, self.cmdline)


def parse_system(raw: Raw) -> System:
    installed = apt.parse_installed(raw.stdout(INSTALLED) or "")
    with_modules = frozenset(
        path.split("/")[3] for path in raw.links if path.startswith("/lib/modules/")
    )
    return System(
        installed, raw.text(RELEASE), raw.text(CMDLINE), grub.parse_menu(raw), with_modules
    )


def of_update(offer: Offer, system: System, known: KnownBad, alone: bool) -> list[Result]:
    """Return a warning for each harm that installing the offer would do."""
    removed = {change.name for change in offer.packages if not change.new}
    after = (system.installed | {change.name for change in offer.packages}) - removed
    return [
        *_removals(offer.node, removed, after),
        *_lost_modules(offer, system, after),
        *_bad_kernels(offer, system, after, known, alone),
    ]


def of_reboot(node: str, system: System, known: KnownBad, alone: bool) -> list[Result]:
    """Return a warning for each harm that the next boot would do.

    This reads what is on disk, because a module's build or a package's boot option may have failed.
    """
    kernels = system.next_kernels
    return [note for release in kernels for note in of_boot(node, release, system, known, alone)]


def of_boot(node: str, release: str, system: System, known: KnownBad, alone: bool) -> list[Result]:
    """Return a warning for each harm that booting this installed kernel would do."""
    warnings = []
    if _named(_MODULES, system.installed) and release not in system.with_modules:
        summary = (
            f"{node} would boot kernel {release}, which has no NVIDIA module, and so have no GPU."
        )
        fix = (
            f"Install the module there (see `apt list 'linux-modules-nvidia-*-{release}'`),"
            " and try again."
        )
        warnings.append(Result(NO_MODULES, "warn", (node,), summary, fix))
    entry = known.kernel(release, system.options_of(release))
    if entry and release != system.running and _does_harm(entry, alone):
        summary = f"{node} would boot kernel {release}, which is known to be bad. {entry.problem}"
        add_option = f"Add {entry.unless_option} to GRUB's options there and run `sudo update-grub`"
        fix = (
            f"{add_option if entry.unless_option else 'Remove that kernel there'},"
            " or allow the known-bad kernel."
        )
        warnings.append(Result(KNOWN_BAD, "warn", (node,), summary, f"{fix} Then try again."))
    return warnings


def refuse(notes: Iterable[Result], allow_bad_kernel: bool, opening: str = "") -> None:
    """Raise if any of the notes warns of a hazard that was not allowed."""
    barring = {REMOVAL, NO_MODULES} if allow_bad_kernel else HAZARDS
    faults = [
        replace(note, status="fail", summary=f"{opening} {note.summary}".lstrip())
        for note in notes
        if note.check in barring and note.is_problem
    ]
    if faults:
        raise Problems(faults)


def _does_harm(entry: Entry, alone: bool) -> bool:
    return entry.status != "info" and not (entry.rdma_only and alone)


def _named(pattern: str, packages: Iterable[str]) -> list[str]:
    return sorted(name for name in packages if re.fullmatch(pattern, name))


def _newest(packages: Iterable[str]) -> str:
    """Return the kernel that GRUB puts first."""
    releases = filter(None, map(apt.kernel_in, packages))
    return max(releases, key=version_order, default="")


def _hold(packages: Iterable[str]) -> str:
    return f"`sudo apt-mark hold {' '.join(packages)}`"


def _removals(node: str, removed: set[str], after: frozenset[str]) -> Iterator[Result]:
    lost = {
        what: _named(pattern, removed)
        for what, pattern in ESSENTIALS.items()
        if not _named(pattern, after)
    }
    packages = [name for names in lost.values() for name in names]
    if packages:
        summary = (
            f"Updating {node} would remove {listed(what for what, names in lost.items() if names)}."
        )
        fix = (
            f"Run {_hold(packages)} there, and update again:"
            " apt then leaves out whatever conflicts."
        )
        yield Result(REMOVAL, "warn", (node,), summary, fix)


def _has_modules(release: str, packages: frozenset[str]) -> bool:
    buildable = _named(_DKMS, packages) and f"linux-headers-{release}" in packages
    return bool(buildable or _named(_PREBUILT + re.escape(release), packages))


def _lost_modules(offer: Offer, system: System, after: frozenset[str]) -> Iterator[Result]:
    """Warn of each kernel that would lose NVIDIA's modules, if those come in packages."""
    if not _named(_MODULES, system.installed):
        return
    pinned = [system.running] if system.menu.pinned else []
    for release in dict.fromkeys([_newest(after), *pinned]):
        is_new = release in offer.kernels and release not in map(apt.kernel_in, system.installed)
        if (is_new or _has_modules(release, system.installed)) and not _has_modules(release, after):
            summary = (
                f"Updating {offer.node} would leave kernel {release} without NVIDIA's modules,"
                " and so no GPU."
            )
            kept = _named(_METAPACKAGE if is_new else _PREBUILT + ".*", system.installed)
            hold = f", or run {_hold(kept)} there to update the rest" if kept else ""
            fix = f"Wait until the modules are published{hold}."
            yield Result(NO_MODULES, "warn", (offer.node,), summary, fix)


def _bad_kernels(
    offer: Offer, system: System, after: frozenset[str], known: KnownBad, alone: bool
) -> Iterator[Result]:
    """Warn of each known-bad kernel on offer.

    A boot option can make a kernel safe, and so can a package that sets the option. While the list
    of known-bad versions is unreadable, no kernel counts as safe.
    """
    metapackages = _named(_METAPACKAGE, system.installed)
    hold = f"keep this one with {_hold(metapackages)} there, " if metapackages else ""
    for release in offer.kernels:
        entry = known.kernel(release, system.options_of(system.next_kernels[0]), after)
        if entry:
            status: Status = "warn" if _does_harm(entry, alone) else "info"
            summary = (
                f"{offer.node} is offered kernel {release}, which is known to be bad."
                f" {entry.problem}"
            )
            fix = f"Wait for a newer kernel, {hold}or allow the known-bad kernel."
            if entry.unless_option:
                fix += f" With {entry.unless_option} among its boot options it is safe."
            if entry.unless_package:
                fix += f" `sudo apt install {entry.unless_package}` sets that."
            yield Result(KNOWN_BAD, status, (offer.node,), summary, fix)
    if offer.kernels and known.problem:
        summary = (
            f"The kernel on offer for {offer.node} could not be judged. {known.problem.summary}"
        )
        yield Result(KNOWN_BAD, "unknown", (offer.node,), summary, known.problem.fix)
