"""Builds NVIDIA's commands for updating a DGX Spark, with options that turn off their prompts."""

from dataclasses import dataclass

from cluster.nodes.facts.packages.fwupd import NOTHING_TO_DO

# Without --error-on, an unreachable source exits 0.
REFRESH_PACKAGES = ["apt-get", "--quiet", "--error-on=any", "update"]
LIST_PACKAGES = ["apt-get", "--simulate", "dist-upgrade"]
_NO_QUESTIONS = ["--no-unreported-check", "--no-metadata-check", "--no-remote-check"]
REFRESH_FIRMWARE = ["fwupdmgr", "refresh", *_NO_QUESTIONS]
LIST_FIRMWARE = ["fwupdmgr", "get-updates", "--json", *_NO_QUESTIONS]

_KEEP_EDITED_FILES = ["--force-confdef", "--force-confold"]
STEPS = {
    "repair": ["dpkg", *_KEEP_EDITED_FILES, "--configure", "--pending"],
    "packages": [
        "apt-get",
        "--quiet",
        "--yes",
        "--option=DPkg::Lock::Timeout=900",
        "--option=Dpkg::Use-Pty=0",
        *(f"--option=Dpkg::Options::={option}" for option in _KEEP_EDITED_FILES),
        "dist-upgrade",
    ],
    # With --assume-yes alone fwupdmgr reboots the node itself.
    "firmware": ["fwupdmgr", "upgrade", "--assume-yes", "--no-reboot-check", *_NO_QUESTIONS],
}

# One name for every step, so that systemd itself refuses a second while one runs.
UNIT = "patchbay-update"
SHOW_UNIT = [
    "systemctl",
    "show",
    UNIT,
    "--property=LoadState,SubState,Result,MainPID,ExecMainStatus,Description",
]
_DESCRIPTION = "Patchbay update: "


def log_of(step: str) -> str:
    return f"/var/log/patchbay-update-{step}.log"


def detached(step: str) -> list[str]:
    """Return the command that runs a step as a systemd unit.

    The unit outlives SSH and the panel, and keeps its exit status until the node reboots.
    """
    properties = [
        f"StandardOutput=truncate:{log_of(step)}",
        "KillMode=process",
        "OOMPolicy=continue",
    ]
    if step == "firmware":
        properties.append(f"SuccessExitStatus={NOTHING_TO_DO}")
    # needrestart would restart this very unit once a library under it changes.
    environment = [
        "DEBIAN_FRONTEND=noninteractive",
        "NEEDRESTART_SUSPEND=1",
        "LC_ALL=C.UTF-8",
        "HOME=/root",
    ]
    return [
        *("systemd-run", "--quiet", f"--unit={UNIT}", f"--description={_DESCRIPTION}{step}"),
        *("--service-type=exec", "--remain-after-exit"),
        *(f"--property={setting}" for setting in properties),
        *(f"--setenv={variable}" for variable in environment),
        *STEPS[step],
    ]


@dataclass(frozen=True)
class UnitState:
    step: str  # empty if no update has run since the node booted
    runs: bool = False
    failed: bool = False
    pid: str = ""
    ending: str = ""


def parse_unit(text: str) -> UnitState:
    fields = dict(line.partition("=")[::2] for line in text.splitlines())
    step = fields.get("Description", "").removeprefix(_DESCRIPTION)
    if fields.get("LoadState") != "loaded" or step not in STEPS:
        return UnitState("")
    state = fields.get("SubState")
    status = fields.get("ExecMainStatus", "")
    return UnitState(
        step,
        runs=state not in ("exited", "failed", "dead"),
        failed=state == "failed",
        pid=fields.get("MainPID", ""),
        ending=(
            f"exit status {status}" if fields.get("Result") == "exit-code" else f"signal {status}"
        ),
    )
