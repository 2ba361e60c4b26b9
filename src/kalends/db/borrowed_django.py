"""A caller's Django connection."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connections
from django.utils.connection import ConnectionProxy

from kalends.db.borrowed_link import Borrowed, dialect_named
from kalends.db.session import Row

R = TypeVar("R")


class BorrowedDjango(Borrowed):
    style = "pyformat"

    def __init__(self, connection: Any) -> None:
        is_proxy = isinstance(connection, ConnectionProxy)
        self.connection = connections[connection.alias] if is_proxy else connection
        self.dialect = dialect_named(self.connection.vendor)

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, values)
            return list(cursor.fetchall()) if cursor.description else []

    def commits_each_statement(self) -> bool:
        return bool(self.connection.get_autocommit())


async def on_djangos_thread(operation: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """Run a whole operation where an async caller's connection lives, as Django's own calls do."""
    alias = kwargs.pop("tx").alias
    return await sync_to_async(lambda: operation(*args, tx=connections[alias], **kwargs))()
