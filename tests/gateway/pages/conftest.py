import pytest

from cluster.models.serving import DeploymentHealth
from tests.team.people.conftest import account, browser, clusters, owner  # noqa: F401


@pytest.fixture
def serve(clusters):  # noqa: F811
    """Stores a running model, such as `serve("lab", "tiny", served_as="org/Tiny")`."""

    def store(cluster, recipe, served_as="", state="ready"):
        deployment = clusters[cluster].deployments.create(
            recipe=recipe,
            model="a/b",
            state=state,
            endpoint="http://127.0.0.1:9/v1",
            local_url="http://127.0.0.1:9",
            ranks=[{"node": "spark1", "rank": 0, "env": {}, "argv": []}],
        )
        listed = [{"id": served_as, "max_model_len": 65536}] if served_as else []
        DeploymentHealth.objects.create(deployment=deployment, served_as=served_as, listed=listed)
        return deployment

    return store
