"""Adopting models that something else started."""

from django.utils import timezone

from cluster.models.serving import Sighting
from cluster.serving.adoption.found import Found
from cluster.serving.adoption.members import Member
from tests.routes import Route

JOBS = {"adopt": "operator"}

ROUTES = [
    Route("POST /clusters/<name>/deployments/<pk>/release", "operator"),
    Route("POST /api/v1/deployments/<deployment>/release", "operator", body={}),
    Route("GET /api/v1/deployments/<deployment>/draft", "viewer"),
]


def furnish(cluster):
    from tasks.serving.adoption import adopting
    from tests.support.world import HOSTILE

    texts = dict.fromkeys(("container_name", "launcher", "image", "obstacle"), HOSTILE)
    argv = ["vllm", "serve", "acme/tiny", "--chat-template", HOSTILE]
    node = cluster.nodes.get(name="spark1")
    member = Member(
        node=node.name, boot="", pid=7, started=1, engine="vllm", role="head", argv=argv, **texts
    )
    Sighting.objects.create(node=node, processes=[member.model_dump()], at=timezone.now())
    found = Found((member.model_copy(update={"image": ""}),), "adopted")
    fields = adopting.fields_of(found, adopting.Access("", (), HOSTILE, HOSTILE))
    cluster.deployments.create(pk=50, state="stopped", ended_at=timezone.now(), **fields)
