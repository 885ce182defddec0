"""Simulated GB10 units behind a real SSH server. Importing this loads neither Django nor Paramiko."""

from tasks.demo.layouts import LAYOUTS

__all__ = ["LAYOUTS", "start"]


def start(layout: str | None = None) -> list[str]:
    """Starts the units in threads of this process, makes their clusters if new, and returns lines to print."""
    from tasks.demo.showroom import open_showroom

    return open_showroom(layout)
