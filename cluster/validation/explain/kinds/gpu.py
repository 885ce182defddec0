"""Explains `nvidia-smi`, as a table, as CSV or with `-q`."""

import re
from collections.abc import Iterator

from cluster.nodes.facts.system import gpu, known_bad
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.host.resources import BUSY_PERCENT, COOL_IT, HOT_CELSIUS, LOW_MHZ
from cluster.validation.explain.kind import (
    NUMBER,
    Reading,
    Values,
    every,
    finding,
    first,
    kind,
    number,
)
from cluster.validation.explain.paste import Section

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
def table(section: Section) -> Reading:
    text = section.text
    if re.search(_FAILED, text, re.MULTILINE):
        fix = (
            "After an update, reboot."
            " If it stays, install the NVIDIA modules for the running kernel."
        )
        return Reading(
            {},
            [finding("fail", "gpu.present", "nvidia-smi cannot reach the GPU or its driver.", fix)],
        )
    processes = [
        {"pid": int(pid), "type": use, "name": name, "mib": number(mib)}
        for pid, use, name, mib in every(_PROCESS, text)
    ]
    values = {
        "name": first(_ROW, text),
        "driver": first(r"Driver Version: ([\d.]+)", text),
        "cuda": first(r"CUDA Version: ([\d.]+)", text),
        "celsius": max(map(int, every(r" (\d{1,3})C P\d", text)), default=None),
        "watts": number(first(r" (\d+)W /", text)),
        "utilization": number(first(r"\| (\d+)% \w+ \|", text)),
        "memory_total_mib": number(first(r"MiB / (\d+)MiB", text)),
        "processes": processes,
    }
    results = list(_judge(values, "Not Supported" in text))
    large = [f"{p['name']} ({p['mib']} MiB)" for p in processes if (p["mib"] or 0) >= gpu.MODEL_MIB]
    if large:
        results.append(
            finding(
                "info", "gpu.processes", f"A new model must share the memory with {listed(large)}."
            )
        )
    return Reading(values, results)


@kind(
    "nvidia-smi", "nvidia-smi", r"^GPU Current Temp ?:|^[HS]W Thermal Slowdown ?: (?:Not )?Active"
)
def details(section: Section) -> Reading:
    text = section.text
    values = {
        "name": first(r"^Product Name ?: (.+)", text),
        "driver": first(r"^Driver Version ?: ([\d.]+)", text),
        "celsius": number(first(r"^GPU Current Temp ?: (\d+) C", text)),
        "watts": number(first(rf"Power Draw ?: ({NUMBER}) W", text)),
        "utilization": number(first(r"^GPU ?: (\d+) %", text)),
    }
    results = list(_judge(values, no_memory=False))
    if first(r"(Thermal Slowdown) ?: Active", text):
        results.append(
            finding(
                "warn",
                "gpu.slowdown",
                "The driver is slowing the GPU down because it is hot.",
                COOL_IT,
            )
        )
    return Reading(values, results)


@kind("nvidia-smi", "nvidia-smi", rf"{_CSV}|--query-gpu")
def csv(section: Section) -> Reading | None:
    asked = tuple((first(r"--query-gpu[= ](\S+)", section.command) or "").strip("\"'").split(","))
    rows = "\n".join(line for line in section.text.split("\n") if 1 <= line.count(",") <= 30)
    gpus = [each for each in gpu.parse_csv(rows, asked if asked[1:] else ()) if _is_plausible(each)]
    if not gpus:
        return None
    each = [
        {key: None if value == "" else value for key, value in card._asdict().items()}
        | {"memory_total_mib": number(first(rf"\b({NUMBER}) MiB", rows))}
        for card in gpus
    ]
    return Reading(
        each[-1], [result for values in each for result in _judge(values, "N/A" in rows)]
    )


def _is_plausible(card: gpu.Gpu) -> bool:
    """Say whether a line with commas is really a GPU's row, and not prose."""
    has_driver = bool(re.fullmatch(r"[\d.]+", card.driver))
    has_figure = card.sm_mhz is not None or card.celsius is not None
    return has_driver or has_figure or bool(re.fullmatch(r"NVIDIA \w*\d\w*", card.name))


def _judge(values: Values, no_memory: bool) -> Iterator[Result]:
    driver = values["driver"]
    yield finding(
        "pass",
        "gpu.present",
        f"{values['name'] or 'The GPU'} answers" + (f", with driver {driver}." if driver else "."),
    )
    bad = known_bad.shipped().driver(driver or "")
    if bad:
        yield finding(
            "pass" if bad.status == "ok" else bad.status,
            "versions.driver",
            f"Driver {driver}: {bad.problem}",
            bad.fix,
        )
    if (values["utilization"] or 0) >= BUSY_PERCENT and 0 < (values.get("sm_mhz") or 0) < LOW_MHZ:
        summary = (
            f"The GPU is busy at only {values['sm_mhz']:g} MHz, where about 2400 is usual:"
            " likely a stuck power state."
        )
        yield finding(
            "warn",
            "gpu.clock",
            summary,
            "Unplug the mains for a minute. If it stays, ask the vendor.",
        )
    if (values["celsius"] or 0) >= HOT_CELSIUS:
        summary = (
            f"The GPU is at {values['celsius']:g} °C."
            " At that heat a GB10 slows down, and has been seen to switch off."
        )
        yield finding("warn", "gpu.temperature", summary, COOL_IT)
    if no_memory:
        yield finding(
            "info",
            "gpu.memory",
            "A GB10 shows no memory figure, since it shares the host's. Use `free -h`.",
        )
