"""`nvidia-smi`, as a table or as CSV."""

import re
from collections.abc import Iterator

from cluster.checks.host.resources import BUSY_PERCENT, LOW_MHZ
from cluster.explain.kind import NUMBER, Reading, Values, every, first, kind, number, said
from cluster.explain.paste import Section
from cluster.facts import gpu, known_bad
from cluster.results import Result
from cluster.text import listed

_FAILED = r"NVIDIA-SMI has failed|Failed to initialize NVML|^No devices were found"
_ROW = r"^\| \d+ (NVIDIA [\w -]{1,40}?) (?:On|Off) \|"
_PROCESS = r"^\| \d+ \S+ \S+ (\d+) (C|G|C\+G) (.{1,200}) (?:(\d+)MiB|N/A) \|$"
_CSV = (
    r"(?:^|, ?)NVIDIA [\w -]{1,40},|, ?NVIDIA [\w -]{1,40}$|^.*(?:driver_version|clocks\.(?:current\.)?sm \[MHz\]).*$"
)


@kind("nvidia-smi", "nvidia-smi", rf"NVIDIA-SMI \d|{_ROW}|{_PROCESS}|{_FAILED}", once=(r"NVIDIA-SMI \d",))
def table(section: Section) -> Reading:
    text = section.text
    if re.search(_FAILED, text, re.MULTILINE):
        fix = "After an update, reboot. If it stays, install the NVIDIA modules for the running kernel."
        return Reading({}, [said("fail", "gpu.present", "nvidia-smi cannot reach the GPU or its driver.", fix)])
    processes = [
        {"pid": int(pid), "type": use, "name": name, "mib": number(mib)}
        for pid, use, name, mib in every(_PROCESS, text)
    ]
    values = {
        "name": first(_ROW, text),
        "driver": first(r"Driver Version: ([\d.]+)", text),
        "cuda": first(r"CUDA Version: ([\d.]+)", text),
        "celsius": number(first(r" (\d+)C P\d", text)),
        "watts": number(first(r" (\d+)W /", text)),
        "utilization": number(first(r"\| (\d+)% \w+ \|", text)),
        "memory_total_mib": number(first(r"MiB / (\d+)MiB", text)),
        "processes": processes,
    }
    results = list(_judge(values, "Not Supported" in text))
    if large := [f"{p['name']} ({p['mib']} MiB)" for p in processes if (p["mib"] or 0) >= gpu.MODEL_MIB]:
        results.append(said("info", "gpu.processes", f"A new model must share the memory with {listed(large)}."))
    return Reading(values, results)


@kind("nvidia-smi", "nvidia-smi", rf"{_CSV}|--query-gpu")
def csv(section: Section) -> Reading | None:
    asked = tuple((first(r"--query-gpu[= ](\S+)", section.command) or "").strip("\"'").split(","))
    rows = "\n".join(line for line in section.text.split("\n") if 1 <= line.count(",") <= 30)
    gpus = [each for each in gpu.parse_csv(rows, asked if asked[1:] else ()) if _is_plausible(each)]
    if not gpus:
        return None
    each = [
        {key: None if value == "" else value for key, value in one._asdict().items()}
        | {"memory_total_mib": number(first(rf"\b({NUMBER}) MiB", rows))}
        for one in gpus
    ]
    return Reading(each[-1], [result for values in each for result in _judge(values, "N/A" in rows)])


def _is_plausible(found: gpu.Gpu) -> bool:
    """Prose has commas too."""
    has_driver = bool(re.fullmatch(r"[\d.]+", found.driver))
    return has_driver or found.sm_mhz is not None or bool(re.fullmatch(r"NVIDIA \w*\d\w*", found.name))


def _judge(values: Values, no_memory: bool) -> Iterator[Result]:
    driver = values["driver"]
    yield said(
        "pass",
        "gpu.present",
        f"{values['name'] or 'The GPU'} answers" + (f", with driver {driver}." if driver else "."),
    )
    if bad := known_bad.shipped().driver(driver or ""):
        yield said(
            "pass" if bad.status == "ok" else bad.status, "versions.driver", f"Driver {driver}: {bad.problem}", bad.fix
        )
    if (values["utilization"] or 0) >= BUSY_PERCENT and 0 < (values.get("sm_mhz") or 0) < LOW_MHZ:
        summary = (
            f"The GPU is busy at only {values['sm_mhz']:g} MHz, where about 2400 is usual: likely a stuck power state."
        )
        yield said("warn", "gpu.clock", summary, "Unplug the mains for a minute. If it stays, ask the vendor.")
    if no_memory:
        yield said("info", "gpu.memory", "A GB10 shows no memory figure, since it shares the host's. Use `free -h`.")
