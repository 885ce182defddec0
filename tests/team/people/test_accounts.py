import pytest
from django.utils import timezone

from cluster import home
from cluster.models.team import Invitation
from cluster.results import Problem
from tasks.team.people import accounts, invitations, tokens

pytestmark = pytest.mark.django_db
PASSWORD = "copper cables hum"


def test_a_link_makes_one_account_and_the_first_admin_voids_the_other_first_links():
    older, link = accounts.invite(admin=True), accounts.invite(admin=True)
    assert accounts.join(link, " owner\u200b ", PASSWORD).is_superuser
    assert accounts.person("OWNER").check_password(PASSWORD)
    for spent in (older, link):
        with pytest.raises(Problem, match="has been used"):
            accounts.join(spent, "second", PASSWORD)
    assert not accounts.join(accounts.invite(admin=False), "second", PASSWORD).is_superuser


@pytest.mark.parametrize(
    ("name", "password"),
    [("Owner", PASSWORD), (accounts.LOCAL_USER, PASSWORD), ("", PASSWORD), ("new", "short")],
)
def test_a_refusal_leaves_the_link_good(name, password):
    accounts.join(accounts.invite(admin=True), "owner", PASSWORD)
    link = accounts.invite(admin=False)
    with pytest.raises(Problem):
        accounts.join(link, name, password)
    assert invitations.find(link)


def test_a_link_expires():
    link = accounts.invite(admin=False)
    Invitation.objects.update(expires_at=timezone.now())
    assert invitations.find(link) is None


def test_the_local_token_is_no_person_and_is_revoked_by_deleting_its_file():
    file = home.folder() / "token"
    accounts.admit_local_token()
    old = file.read_text()
    user = tokens.holder_of(old)
    assert user.is_superuser
    assert not user.has_usable_password()
    assert not accounts.people()
    file.unlink()
    accounts.admit_local_token()
    assert (tokens.holder_of(old), tokens.holder_of(file.read_text())) == (None, user)
