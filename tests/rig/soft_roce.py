"""Runs the real perftest over Soft-RoCE in QEMU with Patchbay's own arguments, and parses what it
prints.

    python -m tests.rig.soft_roce FOLDER

It needs root, mmdebstrap, cpio and qemu-system-x86, but no KVM. FOLDER keeps the guest and its
console log. The guest has no network card: each of its two RDMA devices sends to itself.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import django

from cluster.nodes.facts.raw import Output

if TYPE_CHECKING:  # it can be imported only once Django is set up
    from tasks.validation.perftests import Tool

PACKAGES = "base-files,busybox,kmod,liblzma5,iproute2,perftest,ibverbs-providers,linux-image-amd64"
MODULES = ("dummy", "crc32_generic", "rdma_rxe")
HALVES = {"rocep1s0f0": "192.0.2.1", "roceP2p1s0f0": "198.51.100.1"}
GID = 1  # Soft-RoCE has no RoCE v1 entries, so the first IPv4 address follows the link-local one
ROLES, PARTS = ("server", "client"), ("command", "code", "out", "err")
BOOT = """#!/usr/bin/busybox sh
export PATH=/usr/sbin:/usr/bin:/applets
busybox mkdir -p /applets /proc /sys /dev /out && busybox --install -s /applets
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
ulimit -l unlimited; ip link set lo up; echo "$(uname -r), perftest $(ib_write_bw --version)" > /out/versions
"""
END = 'for file in /out/*; do echo "=== ${file##*/}"; cat $file; done; echo "=== end"; poweroff -f'


def build(root: Path) -> None:
    """Unpack Debian 13's packages, and drop the kernel modules that the test does not load."""
    subprocess.run(
        ["mmdebstrap", "--variant=extract", f"--include={PACKAGES}", "trixie", root], check=True
    )
    [modules] = (root / "usr/lib/modules").iterdir()
    subprocess.run(["chroot", root, "depmod", modules.name], check=True)
    listing = [
        "chroot",
        root,
        "modprobe",
        "--set-version",
        modules.name,
        "--show-depends",
        "--all",
        *MODULES,
    ]
    needed = subprocess.run(listing, check=True, capture_output=True, text=True).stdout
    for module in modules.rglob("*.ko*"):
        if module.name not in needed:
            module.unlink()
    shutil.rmtree(root / "usr/share")
    next((root / "boot").glob("vmlinuz-*")).rename(root.parent / "kernel")


def script(tests: "dict[str, Tool]", first_port: int) -> str:
    """Return the guest's init.

    Like a validation, it starts a test's servers, waits until they listen, then sends.
    """
    lines = [BOOT, f"modprobe --all {' '.join(MODULES)}"]
    for number, (device, address) in enumerate(HALVES.items()):
        lines += [
            f"ip link add half{number} mtu 9000 up type dummy",
            f"ip address add {address}/24 dev half{number}",
        ]
        lines += [f"rdma link add {device} type rxe netdev half{number}"]
    for index, (name, tool) in enumerate(tests.items()):
        ports = dict(enumerate(HALVES, first_port + index * len(HALVES)))
        for role, (port, device) in product(ROLES, ports.items()):
            command = shlex.join(
                tool.argv(device, GID, port, HALVES[device] if role == "client" else "")
            )
            file = f"/out/{name}.{device}.{role}"
            lines += [f"echo {command} > {file}.command"]
            lines += [f"(timeout 60 {command} > {file}.out 2> {file}.err; echo $? > {file}.code) &"]
            if role == "server":
                lines += [
                    f"timeout 20 sh -c 'until ss -Hltn | grep -q :{port}; do sleep 0.1; done'"
                ]
        lines += ["wait"]
    return "\n".join([*lines, END, ""])


def boot(folder: Path, init: str) -> dict[str, str]:
    """Run the guest to its end, and return the text of each file in its /out."""
    root = folder / "root"
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=root, check=True)
    machine = [
        "-m",
        "2G",
        "-smp",
        "2",
        "-nic",
        "none",
        "-display",
        "none",
        "-no-reboot",
        "-serial",
        "file:console",
    ]
    kernel = ["-kernel", "kernel", "-initrd", "initrd", "-append", "console=ttyS0 quiet panic=-1"]
    subprocess.run(["qemu-system-x86_64", *machine, *kernel], cwd=folder, check=True, timeout=360)
    _, *parts = re.split(
        r"^=== (.*)\n", (folder / "console").read_text(errors="replace"), flags=re.MULTILINE
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))


def main(folder: Path) -> int:
    os.environ |= {"DJANGO_SETTINGS_MODULE": "web.settings", "PATCHBAY_HOME": str(folder / "home")}
    django.setup()
    from tasks.validation import bandwidth, perftests
    from tasks.validation.kinds.validate import Validate

    lengths = (1, bandwidth.RETEST_SECONDS, Validate().seconds)
    tools = [*map(perftests.bandwidth_for, lengths), perftests.LATENCY]
    tests = {f"test{number}": tool for number, tool in enumerate(tools * perftests.TRIES)}
    if not (folder / "kernel").exists():
        build(folder / "root")
    printed, measured, broken = boot(folder, script(tests, perftests.FIRST_PORT)), set(), False
    print(printed["versions"].strip())
    for (name, tool), device, role in product(tests.items(), HALVES, ROLES):
        command, code, out, err = (printed[f"{name}.{device}.{role}.{part}"] for part in PARTS)
        said = f"exit status {int(code)}"
        broken |= int(code) != 0
        if role == "client":  # a validation reads only the client's figure
            try:
                figure = perftests.figure_of("the guest", tool, Output(int(code), out, err))
            except perftests.Unmeasured as trouble:
                said, broken = (
                    str(trouble),
                    broken or not str(trouble).endswith(perftests.UNCALIBRATED),
                )
            else:
                said, broken = str(figure), broken or figure <= 0
                measured.add(tool)
        print(f"{command.strip()}: {said}")
    passed = measured == set(tools) and not broken
    print("Every kind of test gave a figure." if passed else "FAILED")
    return int(not passed)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    sys.exit(main(Path(sys.argv[1]).resolve()))
