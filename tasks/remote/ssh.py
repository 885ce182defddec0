"""Gives paramiko's names, and imports it when the first is used.

It takes 7 MB, and a web server needs it only for the gateway's tunnels.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paramiko import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module("paramiko"), name)
