import pytest

from tasks.demo.lab import Lab
from tests.support.by_hand import address_by_hand


@pytest.fixture
def room(tmp_path):
    with Lab(tmp_path / "lab", pace=0.05) as lab:
        yield lab


@pytest.fixture
def pair(room):
    """Addressed by hand: 192.168.100.N on half A and 192.168.101.N on half B."""
    room.add("a")
    room.add("b", brand="asus", renderer="NetworkManager")
    room.wire("pair")
    address_by_hand(room)
    return room
