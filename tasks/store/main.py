"""The store's entry point: serves one request, and prints its progress and result as JSON."""

import errno
from importlib import import_module
from typing import Any

from .verified_download import Failure, Item, report


def main(verb: str, arguments: dict[str, Any]) -> None:
    module, _, function = verb.partition(".")
    if "files" in arguments:
        arguments["files"] = [Item(*file) for file in arguments["files"]]
    try:
        operation = getattr(import_module(f".{module}", __package__), function)
        ending = {"result": operation(**arguments)}
    except Failure as failure:
        ending = {"kind": failure.kind, "error": str(failure)}
    except OSError as error:
        ending = {"kind": "full" if error.errno == errno.ENOSPC else "system", "error": str(error)}
    report(**ending)
