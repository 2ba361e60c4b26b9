"""What every kind of borrowed connection has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeAlias, TypeVar

from kalends.db.dialect import POSTGRES, SQLITE, Dialect, ParameterStyle
from kalends.db.session import Row
from kalends.errors import InvalidInput, KalendsError, StoreError, StoreUnavailable

R = TypeVar("R")

Carrier: TypeAlias = Callable[[Callable[[], Any]], Any]
"""Calls a function on another thread or event loop, and waits for its result."""

_PASSING_CODES = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "PROTOCOL", "FULL", "IOERR", "CANTOPEN")
)
# Connection, idle timeout, demoted primary, deadlock, resources, lock timeout, shutdown, I/O.
_PASSING_STATES = ("08", "25P03", "25006", "40", "53", "55P03", "57", "58")


class Borrowed(ABC):
    """A caller's connection, as a link."""

    connection: Any
    style: ParameterStyle
    dialect: Dialect
    reads_quoted_colons = False
    """Whether a colon marks a parameter even inside a quoted name, unless it is escaped."""

    @abstractmethod
    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        """Run a statement through the caller's own library."""

    @abstractmethod
    def commits_each_statement(self) -> bool:
        """Whether the connection is in autocommit mode with no transaction open."""

    def visit(self, call: "Callable[[Borrowed], R]") -> R:
        """Call a function with a blocking link, in a place where the connection may be used."""
        return call(self)

    def flush(self) -> None:  # noqa: B027
        """Send the writes that the caller's ORM is holding back."""

    def run(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        try:
            return self.execute(sql, values)
        except KalendsError:
            raise
        except Exception as error:
            kind = StoreUnavailable if is_passing(error) else StoreError
            raise kind(f"the connection given as tx= failed: {first_line(error)}") from error

    def atomic(self) -> AbstractContextManager[None]:
        """All or nothing, leaving the caller's transaction usable either way."""
        if self.commits_each_statement():
            start = "BEGIN IMMEDIATE" if self.dialect is SQLITE else "BEGIN"
            return self._between(start, "COMMIT", ["ROLLBACK"])
        self.take_write_lock()
        return self.savepoint()

    def savepoint(self) -> AbstractContextManager[None]:
        """On SQLite, one outside a transaction is a transaction."""
        keep = "RELEASE SAVEPOINT kalends"
        return self._between("SAVEPOINT kalends", keep, ["ROLLBACK TO SAVEPOINT kalends", keep])

    @contextmanager
    def _between(self, start: str, keep: str, undo: list[str]) -> Iterator[None]:
        self.run(start, {})
        try:
            yield
            self.run(keep, {})  # SQLite leaves a transaction open if it refuses the commit.
        except BaseException:
            with suppress(StoreError):  # The connection is lost, which must not hide the cause.
                for statement in undo:
                    self.run(statement, {})
            raise

    def take_write_lock(self) -> None:
        # The sqlite3 module begins a transaction only before a write. Without one, releasing
        # a savepoint would commit. This write changes nothing.
        if self.dialect is SQLITE:
            self.run("UPDATE kalends_meta SET value = value WHERE 0", {})


class Distant(Borrowed):
    """A connection that only one thread or event loop may use: each step is carried there."""

    def __init__(self, make_link: Callable[[], Borrowed], carry: Carrier) -> None:
        self._make_link = make_link
        self._carry = carry
        self._link: Borrowed | None = None

    def __getattr__(self, name: str) -> Any:
        """`connection`, `style` and `dialect`, which are known only once the link is made."""
        return getattr(self._link or self.visit(lambda link: link), name)

    def visit(self, call: Callable[[Borrowed], R]) -> R:
        def there() -> R:
            self._link = self._link or self._make_link()
            return call(self._link)

        result: R = self._carry(there)
        return result

    def execute(self, sql: str, values: Mapping[str, object]) -> list[Row]:
        return self.visit(lambda link: link.execute(sql, values))

    def commits_each_statement(self) -> bool:
        return self.visit(lambda link: link.commits_each_statement())

    def flush(self) -> None:
        self.visit(lambda link: link.flush())


def dialect_named(name: str) -> Dialect:
    for dialect in (SQLITE, POSTGRES):
        if dialect.name == name:
            return dialect
    raise InvalidInput(f"tx= is a connection to another database, a {name} one")


def is_passing(error: BaseException | None) -> bool:
    """Whether an error from any driver or ORM says nothing about the statement that met it."""
    verdict = False
    while error is not None:
        if code := getattr(error, "sqlite_errorname", None):
            return str(code).startswith(_PASSING_CODES)
        if state := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
            return str(state).startswith(_PASSING_STATES)
        # With no code, the server never answered. PEP 249 gives that one name in every driver.
        verdict |= any(base.__name__ == "OperationalError" for base in type(error).__mro__)
        verdict |= getattr(error, "connection_invalidated", False)
        error = error.__cause__
    return verdict


def first_line(error: Exception) -> str:
    """An error without the statement and values that a driver or ORM appends to it."""
    return str(error).partition("\n")[0]
