"""Identifies a unit's make and software from DMI, the release files and the GPU's name."""

import re
from dataclasses import dataclass

from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.ssh import host_keys
from cluster.nodes.facts.system import gpu

BOOT_FILES = ("/proc/sys/kernel/random/boot_id", "/proc/1/stat")
_DMI_NAMES = ("sys_vendor", "product_name", "product_family", "board_name", "bios_version")
REQUEST = Request(
    files=(
        "/etc/os-release",
        "/etc/dgx-release",
        "/etc/machine-id",
        *BOOT_FILES,
        "/proc/sys/kernel/hostname",
        "/proc/sys/kernel/osrelease",
        *(f"/sys/class/dmi/id/{name}" for name in _DMI_NAMES),
        "/sys/class/infiniband/*/fw_ver",
    )
)
REQUEST |= host_keys.REQUEST  # the GPU's name and driver come from `gpu.REQUEST`
ROOT_REQUEST = Request(files=("/sys/class/dmi/id/product_serial",))

# A pattern over vendor, product and board, and the name that the unit is sold under.
BRANDS = (
    (r"nvidia.*dgx.spark", "NVIDIA DGX Spark"),
    (r"edgexpert|ms-c931", "MSI EdgeXpert"),
    (r"\bgx10\b", "ASUS Ascent GX10"),
    (r"dell.*gb10", "Dell Pro Max with GB10"),
    (r"zgx nano", "HP ZGX Nano"),
    (r"lenovo.*(\b30kl|pgx)", "Lenovo ThinkStation PGX"),
    (r"\bgn100\b", "Acer Veriton GN100"),
    (r"ai top atom", "Gigabyte AI TOP ATOM"),
)


@dataclass(frozen=True)
class Identity:
    hostname: str
    brand: str
    os: str
    kernel: str
    gpu: str
    driver: str
    is_gb10: bool
    # The same at every address. It includes the serial, since cloned disks share a machine id.
    machine: str
    boot: str
    bios: str = ""
    nic_firmware: str = ""  # empty while the NIC is powered down


def parse_assignments(text: str) -> dict[str, str]:
    """Parse a release file's KEY=VALUE lines. A repeated key keeps its last value."""
    pairs = re.findall(r"^\s*([A-Z_0-9]+)=(.*)$", text, re.MULTILINE)
    return {key: value.strip().strip("\"'") for key, value in pairs}


def brand_of(dmi: str) -> str | None:
    matching = (name for pattern, name in BRANDS if re.search(pattern, dmi, re.I | re.DOTALL))
    return next(matching, None)


def dgx_version(release: dict[str, str]) -> str:
    return release.get("DGX_OTA_VERSION") or release.get("DGX_SWBUILD_VERSION", "")


def parse_boot(raw: Raw) -> str:
    """Return an id that differs after every reboot.

    A soft reboot keeps the kernel's boot id, so init's start time is part of it.
    """
    kernel, init = (raw.text(path) for path in BOOT_FILES)
    return "/".join([kernel, *init.rpartition(")")[2].split()[19:20]])


def parse_identity(raw: Raw) -> Identity:
    vendor, product, family, board, bios = (
        raw.text(f"/sys/class/dmi/id/{name}") for name in _DMI_NAMES
    )
    brand = brand_of(f"{vendor} {product} {board}")
    dgx = parse_assignments(raw.text("/etc/dgx-release"))
    distribution = parse_assignments(raw.text("/etc/os-release")).get("PRETTY_NAME", "")
    card = gpu.state(raw)
    firmware = {raw.text(path) for path in raw.files if path.endswith("/fw_ver")} - {""}
    # The GPU's name is decisive. Without a driver, the names in the firmware and the OS must do.
    is_gb10 = (
        "GB10" in card.name if card else bool(brand) or "DGX Spark" in (family, dgx.get("DGX_NAME"))
    )
    return Identity(
        hostname=raw.text("/proc/sys/kernel/hostname"),
        brand=brand or f"{vendor} {product}".strip(),
        os=f"DGX OS {dgx_version(dgx)}" if dgx_version(dgx) else distribution,
        kernel=raw.text("/proc/sys/kernel/osrelease"),
        gpu=card.name if card else "",
        driver=card.driver if card else "",
        is_gb10=is_gb10,
        machine=f"{raw.text('/etc/machine-id')}/{raw.text('/sys/class/dmi/id/product_serial')}",
        boot=parse_boot(raw),
        bios=bios,
        nic_firmware=", ".join(sorted(firmware)),
    )
