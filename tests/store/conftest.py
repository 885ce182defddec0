import pytest

from tests.store.node import TOKEN
from tests.support.hub import Hub


@pytest.fixture
def hub():
    hub = Hub(token=TOKEN)
    yield hub
    hub.close()
