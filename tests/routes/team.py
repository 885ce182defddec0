"""People, invitations, tokens and status links.

`guest` is a viewer, and every secret link ends in `known`.
"""

from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from cluster.models.team import Invitation, PasswordReset, Token, digest
from tests.routes import Route, each

KNOWN, GUEST = {"secret": "known"}, {"username": "guest", "pk": 900}

ROUTES = [
    *each(
        "open",
        """
        GET /login
        POST /login
        GET /sso/start
        GET /sso/return
        """,
    ),
    Route("GET /join/<secret>", "open", at=KNOWN),
    Route("POST /join/<secret>", "open", at=KNOWN),
    Route("GET /join/<secret>/sso", "open", at=KNOWN),
    Route("GET /reset/<secret>", "open", at=KNOWN),
    Route("POST /reset/<secret>", "open", at=KNOWN),
    Route("GET /status/<secret>", "open", at=KNOWN),
    Route("GET /status/<secret>/json", "open", at=KNOWN),
    *each(
        "account",
        """
        POST /logout
        GET /people
        GET /api/v1/me
        GET /api/v1/people
        GET /api/v1/invitations
        """,
    ),
    *each(
        "own-account",
        """
        GET /password
        POST /password
        GET /account
        POST /account/add-token
        POST /account/sessions/<session>/end
        POST /account/end-other-sessions
        GET /api/v1/me/sessions
        DELETE /api/v1/me/sessions
        DELETE /api/v1/me/sessions/<session>
        POST /sso/disconnect
        POST /api/v1/me/password
        DELETE /api/v1/me/sign-on
        GET /api/v1/tokens
        POST /api/v1/tokens
        """,
    ),
    *each(
        "viewer",
        """
        GET /clusters/<name>/people
        GET /api/v1/clusters/<cluster>/members
        """,
    ),
    *each(
        "admin",
        """
        POST /clusters/<name>/people/invite
        POST /invitations/<pk>/revoke
        POST /clusters/<name>/add-status-link
        POST /clusters/<name>/status-links/<pk>/revoke
        DELETE /api/v1/invitations/<invitation>
        GET /api/v1/clusters/<cluster>/status-links
        POST /api/v1/clusters/<cluster>/status-links
        DELETE /api/v1/clusters/<cluster>/status-links/<link>
        """,
    ),
    Route(
        "POST /clusters/<name>/people/role", "admin", body={"username": "guest", "role": "admin"}
    ),
    Route("PUT /api/v1/clusters/<cluster>/members/<username>", "admin", at=GUEST),
    Route("DELETE /api/v1/clusters/<cluster>/members/<username>", "admin", at=GUEST),
    Route("POST /api/v1/invitations", "admin", body={"clusters": ["lab"]}),
    Route("POST /people/invite", "panel"),
    Route("POST /people/<pk>/edit", "panel", body={"admin": "true"}, at=GUEST),
    Route("POST /people/<pk>/reset", "panel", at=GUEST),
    Route("PATCH /api/v1/people/<username>", "panel", body={"active": False}, at=GUEST),
    Route("POST /api/v1/people/<username>/password-reset", "panel", at=GUEST),
    Route("POST /people/<pk>/revoke-access", "panel", at=GUEST),
    Route("POST /api/v1/people/<username>/revoke-access", "panel", at=GUEST),
    Route("POST /account/add-key", "some-user", body={"name": "laptop"}),
    Route("POST /account/tokens/<pk>/limit", "panel", body={"max_requests": 2}, at={"pk": 900}),
    Route("PATCH /api/v1/tokens/<token>", "panel", body={"max_requests": 2}, at={"token": 900}),
    # Of somebody else's token. Anybody may revoke their own.
    Route("POST /account/tokens/<pk>/revoke", "panel", at={"pk": 900}),
    Route("DELETE /api/v1/tokens/<token>", "panel", at={"token": 900}),
]


def furnish(cluster):
    guest, later = User.objects.create(pk=900, username="guest"), timezone.now() + timedelta(days=1)
    text = cluster.description[:100]
    cluster.memberships.create(user=guest, role="viewer")
    Token.objects.create(pk=900, user=guest, name=text, digest="guest", expires_at=later)
    key = {"inference": True, "role": "user", "max_requests": 1, "daily_tokens": 1000}
    Token.objects.create(pk=901, user=guest, name=text, digest="key", expires_at=later, **key)
    Invitation.objects.create(
        pk=1, digest=digest("known"), note=text, expires_at=later
    ).clusters.add(cluster)
    cluster.status_links.create(pk=1, digest=digest("known"), note=text)
    maker = User.objects.get(username="founder")
    PasswordReset.objects.create(
        user=guest, digest=digest("known"), created_by=maker, expires_at=later
    )
