"""From a posted form to what `tasks` takes. What the values mean is checked there."""

import re
from typing import Any, get_origin

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict

from cluster.document import MAX_BYTES
from cluster.network.wiring import HALVES, PORTS, End
from cluster.results import Problem
from cluster.text import decode, tidy
from tasks.jobs import registry, sudo
from tasks.jobs.kind import AnyKind

SEPARATOR = re.compile(r"\s+|,(?!\d{3}\b)")  # 16,384 is refused rather than read as two


def job_params(kind: str, form: QueryDict) -> AnyKind:
    """Fields are named as the job's parameters are. One left empty takes its default."""
    values: dict[str, Any] = {}
    for name, field in (
        registry.kinds()[kind].model_fields if kind in registry.kinds() else {}
    ).items():
        if get_origin(field.annotation) is list:
            values[name] = [
                item for entry in form.getlist(name) for item in SEPARATOR.split(entry) if item
            ]
        elif text := tidy(form.get(name, "")).strip():
            values[name] = text
    if kind == "enrol":
        typed = values.get("hosts", "")
        ticked = [host for host in form.getlist("found") if host not in typed.split()]
        values["hosts"] = "\n".join([typed, *ticked]).strip()
        if not values["hosts"]:
            raise Problem(
                "node.hosts", "No host was given.", "Type each unit's name or address, one a line."
            )
    if values.get("source") == "edited":
        values["plan"] = _plan(form)
    if "overrides" in values:
        values["overrides"] = _overrides(values["overrides"])
    return registry.read_params(kind, values)


def job_secrets(form: QueryDict) -> dict[str, str]:
    key = tidy(form.get("private_key", "")).strip()
    for_sudo = {name: form.get(name, "") for name in form if sudo.is_password(name)}
    return {"password": form.get("password", ""), "private_key": key and f"{key}\n", **for_sudo}


def uploaded_text(upload: "UploadedFile[bytes]") -> str:
    if (upload.size or 0) > MAX_BYTES:
        summary = f"{upload.name} is larger than {MAX_BYTES // 1024} KB."
        raise Problem("upload.size", summary, "Choose the recipe's YAML file.")
    return decode(upload.read())


def _plan(form: QueryDict) -> dict[str, Any]:
    """Each address comes in a field named like `address:spark1:0:A`."""
    rows = []
    for node in form.getlist("plan_node"):
        for end in (End(node, port) for port in PORTS):
            typed = (
                (side, tidy(form.get(f"address:{end.key}:{side}", "")).strip()) for side in HALVES
            )
            rows += [
                {"node": node, "port": end.port, "half": side, "address": text}
                for side, text in typed
                if text
            ]
    return {"origin": "edited", "mtu": form.get("mtu", ""), "addresses": rows}


def _overrides(text: str) -> dict[str, str]:
    overrides = {}
    for line in filter(str.strip, text.splitlines()):
        key, equals, value = line.partition("=")
        if not (equals and key.strip()):
            raise Problem(
                "launch.override", f"“{line[:80]}” is not a setting.", "Write one KEY=VALUE a line."
            )
        overrides[key.strip()] = value.strip()
    return overrides
