"""`nvidia-smi`."""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw, Request

FIELDS = ("name", "driver_version", "clocks.sm", "utilization.gpu", "power.draw", "temperature.gpu")
REQUEST = Request(
    commands={
        "gpu": ["nvidia-smi", f"--query-gpu={','.join(FIELDS)}", "--format=csv,noheader,nounits"]
    }
)
PROCESS_REQUEST = Request(
    commands={
        "gpu processes": [
            *(
                "nvidia-smi",
                "--query-compute-apps=pid,used_memory,process_name",
                "--format=csv,noheader,nounits",
            )
        ]
    }
)
MODEL_MIB = 1024  # a desktop's own compute processes hold a few hundred

# Without a header, a column is known by the look of its cells.
_LOOKS = {
    "name": r"NVIDIA .+",
    "driver_version": r"\d{3}\.\d{2,3}(\.\d{2})?",
    "clocks.sm": r"\d+ MHz",
    "utilization.gpu": r"\d+ %",
    "power.draw": r"[\d.]+ W",
    "compute_cap": r"\d\d?\.\d",
}
_ALIASES = {"gpu_name": "name", "clocks.current.sm": "clocks.sm"}


class Gpu(NamedTuple):
    """None for what was not asked, or is `[N/A]`."""

    name: str
    driver: str
    sm_mhz: float | None
    utilization: float | None
    watts: float | None
    celsius: float | None
    compute_capability: str


def parse_csv(text: str, fields: tuple[str, ...] = ()) -> list[Gpu]:
    """`--query-gpu` output. `fields` names its columns, where that is known."""
    gpus = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        names = tuple(
            _ALIASES.get(name, name) for cell in cells for name in [cell.partition(" [")[0]]
        )
        if set(names) & {*_LOOKS, *FIELDS}:
            fields = names
            continue
        row = dict(zip(fields, cells, strict=False)) if fields else _by_look(cells)
        if len(cells) > 1 and len(row) >= min(len(cells), 2):
            numbers = (_number(row.get(field, "")) for field in FIELDS[2:])
            name, driver, capability = (
                row.get(field, "") for field in (*FIELDS[:2], "compute_cap")
            )
            gpus.append(
                Gpu(
                    name,
                    driver,
                    next(numbers),
                    next(numbers),
                    next(numbers),
                    next(numbers),
                    capability,
                )
            )
    return gpus


def _by_look(cells: list[str]) -> dict[str, str]:
    return {
        field: cell
        for field, look in _LOOKS.items()
        for cell in reversed(cells)
        if re.fullmatch(look, cell)
    }


def _number(cell: str) -> float | None:
    found = re.match(r"\d{1,9}(\.\d{1,9})?", cell)
    return float(found[0]) if found else None


def state(raw: Raw) -> Gpu | None:
    """None if the GPU did not answer."""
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
