"""The URLs of logins, accounts, people, status links, reservations and the audit log."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from web.team.views import account, audit, login, people, sharing, sso, status

of_cluster = [
    path("people", people.of_cluster, name="cluster-people"),
    path("people/role", people.set_role, name="member-set"),
    path("people/invite", people.invite_to_cluster, name="cluster-invite"),
    path("add-status-link", status.add, name="status-link-add"),
    path("status-links/<int:pk>/revoke", status.revoke, name="status-link-revoke"),
    path("reservations", sharing.reserved, name="reservations"),
    path("reserve", sharing.reserve, name="reserve"),
    path("reservations/<int:pk>/release", sharing.release, name="reservation-release"),
    path("note", sharing.write_note, name="note"),
    path("audit", audit.of_cluster, name="cluster-audit"),
    path("audit/export", audit.export, name="cluster-audit-export"),
]
of_panel = [
    path("login", login.Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("join/<str:secret>", login.join, name="join"),
    path("reset/<str:secret>", login.reset, name="reset"),
    path("password", login.change_password, name="password"),
    path("sso/start", sso.leave_for_provider, name="sso-start"),
    path("join/<str:secret>/sso", sso.leave_for_provider, name="sso-join"),
    path("sso/return", sso.return_from_provider, name="sso-return"),
    path("sso/disconnect", sso.disconnect, name="sso-disconnect"),
    path("account", account.index, name="account"),
    path("account/add-token", account.add_token, name="token-add"),
    path("account/add-key", account.add_token, {"inference": True}, name="key-add"),
    path("account/tokens/<int:pk>/limit", account.limit_token, name="token-limit"),
    path("account/tokens/<int:pk>/revoke", account.revoke_token, name="token-revoke"),
    path("account/sessions/<str:session>/end", account.end_session, name="session-end"),
    path("account/end-other-sessions", account.end_other_sessions, name="sessions-end"),
    path("people", people.index, name="people"),
    path("people/invite", people.invite, name="invite"),
    path("people/<int:pk>/edit", people.edit, name="person-edit"),
    path("people/<int:pk>/reset", people.offer_reset, name="person-reset"),
    path("people/<int:pk>/revoke-access", people.revoke_access, name="person-revoke"),
    path("invitations/<int:pk>/revoke", people.revoke_invitation, name="invitation-revoke"),
    path("status/<str:secret>", status.show, name="status"),
    path("status/<str:secret>/json", status.show, {"as_json": True}, name="status-json"),
    path("audit", audit.index, name="audit"),
    path("audit/export", audit.export, name="audit-export"),
    path("notices/<int:pk>/dismiss", sharing.dismiss, name="notice-dismiss"),
]
