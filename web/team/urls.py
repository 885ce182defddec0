"""The addresses of roles, tokens, single sign-on and status links."""

from django.urls import path

from web.team.views import account, login, status
from web.team.views import people as members

of_cluster = [
    path("people", members.of_cluster, name="cluster-people"),
    path("people/role", members.set_role, name="member-set"),
    path("people/invite", members.invite_to_cluster, name="cluster-invite"),
    path("add-status-link", status.add, name="status-link-add"),
    path("status-links/<int:pk>/revoke", status.revoke, name="status-link-revoke"),
]
of_panel = [
    path("people/<int:pk>/edit", members.edit, name="person-edit"),
    path("people/<int:pk>/reset", members.offer_reset, name="person-reset"),
    path("people/<int:pk>/revoke-access", members.revoke_access, name="person-revoke"),
    path("invitations/<int:pk>/revoke", members.revoke_invitation, name="invitation-revoke"),
    path("reset/<str:secret>", login.reset, name="reset"),
    path("account", account.index, name="account"),
    path("account/add-token", account.add_token, name="token-add"),
    path("account/tokens/<int:pk>/revoke", account.revoke_token, name="token-revoke"),
    path("account/sessions/<str:session>/end", account.end_session, name="session-end"),
    path("account/end-other-sessions", account.end_other_sessions, name="sessions-end"),
    path("sso/start", account.leave_for_provider, name="sso-start"),
    path("join/<str:secret>/sso", account.leave_for_provider, name="sso-join"),
    path("sso/return", account.return_from_provider, name="sso-return"),
    path("sso/disconnect", account.disconnect, name="sso-disconnect"),
    path("status/<str:secret>", status.show, name="status"),
    path("status/<str:secret>/json", status.show, {"as_json": True}, name="status-json"),
]
