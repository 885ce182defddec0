"""Changes every text in a bundle, and nothing of its structure."""

import json
from collections.abc import Callable
from typing import Any

from cluster.validation.reports.bundle.contents import Bundle, Json

Change = Callable[[str], str]

# Tables whose keys are the owner's words.
_BY_NAME = ("switch_facts", "loopback", "seats")
# Values that are our own words.
_FIXED = ("format", "check", "status", "repair", "model", "origin", "half")
_SENTENCES = ("summary", "fix", "accepted")
_KERNELS_OWN = ("/sys/class/dmi/", "/proc/meminfo", "/proc/sys/kernel/osrelease", "/etc/os-release")


def rewritten(bundle: Bundle, change: Change, change_sentence: Change) -> Bundle:
    def walk(value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            if key == "caused_by":
                check, sign, places = value.partition("@")
                return check + sign + change(places)
            if key in _FIXED:
                return value
            return change_sentence(value) if key in _SENTENCES else change(value)
        if isinstance(value, dict) and key in ("facts", "previous"):
            return {change(name): _report(raw, change) for name, raw in value.items()}
        if isinstance(value, dict) and key in _BY_NAME:
            return {change(name): walk(item) for name, item in value.items()}
        if isinstance(value, dict):
            return {name: walk(item, name) for name, item in value.items()}
        return [walk(item) for item in value] if isinstance(value, list | tuple) else value

    return Bundle.from_json(walk(bundle.to_json()))


def _report(raw: Json, change: Change) -> Json:
    def content(path: str, text: str) -> str:
        """Change a file's text, unless it is a version or a product's name.

        A host may be named after its product, and a version may look like an address.
        """
        return (
            text if path.startswith(_KERNELS_OWN) and not path.endswith("serial") else change(text)
        )

    return {
        "files": {change(path): content(path, text) for path, text in raw["files"].items()},
        "links": {change(path): change(target) for path, target in raw["links"].items()},
        "commands": {
            change(name): [code, _output(out, change), change(err)]
            for name, (code, out, err) in raw["commands"].items()
        },
        "login": {key: change(value) for key, value in raw["login"].items()},
        "root_refused": change(raw["root_refused"]),
    }


def _output(text: str, change: Change) -> str:
    """Change a command's output.

    In JSON only the values change, since a user may be called `dev` and a node `master`.
    """

    def values(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: values(item) for key, item in value.items()}
        if isinstance(value, list):
            return [values(item) for item in value]
        return change(value) if isinstance(value, str) else value

    try:
        return json.dumps(values(json.loads(text))) if text.startswith("[{") else change(text)
    except (ValueError, RecursionError):
        return change(text)
