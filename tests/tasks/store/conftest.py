import pytest

from tests.hub import Hub
from tests.tasks.store.node import TOKEN


@pytest.fixture
def hub():
    hub = Hub(token=TOKEN)
    yield hub
    hub.close()
