"""A PostgreSQL backend that runs one transaction at a time, and can store any text.

Text from a node may hold any character, at any length.
"""

import json
from collections.abc import Callable
from typing import Any

from django.db.backends.postgresql import base
from psycopg.types.json import Jsonb

LOCK_ID = 0x70626179  # any number: advisory locks are private to a database
WAIT_SECONDS = 20


class DatabaseWrapper(base.DatabaseWrapper):
    data_types = base.DatabaseWrapper.data_types | {"CharField": "varchar"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(_without_nul)

    def set_autocommit(
        self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False
    ) -> None:
        """Take the lock when `atomic` begins, so that nothing comes between a read and a write."""
        super().set_autocommit(autocommit, force_begin_transaction_with_broken_autocommit)
        if not autocommit:
            try:
                with self.wrap_database_errors:
                    self.connection.execute(
                        f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s';"
                        f" SELECT pg_advisory_xact_lock({LOCK_ID})"
                    )
            except Exception:
                self.close()  # no `atomic` block was entered, so none would end this transaction
                raise


def _without_nul(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]
) -> Any:
    return execute(sql, _storable(params), many, context)


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        plain = value.isascii() and "\0" not in value
        return value if plain else value.replace("\0", "\ufffd").encode(errors="replace").decode()
    if isinstance(value, Jsonb):
        text = (value.dumps or json.dumps)(value.obj)
        suspect = isinstance(text, str) and ("\\u0000" in text or "\\ud" in text)
        return Jsonb(_storable(json.loads(text))) if suspect else Jsonb(text, dumps=str)
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    return [_storable(item) for item in value] if isinstance(value, list | tuple) else value
