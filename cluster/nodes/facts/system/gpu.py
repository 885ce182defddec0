"""Parses the GPU's state and processes from `nvidia-smi`."""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw, Request

FIELDS = ("name", "driver_version", "clocks.sm", "utilization.gpu", "power.draw", "temperature.gpu")
REQUEST = Request(
    commands={
        "gpu": ["nvidia-smi", f"--query-gpu={','.join(FIELDS)}", "--format=csv,noheader,nounits"]
    }
)
_QUERY_PROCESSES = "--query-compute-apps=pid,used_memory,process_name"
PROCESS_REQUEST = Request(
    commands={"gpu processes": ["nvidia-smi", _QUERY_PROCESSES, "--format=csv,noheader,nounits"]}
)
MODEL_MIB = 1024  # a desktop's own compute processes hold a few hundred

# Without a header, a column is recognised by the form of its cells.
_CELL_PATTERNS = {
    "name": r"NVIDIA .+",
    "driver_version": r"\d{3}\.\d{2,3}(\.\d{2})?",
    "clocks.sm": r"\d+ MHz",
    "utilization.gpu": r"\d+ %",
    "power.draw": r"[\d.]+ W",
    "compute_cap": r"\d\d?\.\d",
}
_ALIASES = {"gpu_name": "name", "clocks.current.sm": "clocks.sm"}


class Gpu(NamedTuple):
    """One GPU's state. A value is None if it was not asked for, or is `[N/A]`."""

    name: str
    driver: str
    sm_mhz: float | None
    utilization: float | None
    watts: float | None
    celsius: float | None
    compute_capability: str


def parse_csv(text: str, fields: tuple[str, ...] = ()) -> list[Gpu]:
    """Parse the output of `--query-gpu`. `fields` names its columns, if they are known."""
    gpus = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        headings = (cell.partition(" [")[0] for cell in cells)
        names = tuple(_ALIASES.get(heading, heading) for heading in headings)
        if set(names) & {*_CELL_PATTERNS, *FIELDS}:
            fields = names
            continue
        row = dict(zip(fields, cells, strict=False)) if fields else _guess_columns(cells)
        if len(cells) > 1 and len(row) > 1:
            name, driver, capability = (row.get(key, "") for key in (*FIELDS[:2], "compute_cap"))
            mhz, utilization, watts, celsius = (_number(row.get(key, "")) for key in FIELDS[2:])
            gpus.append(Gpu(name, driver, mhz, utilization, watts, celsius, capability))
    return gpus


def _guess_columns(cells: list[str]) -> dict[str, str]:
    return {
        field: cell
        for field, pattern in _CELL_PATTERNS.items()
        for cell in reversed(cells)
        if re.fullmatch(pattern, cell)
    }


def _number(cell: str) -> float | None:
    digits = re.match(r"\d{1,9}(\.\d{1,9})?", cell)
    return float(digits[0]) if digits else None


def state(raw: Raw) -> Gpu | None:
    """Return the GPU's state, or None if it did not answer."""
    return next(iter(parse_csv(raw.stdout("gpu") or "", FIELDS)), None)


class Process(NamedTuple):
    pid: int
    mib: int | None
    name: str


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 20


def parse_processes(raw: Raw) -> list[Process]:
    rows = (
        [cell.strip() for cell in line.split(",", 2)]
        for line in (raw.stdout("gpu processes") or "").splitlines()
    )
    return [
        Process(int(row[0]), int(row[1]) if _is_count(row[1]) else None, row[2])
        for row in rows
        if len(row) == 3 and _is_count(row[0])
    ]


def likely_models(raw: Raw) -> list[Process]:
    return [
        process
        for process in parse_processes(raw)
        if process.mib is None or process.mib >= MODEL_MIB
    ]
