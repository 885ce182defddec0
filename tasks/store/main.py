"""Does one request. Prints a line of JSON for its progress now and then, and one for how it ended."""

import errno
from importlib import import_module
from typing import Any

from .verified_download import Failure, tell


def main(verb: str, arguments: dict[str, Any]) -> None:
    module, _, function = verb.partition(".")
    try:
        ending = {
            "result": getattr(import_module(f".{module}", __package__), function)(**arguments)
        }
    except Failure as failure:
        ending = {"kind": failure.kind, "error": str(failure)}
    except OSError as error:
        ending = {"kind": "full" if error.errno == errno.ENOSPC else "system", "error": str(error)}
    tell(**ending)
