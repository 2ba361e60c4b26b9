"""A caller's Django connection."""

from collections.abc import Mapping
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connections
from django.utils.connection import ConnectionProxy

from kalends.db.borrowed_link import Borrowed, Carrier, Distant, dialect_named
from kalends.db.session import Row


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


def borrow_django(connection: Any, on_loop: Carrier | None) -> Borrowed:
    if on_loop is None:
        return BorrowedDjango(connection)
    # An async caller's connection lives on the thread where Django runs its blocking calls.
    return Distant(
        lambda: BorrowedDjango(connections[connection.alias]),
        lambda call: on_loop(sync_to_async(call)),
    )
