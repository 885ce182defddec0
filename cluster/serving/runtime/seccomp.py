"""A seccomp profile that allows io_uring, through which fast loaders read the weights.

Docker's own profile has refused it since version 25, and cannot be extended. This one refuses the
other calls that Docker's keeps from a container, after the list at
docs.docker.com/engine/security/seccomp. Those that the kernel itself ties to a capability, such as
`reboot`, need no rule.
"""

import json
from typing import Any

from cluster.recipes.fields import Executor

FILE = "seccomp.json"
EPERM, ENOSYS = 1, 38
AF_ALG, AF_VSOCK = 38, 40
CLONE_NEWUSER = 0x10000000  # the only namespace that needs no capability
REFUSED = (
    "add_key",
    "keyctl",
    "request_key",
    "userfaultfd",
    "kexec_load",
    "kexec_file_load",
    "uselib",
    "sysfs",
)
# The calls that are refused unless the container has one of these capabilities.
REFUSED_WITHOUT = {
    ("CAP_SYS_ADMIN",): (
        "unshare",
        "setns",
        "mount",
        "fsopen",
        "open_tree",
        "fanotify_init",
        "quotactl",
    ),
    ("CAP_SYS_ADMIN", "CAP_BPF"): ("bpf",),
    ("CAP_SYS_ADMIN", "CAP_PERFMON"): ("perf_event_open",),
    ("CAP_SYS_ADMIN", "CAP_SYSLOG"): ("syslog",),
    ("CAP_DAC_READ_SEARCH",): ("open_by_handle_at",),
}


def applies(executor: Executor) -> bool:
    """Return whether to use the profile: not if privileged, or if the recipe has its own."""
    has_own = any(option.startswith("seccomp") for option in executor.security_opt)
    return not (executor.privileged or has_own)


def profile() -> str:
    admin = {"excludes": {"caps": ["CAP_SYS_ADMIN"]}}
    new_user = {
        "index": 0,
        "op": "SCMP_CMP_MASKED_EQ",
        "value": CLONE_NEWUSER,
        "valueTwo": CLONE_NEWUSER,
    }
    rules = [
        _refuse(*REFUSED),
        *(
            _refuse(*calls) | {"excludes": {"caps": caps}}
            for caps, calls in REFUSED_WITHOUT.items()
        ),
        _refuse("clone") | admin | {"args": [new_user]},
        # The flags of clone3 cannot be read, so libc is made to use clone.
        _refuse("clone3", errno=ENOSYS) | admin,
        *(
            _refuse("socket") | {"args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": n}]}
            for n in (AF_ALG, AF_VSOCK)
        ),
    ]
    return json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules})


def _refuse(*calls: str, errno: int = EPERM) -> dict[str, Any]:
    return {"names": calls, "action": "SCMP_ACT_ERRNO", "errnoRet": errno}
