"""The demo: simulated GB10 units behind a real SSH server, and simulated switches.

`state/` holds their data, `network/`, `engines/` and `tools/` act on it, and `lab.py` puts it all
together. Importing this module loads neither Django nor Paramiko.
"""

from tasks.demo.layouts import LAYOUTS

__all__ = ["LAYOUTS", "start"]


def start(layout: str | None = None) -> list[str]:
    """Start the units in this process, make their clusters if new, and return lines to print."""
    from tasks.demo.cluster_setup import set_up_clusters

    return set_up_clusters(layout)
