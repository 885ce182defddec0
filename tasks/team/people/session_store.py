"""Django's session engine for the panel."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from tasks.team.people.sessions import stored_key


class SessionStore(db.SessionStore):
    """Stores a hash of the cookie, so that a copy of the database opens no session."""

    def _get_session_from_db(self) -> Session | None:
        current = Session.objects.filter(expire_date__gt=timezone.now())
        row = current.filter(pk=stored_key(self.session_key)).first()
        if row is None:
            self._session_key = None
        return row

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = stored_key(row.session_key)
        return row

    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key))

    def delete(self, session_key: str | None = None) -> None:
        super().delete(stored_key(session_key or self.session_key))
