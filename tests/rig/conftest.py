import os

import pytest

from tests.rig.control import Rig
from tests.support.harness import Panel


@pytest.fixture
def rig():
    """Not yet up: `rig.up(3, "ring")`."""
    rig = Rig(f"test-{os.getpid()}")
    yield rig
    rig("down")


@pytest.fixture
def start_panel(rig, tmp_path):
    """Starts a panel with Redis on the management network of a rig that is up."""
    panels = []

    def start():
        panels.append(
            Panel(tmp_path / f"home{len(panels)}", redis=True, prefix=[*rig.prefix, "ctl"]).start()
        )
        return panels[-1]

    yield start
    for panel in panels:
        print(panel.output)
        panel.stop()
