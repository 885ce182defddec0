"""Reads and fills every table as it is under some set of migrations, which need not be today's."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Field, JSONField, Model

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
    """Every panel that has started has one, for the command line."""
    if ACCOUNTS not in connection.introspection.table_names():
        return False
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {ACCOUNTS} LIMIT 1")
        return cursor.fetchone() is not None


def models_at(migrations: list[Migration]) -> dict[str, type[Model]]:
    state: Any = MigrationLoader(None).graph.make_state(migrations)
    found = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if not model._meta.proxy}


@contextmanager
def snapshot() -> Iterator[None]:
    """One moment of the database. Not `atomic`, which would hold up every writer."""
    with connection.cursor() as cursor:
        cursor.execute(
            "BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ"
        )
        try:
            cursor.execute(
                "SELECT count(*) FROM django_migrations"
            )  # the moment is that of the first read
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump(migrations: list[Migration]) -> Iterator[Line]:
    for table, model in models_at(migrations).items():
        if table in LEFT_OUT:
            continue
        fields = {field.column: field for field in model._meta.local_concrete_fields}
        everything = model._base_manager.order_by("pk").values_list(
            "pk", *(one.attname for one in fields.values())
        )
        size, rest = HEAVY_BATCH_ROWS.get(table, BATCH_ROWS), everything
        while batch := list(rest[:size]):
            rows = [list(map(_to_json, fields.values(), row[1:])) for row in batch]
            yield {"table": table, "columns": list(fields), "rows": rows}
            rest = everything.filter(pk__gt=batch[-1][0])


def create(migrations: list[Migration]) -> None:
    """Unlike the `migrate` command, this adds no rows of its own."""
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(
        migrations, [step for step in everything if (step[0].app_label, step[0].name) in migrations]
    )


def fill(model: type[Model], line: Line) -> None:
    """By plain SQL, since saving a model would set its `auto_now` fields anew."""
    by_column = {field.column: field for field in model._meta.local_concrete_fields}
    fields, quote = [by_column[column] for column in line["columns"]], connection.ops.quote_name
    names, places = ", ".join(map(quote, line["columns"])), ", ".join(["%s"] * len(fields))
    rows = [list(map(_to_database, fields, row)) for row in line["rows"]]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({places})", rows
        )


def count_on(models: Iterable[type[Model]]) -> None:
    """So that new rows are numbered after the restored ones."""
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models)):
            cursor.execute(statement)


def drop_all() -> None:
    """Drop PostgreSQL's tables: those of its version, and any that a killed restore made and did not record."""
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
