import pytest
from django.contrib.auth.models import User

from cluster.access import Forbidden
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from cluster.results import Problem
from tasks.jobs.output import JobOutput
from tasks.jobs.run import Run
from tasks.recipes import library
from tasks.serving.kinds.launch import Launch

TEXT = "model: a/b\nruntime: vllm\n"


@pytest.fixture
def operator(db):
    user = User.objects.create_user("operator")
    Cluster.objects.create(name="theirs").memberships.create(user=user, role="operator")
    return user


def test_approval_is_of_the_text(admin_user, operator):
    assert library.save_recipe(admin_user, "kept", TEXT).approved
    assert library.save_recipe(admin_user, "KEPT", TEXT.replace("\n", "\r\n"), unread=True).approved
    read_by_admin = library.save_recipe(operator, "r", TEXT + "container: one")
    assert not read_by_admin.approved
    with pytest.raises(Forbidden):
        library.approve_recipe(operator, read_by_admin)
    library.save_recipe(operator, "r", TEXT + "container: two")
    with pytest.raises(Problem, match="has changed meanwhile"):
        library.approve_recipe(admin_user, read_by_admin)
    assert not Recipe.objects.get(name="r").approved


@pytest.mark.parametrize(
    ("name", "text"), [("r", "model: ["), ("r", TEXT + "command: vllm serve 'a"), ("../r", TEXT)]
)
def test_a_bad_recipe_is_not_stored(admin_user, name, text):
    with pytest.raises(Problem):
        library.save_recipe(admin_user, name, text)
    assert not Recipe.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_an_unapproved_recipe_is_not_launched(operator):
    library.save_recipe(operator, "r", TEXT)
    run = Run(Cluster.objects.create(name="c").jobs.create(kind="launch"), 1, output=JobOutput())
    with pytest.raises(Problem, match="has not been approved"):
        Launch(recipe="r").run(run)
    run.recorder.close()


def test_only_an_ended_deployment_can_be_forgotten(operator):
    cluster = Cluster.objects.get()
    deployment = cluster.deployments.create(recipe="r", state="ready")
    with pytest.raises(Problem, match="still running"):
        library.forget_deployment(operator, deployment)
    deployment.state = "stopped"
    library.forget_deployment(operator, deployment)
    assert not cluster.deployments.exists()
