"""The Scheduler: where an application registers its code, and reaches its data."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from kalends.app.running import Running, run_until_signalled
from kalends.db.address import parse_url
from kalends.db.database import Database
from kalends.entities.entity import Entity, table_for
from kalends.entities.workflow import Workflow, WorkflowOptions
from kalends.errors import Conflict, InvalidInput, StoreError
from kalends.instants import DAY, SECOND, duration, to_datetime, to_micros
from kalends.limits import check_key
from kalends.model.events import Event
from kalends.model.policies import Backoff, BackoffLike, Retention
from kalends.model.records import WorkerInfo
from kalends.model.schedule import Schedule
from kalends.operations.core import Core
from kalends.operations.declaring import check_calendar, digest_of
from kalends.operations.defining import check_provider
from kalends.operations.holidays import HolidayLists
from kalends.operations.runs import Runs
from kalends.operations.schedules import Schedules
from kalends.store import workers
from kalends.store.migrations import Migrations
from kalends.tasks.providers import ProviderFunction, RegisteredProvider
from kalends.tasks.scopes import ScopeFactory
from kalends.tasks.task import Task
from kalends.worker.settling import Settler
from kalends.worker.transactions import Driver, Library, TransactionalTask
from kalends.worker.worker import Worker, WorkerOptions

if TYPE_CHECKING:
    from kalends.access import Access, Acting
    from kalends.app.aio import Aio

P = ParamSpec("P")
R = TypeVar("R")
E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=ProviderFunction)


class TimeSource(Protocol):
    def now(self) -> datetime: ...


class TaskOptions(TypedDict, total=False):
    queue: str
    attempts: int
    backoff: BackoffLike
    timeout: timedelta | float | None
    aliases: Iterable[str]
    transactional: bool | Literal["driver", "sqlalchemy", "django"]


class Scheduler:
    def __init__(
        self,
        url: str | None = None,
        *,
        lease: timedelta | float = timedelta(seconds=30),
        retention: Retention = Retention(),  # noqa: B008
        scope: ScopeFactory | None = None,
        provider_backoff: BackoffLike = (timedelta(minutes=1), timedelta(minutes=15)),
        migrate: bool = True,
        clock: TimeSource | None = None,
    ) -> None:
        """Opens no connection. `url` defaults to KALENDS_URL, and then to sqlite:///kalends.db."""
        if not isinstance(retention, Retention):
            raise InvalidInput(f"retention must be a Retention, not {retention!r:.60}")
        self.core = Core(
            open_database(url, clock, migrate=migrate),
            duration(lease, "lease", least=SECOND // 10),
            retention,
            _provider_backoff(provider_backoff),
            scope,
        )
        """What `health` and the like take. Its own members may change between releases."""
        self.core.on_worker_start.append(self._check_declared)
        self.runs = Runs(self.core)
        self.schedules = Schedules(self.core)
        self.holidays = HolidayLists(self.core)
        self.transactional_library = "driver"
        """What `transactional=True` means for the tasks that are registered from now on."""
        self._settler: Settler | None = None

    @cached_property
    def aio(self) -> "Aio":
        from kalends.app.aio import Aio

        return Aio(self)

    @cached_property
    def access(self) -> "Access":
        """The rules for `acting_as`."""
        from kalends.access import Access

        return Access(self.core)

    def acting_as(self, user: Any) -> "Acting":
        """The same calls, made for a person: all that no rule allows is refused."""
        from kalends.access import Acting

        return Acting(self.core, self.access, user)

    @overload
    def task(self, name: Callable[P, R], /) -> Task[P, R]: ...

    @overload
    def task(
        self, name: str | None = None, **options: Unpack[TaskOptions]
    ) -> Callable[[Callable[P, R]], Task[P, R]]: ...

    def task(self, name: Any = None, **options: Unpack[TaskOptions]) -> Any:
        """Register a `def` or an `async def`, under `name` or else its own."""
        caller = sys._getframe(1)
        namespace = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)

        def register(function: Callable[P, R]) -> Task[P, R]:
            chosen = getattr(function, "__name__", "") if name is None or callable(name) else name
            settings: dict[str, Any] = {"namespace": namespace, **options}
            task: Task[P, R]
            if wanted := settings.pop("transactional", False):
                library = _library(self.transactional_library if wanted is True else wanted)
                task = TransactionalTask(function, chosen, library, **settings)
            else:
                task = Task(function, chosen, **settings)
            self.core.add_task(task)
            return task

        return register(name) if callable(name) else register

    def provider(
        self, key: str, *, deterministic: bool = False, timeout: timedelta | float = 10
    ) -> Callable[[F], F]:
        """Register a function that answers "which slot comes after `ask.after`?"."""
        if callable(key):
            raise InvalidInput("a provider needs a key: write @app.provider('its-key')")

        def register(function: F) -> F:
            self.core.add_provider(RegisteredProvider(key, function, deterministic, timeout))
            return function

        return register

    def entity(self, name: str, model: object = None, *, table: str | None = None) -> Entity:
        """Name a table of the application's: a SQLAlchemy model or Table, or a Django model.

        For one with no model, give `table="name"`. It must be in Kalends' own database.
        """
        if check_key(name, "an entity's name") in self.core.entities:
            raise Conflict(f"an entity named {name!r} is already registered")
        entity = Entity(self.core, name, table_for(model, table))
        self.core.entities = {**self.core.entities, name: entity}
        return entity

    def workflow(
        self,
        name: str,
        *,
        tracks: Entity,
        field: str,
        initial: str | Enum,
        **options: Unpack[WorkflowOptions],
    ) -> Workflow:
        """Drive one field of an entity's rows from state to state."""
        return Workflow(self.core, name, tracks, field, initial, **options)

    def declare(self, *schedules: Schedule) -> None:
        """Name schedules that live in code. Workers store them as they start."""
        declared = dict(self.core.declared)
        digests = {(each.tenant, each.key): digest for digest, each in declared.items()}
        for schedule in schedules:
            digest = digest_of(schedule)
            check_calendar(schedule)
            if digests.setdefault((schedule.tenant, schedule.key), digest) != digest:
                raise Conflict(
                    f"two different schedules are declared with the key {schedule.key!r}"
                )
            declared[digest] = schedule
        self.core.declared = declared

    def on(self, kind: type[E], callback: Callable[[E], object]) -> None:
        """Call back on each event of a type, in the process where it happens."""
        self.core.listeners.add(kind, callback)

    def run(self, **options: Unpack[WorkerOptions]) -> None:
        """Work until SIGTERM or SIGINT."""
        run_until_signalled(Worker(self.core, **options))

    def running(self, **options: Unpack[WorkerOptions]) -> Running:
        """Work in the background for the length of a `with` or `async with` block."""
        return Running(lambda: Worker(self.core, **options))

    def settle(self, *, raises: bool = False) -> None:
        """Do all that is due, and all that follows from it. For tests."""
        self.settler.settle(raises=raises)

    @property
    def settler(self) -> Settler:
        if self._settler is None or self._settler.presence.db is not self.core.db:
            self._settler = Settler(self.core)
        return self._settler

    def now(self) -> datetime:
        """The time by the database's clock, or the test clock."""
        with self.core.db.session() as session:
            return to_datetime(session.now())

    def workers(self) -> list[WorkerInfo]:
        """The live workers, and those that died within the last day."""
        with self.core.db.session() as session:
            return workers.everyone(session)

    def close(self) -> None:
        """Release the connections and the ORM hooks. Using the app again reconnects."""
        if self._settler and self._settler.presence.db is self.core.db:
            with suppress(StoreError):
                self._settler.presence.withdraw()
        self._settler = None
        for release in self.core.on_close:
            release()
        self.core.db.close()

    def __repr__(self) -> str:
        return f"<Scheduler on {self.core.db.address}>"

    def _check_declared(self) -> None:
        for schedule in self.core.declared.values():
            check_provider(self.core, schedule.timing)


def open_database(url: str | None, clock: TimeSource | None, *, migrate: bool = True) -> Database:
    reader = None if clock is None else lambda: to_micros(clock.now())
    return Database(parse_url(url), Migrations(automatic=migrate), reader)


def _library(name: object) -> Library:
    if name == "driver":
        return Driver()
    if name == "sqlalchemy":
        from kalends.entities.sqlalchemy_session import SqlAlchemy

        return SqlAlchemy()
    if name == "django":
        from kalends.entities.django_transaction import Django

        return Django()
    raise InvalidInput(f"transactional must be True, 'sqlalchemy' or 'django', not {name!r:.60}")


def _provider_backoff(value: BackoffLike) -> Backoff:
    backoff = Backoff.of(value)
    if duration(backoff.first, "provider_backoff") > DAY or backoff.cap > timedelta(days=1):
        raise InvalidInput(f"provider_backoff must be at most a day, not {backoff.cap}")
    return backoff
