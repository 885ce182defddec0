"""Explains what a unit reports of its model, its versions and its memory."""

from cluster.nodes.facts import identity
from cluster.nodes.facts.system import known_bad
from cluster.nodes.facts.system.meminfo import GIB, parse_meminfo
from cluster.text import listed
from cluster.validation.checks.host.resources import CRITICAL_MEMORY_GIB
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, every

_DMI = (
    r"(?:^|/)(sys_vendor|product_(?:name|family|version)|board_name|bios_(?:version|date)) ?[:=] ?"
    r"(.*)"
)
_KERNEL = (
    r"(?:^|^Linux \S+ |vmlinuz-|^version: )"
    r"(\d\.\d{1,2}\.\d{1,3}(?:-\d+-[a-z][\w-]*|\+deb[\w+-]+))(?: |$)"
)
_PACKAGE = r"^(?:ii )?(perftest|rdma-core|iproute2)(?::\w+)? (\d\S*)"
_SIZE = rf"({NUMBER})([BKMGT]?)i?"
_PER_GIB = {"B": 2**30, "K": 2**20, "M": 2**10, "G": 1, "T": 2**-10}


@kind("dgx-release", "/etc/dgx-release", r"^DGX_[A-Z_]+=", once=(r"^DGX_NAME=",))
def dgx_release(section: Section, reading: Reading) -> None:
    release = identity.parse_assignments(section.text)
    version = identity.dgx_version(release)
    built = release.get("DGX_SWBUILD_VERSION")
    platform = release.get("DGX_PLATFORM")
    reading.values = {"version": version or None, "installed_version": built, "platform": platform}
    summary = f"This is DGX OS {version}." if version else "The version of DGX OS is not shown."
    if built and built != version:
        summary += f" It was installed as {built} and has been updated since."
    reading.add("info", "versions.os", summary)
    if "KVM" in (platform or ""):
        summary = f"“{platform}” is normal on a real unit: it is not a virtual machine."
        reading.add("info", "versions.platform", summary)


@kind("dmi", "DMI strings", _DMI, once=(r"(?:^|/)(sys_vendor|product_name)\b",))
def dmi(section: Section, reading: Reading) -> None:
    fields = dict(section.every(_DMI))
    parts = (fields.get(name, "") for name in ("sys_vendor", "product_name", "board_name"))
    unit = " ".join(parts).strip() or "This unit"
    brand = identity.brand_of(unit)
    reading.values = {"brand": brand, **fields}
    if brand:
        summary = f"This unit is a GB10: {brand}. Brands mix freely in a cluster."
        reading.add("pass", "node.brand", summary)
    elif fields.get("product_family") == "DGX Spark":
        reading.add("pass", "node.brand", f"{unit} is of the DGX Spark family.")
    else:
        reading.add("info", "node.brand", f"{unit} is not known as a GB10. nvidia-smi would tell.")


@kind("versions", "kernel and package versions", f"{_KERNEL}|{_PACKAGE}")
def versions(section: Section, reading: Reading) -> None:
    kernel = section.first(_KERNEL)
    packages = dict(section.every(_PACKAGE))
    reading.values = {"kernel": kernel, **packages} if kernel else packages
    bad = known_bad.shipped().kernel(kernel or "", section.text)
    if bad and bad.status != "ok":
        # Only the kernel's command line shows whether the boot option is in place.
        unsure = bad.unless_option and "BOOT_IMAGE" not in section.text
        unless = f", unless booted with {bad.unless_option}" if unsure else ""
        status = "warn" if unsure and bad.status == "fail" else bad.status
        reading.add(status, "versions.kernel", f"Kernel {kernel}{unless}: {bad.problem}", bad.fix)
    elif not section.has("^version: "):  # that line is from `ethtool -i`, which has its own reader
        each = listed(f"{name} {version}" for name, version in reading.values.items())
        summary = f"No fault is known in {each}. Keep versions the same on every node."
        reading.add("info", "versions", summary)


def _headroom(reading: Reading, total: float | None, available: float | None) -> None:
    reading.values = {"total_gib": total, "available_gib": available}
    if available is None:
        return
    summary = (
        f"{available:g}{f' of {total:g}' if total else ''} GiB of memory is available,"
        " for host and GPU together."
    )
    if available < CRITICAL_MEMORY_GIB:
        fix = "Lower the model's memory share."
        reading.add("warn", "memory", f"Only {summary} Running out can freeze the unit.", fix)
    else:
        reading.add("pass", "memory", summary)


@kind(
    "meminfo",
    "/proc/meminfo",
    r"\b(?:Mem(?:Total|Available)|Cma(?:Total|Free)): \d+ kB",
    once=(r"\b(MemTotal|CmaTotal):",),
)
def meminfo(section: Section, reading: Reading) -> None:
    memory = parse_meminfo(section.text)
    total, available = (
        None if kb is None else round(kb / GIB, 1) for kb in (memory.total_kb, memory.available_kb)
    )
    _headroom(reading, total, available)
    reading.values |= {
        "cma_total_kb": memory.cma_total_kb,
        "cma_free_kb": memory.cma_free_kb,
        "cma_fault": memory.cma_fault,
    }
    if memory.cma_fault:
        summary = (
            f"CmaFree ({memory.cma_free_kb} kB) is larger than CmaTotal ({memory.cma_total_kb}"
            " kB). That is the fault of kernel 7.0.0-1019:"
            " RDMA cannot register memory under pressure, so models fail at start."
        )
        reading.add("fail", "memory.cma", summary, "Boot with kho=off, or boot a 6.17 kernel.")
    elif memory.cma_total_kb == 0:
        reading.add("info", "memory.cma", "A CmaTotal of 0 is normal, as long as CmaFree is 0 too.")
    elif available is None:
        reading.add("info", "memory", "These lines of /proc/meminfo show no fault.")


@kind("free", "free", r"^Mem: \d", once=(r"^Mem: ",))
def free(section: Section, reading: Reading) -> None:
    memory, swap = (
        every(_SIZE, (section.first(rf"^{row}: (.*)") or "").replace(",", "."))
        for row in ("Mem", "Swap")
    )
    if len(memory) < 6:
        return
    # Without -h no unit is printed: it is the one that makes the total a plausible number of GiB.
    bare = next(
        unit for unit, size in _PER_GIB.items() if float(memory[0][0]) / size >= 2 or unit == "G"
    )
    total, available, *swapped = (
        round(float(n) / _PER_GIB[unit or bare], 1)
        for n, unit in (memory[0], memory[-1], *swap[:1])
    )
    _headroom(reading, total, available)
    reading.values["swap_gib"] = next(iter(swapped), None)
