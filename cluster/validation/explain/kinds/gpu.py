"""Explains `nvidia-smi`, as a table, as CSV or with `-q`."""

import re

from cluster.nodes.facts.system import gpu, known_bad
from cluster.text import listed
from cluster.validation.checks.host.resources import BUSY_PERCENT, COOL_IT, HOT_CELSIUS, LOW_MHZ
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER, first, number

_FAILED = (
    r"NVIDIA-SMI has failed|^Failed to initialize NVML|^No devices were found"
    r"|Unable to determine the device handle"
    r"|GPU requires reset|^\|.{0,40}ERR! ERR!|^GPU Recovery Action ?: (?:Reset|Reboot)"
)
_ROW = r"^\| \d+ (NVIDIA [\w -]{1,40}?) (?:On|Off) \|"
_PROCESS = r"^\| \d+ \S+ \S+ (\d+) (C|G|C\+G) (.{1,200}) (?:(\d+)MiB|N/A) \|$"
_CSV = (
    r"(?:^|, ?)NVIDIA [\w -]{1,40},|, ?NVIDIA [\w -]{1,40}$"
    r"|driver_version|clocks\.(?:current\.)?sm \[MHz\]|temperature\.gpu"
)


@kind(
    "nvidia-smi",
    "nvidia-smi",
    rf"NVIDIA-SMI \d|{_ROW}|{_PROCESS}|{_FAILED}",
    once=(r"NVIDIA-SMI \d",),
)
def table(section: Section, reading: Reading) -> None:
    if section.has(_FAILED):
        fix = (
            "After an update, reboot."
            " If it stays, install the NVIDIA modules for the running kernel."
        )
        reading.add("fail", "gpu.present", "nvidia-smi cannot reach the GPU or its driver.", fix)
        return
    processes = [
        {"pid": int(pid), "type": use, "name": name, "mib": number(mib)}
        for pid, use, name, mib in section.every(_PROCESS)
    ]
    reading.values = {
        "name": section.first(_ROW),
        "driver": section.first(r"Driver Version: ([\d.]+)"),
        "cuda": section.first(r"CUDA Version: ([\d.]+)"),
        "celsius": max(map(int, section.every(r" (\d{1,3})C P\d")), default=None),
        "watts": section.number(r" (\d+)W /"),
        "utilization": section.number(r"\| (\d+)% \w+ \|"),
        "memory_total_mib": section.number(r"MiB / (\d+)MiB"),
        "processes": processes,
    }
    _judge(reading, no_memory="Not Supported" in section.text)
    large = [f"{p['name']} ({p['mib']} MiB)" for p in processes if (p["mib"] or 0) >= gpu.MODEL_MIB]
    if large:
        summary = f"A new model must share the memory with {listed(large)}."
        reading.add("info", "gpu.processes", summary)


@kind(
    "nvidia-smi", "nvidia-smi", r"^GPU Current Temp ?:|^[HS]W Thermal Slowdown ?: (?:Not )?Active"
)
def details(section: Section, reading: Reading) -> None:
    reading.values = {
        "name": section.first(r"^Product Name ?: (.+)"),
        "driver": section.first(r"^Driver Version ?: ([\d.]+)"),
        "celsius": section.number(r"^GPU Current Temp ?: (\d+) C"),
        "watts": section.number(rf"Power Draw ?: ({NUMBER}) W"),
        "utilization": section.number(r"^GPU ?: (\d+) %"),
    }
    _judge(reading, no_memory=False)
    if section.has(r"Thermal Slowdown ?: Active"):
        summary = "The driver is slowing the GPU down because it is hot."
        reading.add("warn", "gpu.slowdown", summary, COOL_IT)


@kind("nvidia-smi", "nvidia-smi", rf"{_CSV}|--query-gpu")
def csv(section: Section, reading: Reading) -> None:
    asked = tuple((first(r"--query-gpu[= ](\S+)", section.command) or "").strip("\"'").split(","))
    rows = "\n".join(line for line in section.text.split("\n") if 1 <= line.count(",") <= 30)
    for card in filter(_is_plausible, gpu.parse_csv(rows, asked if asked[1:] else ())):
        fields = card._asdict().items()
        reading.values = {key: None if value == "" else value for key, value in fields}
        reading.values["memory_total_mib"] = number(first(rf"\b({NUMBER}) MiB", rows))
        _judge(reading, no_memory="N/A" in rows)


def _is_plausible(card: gpu.Gpu) -> bool:
    """Say whether a line with commas is really a GPU's row, and not prose."""
    has_driver = bool(re.fullmatch(r"[\d.]+", card.driver))
    has_figure = card.sm_mhz is not None or card.celsius is not None
    return has_driver or has_figure or bool(re.fullmatch(r"NVIDIA \w*\d\w*", card.name))


def _judge(reading: Reading, no_memory: bool) -> None:
    values = reading.values
    driver = values["driver"]
    with_driver = f", with driver {driver}" if driver else ""
    reading.add("pass", "gpu.present", f"{values['name'] or 'The GPU'} answers{with_driver}.")
    bad = known_bad.shipped().driver(driver or "")
    if bad and bad.status != "ok":
        reading.add(bad.status, "versions.driver", f"Driver {driver}: {bad.problem}", bad.fix)
    if (values["utilization"] or 0) >= BUSY_PERCENT and 0 < (values.get("sm_mhz") or 0) < LOW_MHZ:
        summary = (
            f"The GPU is busy at only {values['sm_mhz']:g} MHz, where about 2400 is usual:"
            " likely a stuck power state."
        )
        fix = "Unplug the mains for a minute. If it stays, ask the vendor."
        reading.add("warn", "gpu.clock", summary, fix)
    if (values["celsius"] or 0) >= HOT_CELSIUS:
        summary = (
            f"The GPU is at {values['celsius']:g} °C."
            " At that heat a GB10 slows down, and has been seen to switch off."
        )
        reading.add("warn", "gpu.temperature", summary, COOL_IT)
    if no_memory:
        summary = "A GB10 shows no memory figure, since it shares the host's. Use `free -h`."
        reading.add("info", "gpu.memory", summary)
