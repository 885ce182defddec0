"""Reads and fills every table, for the database of this version or of an earlier one."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Field, JSONField, Max, Model

from tasks.panel.backup.archive import Line

Migration = tuple[str, str]

ACCOUNTS = "auth_user"
LEFT_OUT = ("django_session",)  # a stolen backup should not be a login
BATCH_ROWS = 2000
HEAVY_BATCH_ROWS = {
    "cluster_blob": 1,
    "cluster_observation": 50,
    "cluster_job": 50,
    "cluster_recipeversion": 50,
}


def applied() -> list[Migration]:
    return sorted(MigrationLoader(connection).applied_migrations)


def unknown(migrations: Iterable[Migration]) -> list[Migration]:
    return sorted(set(migrations) - set(MigrationLoader(None).graph.nodes))


def due(migrations: Iterable[Migration]) -> list[Migration]:
    return sorted(set(MigrationLoader(None).graph.nodes) - set(migrations))


def present_models() -> list[type[Model]]:
    """Return the models of the database's own version. There are none for a newer one."""
    migrations = applied()
    if not migrations or unknown(migrations):
        return []
    return list(models_at(migrations).values() if due(migrations) else apps.get_models())


def has_accounts() -> bool:
    """Say whether there is an account. Every panel that has started has one, for commands."""
    if ACCOUNTS not in connection.introspection.table_names():
        return False
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {ACCOUNTS} LIMIT 1")
        return cursor.fetchone() is not None


def models_at(migrations: list[Migration]) -> dict[str, type[Model]]:
    state: Any = MigrationLoader(None).graph.make_state(migrations)
    models = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if not model._meta.proxy}


def fields_by_column(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {str(field.column): field for field in model._meta.local_concrete_fields}


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it is at one moment. `atomic` would hold up every writer."""
    with connection.cursor() as cursor:
        cursor.execute(
            "BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ"
        )
        try:
            # The moment is that of the first read.
            cursor.execute("SELECT count(*) FROM django_migrations")
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump(migrations: list[Migration]) -> Iterator[Line]:
    for table, model in models_at(migrations).items():
        if table in LEFT_OUT:
            continue
        fields = fields_by_column(model)
        names = [field.attname for field in fields.values()]
        rest = everything = model._base_manager.order_by("pk").values_list("pk", *names)
        size = HEAVY_BATCH_ROWS.get(table, BATCH_ROWS)
        while batch := list(rest[:size]):
            rows = [list(map(_to_json, fields.values(), row[1:])) for row in batch]
            yield {"table": table, "columns": list(fields), "rows": rows}
            rest = everything.filter(pk__gt=batch[-1][0])


def create(migrations: list[Migration]) -> None:
    """Create the tables of these migrations. Unlike the `migrate` command, add no rows."""
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in everything if (step[0].app_label, step[0].name) in migrations]
    executor.migrate(migrations, plan)


def fill(model: type[Model], line: Line) -> None:
    """Insert the line's rows by plain SQL, since saving a model would reset `auto_now` fields."""
    by_column = fields_by_column(model)
    fields = [by_column[column] for column in line["columns"]]
    quote = connection.ops.quote_name
    names = ", ".join(map(quote, line["columns"]))
    places = ", ".join(["%s"] * len(fields))
    rows = [list(map(_to_database, fields, row)) for row in line["rows"]]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({places})", rows
        )


def reset_sequences(models: Iterable[type[Model]]) -> None:
    """Make the database number new rows after the restored ones."""
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models)):
            cursor.execute(statement)


def number_after(model: type[Model], last: int) -> None:
    """Make the database give new rows higher ids than `last`, and than any row has."""
    table = model._meta.db_table
    last = max(last, model._base_manager.aggregate(last=Max("pk", default=0))["last"])
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            sequence = "pg_get_serial_sequence(%s, 'id')"
            cursor.execute(f"SELECT setval({sequence}, %s, false)", [table, last + 1])


def drop_all() -> None:
    """Drop PostgreSQL's tables, and any that a killed restore made but did not record."""
    with connection.cursor() as cursor:
        for table in (*models_at(applied()), *models_at(due([])), "django_migrations"):
            cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(table)} CASCADE")


def _to_json(field: "Field[Any, Any]", value: Any) -> Any:
    if isinstance(field, JSONField) or isinstance(value, str | int | float | None):
        return value
    return b64encode(value).decode() if isinstance(field, BinaryField) else str(value)


def _to_database(field: "Field[Any, Any]", value: Any) -> Any:
    if value is not None:
        value = b64decode(value) if isinstance(field, BinaryField) else field.to_python(value)
    return field.get_db_prep_save(value, connection)
