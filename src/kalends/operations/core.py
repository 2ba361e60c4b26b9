"""What every operation and worker of one Scheduler shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

from kalends.db.database import Database
from kalends.db.session import Session
from kalends.errors import Conflict
from kalends.instants import SECOND, Micros
from kalends.model.policies import Backoff, Retention
from kalends.model.schedule import Schedule
from kalends.model.targets import Target, Template
from kalends.operations.listeners import Listeners
from kalends.store.runs import Produced
from kalends.tasks.context import Context
from kalends.tasks.providers import RegisteredProvider
from kalends.tasks.scopes import ScopeFactory
from kalends.tasks.task import Task


class Made(NamedTuple):
    """What producing one slot left behind."""

    run_id: int | None = None
    row_key: str | None = None
    """The new row's primary key, as JSON."""
    note: str | None = None


class RowMaker(Protocol):
    """Turns slots into rows of one of the application's tables."""

    @property
    def starts_work(self) -> bool:
        """Whether a new row starts runs, which the next slot may have to wait for."""

    def template(self, /, **values: Any) -> Template:
        """A checked template, from values or from their JSON forms."""

    def check_home(self, session: Session) -> None:
        """Refuse an entity whose table is not in Kalends' database."""

    def is_gone(self, db: Database) -> bool:
        """Whether its table has been dropped."""

    def transaction(self, db: Database, tx: object) -> AbstractContextManager[Session]:
        """A transaction in which `make` can write: the caller's `tx`, if there is one."""

    def make(self, session: Session, slots: Sequence[Produced]) -> list[Made]:
        """A row for each slot, whose `arguments` are the template's values."""


@dataclass(eq=False)
class Core:
    db: Database
    lease: Micros
    retention: Retention
    provider_backoff: Backoff
    scope: ScopeFactory | None
    tasks: dict[str, Task[..., Any]] = field(default_factory=dict)
    """By name and by alias."""
    providers: dict[str, RegisteredProvider] = field(default_factory=dict)
    entities: dict[str, RowMaker] = field(default_factory=dict)
    declared: dict[str, Schedule] = field(default_factory=dict)
    """By digest."""
    seats: dict[str, int] = field(default_factory=dict)
    """Handlers at once, for the queues of features that want other than the default."""
    listeners: Listeners = field(default_factory=Listeners)
    around_handlers: list[Callable[[Context], AbstractContextManager[object]]] = field(
        default_factory=list
    )
    """Entered around each attempt, outside the scope: for integrations."""
    current_trace: Callable[[], str | None] | None = None
    """The caller's trace context, to store with the runs that it adds."""
    chores: list[Callable[[Database], Iterator[None]]] = field(default_factory=list)
    """Pruning that features add to the workers' own: generators that yield between batches."""
    notifications: Any = None
    """The application's `kalends.notify.Hub`, if it has made one."""
    on_worker_start: list[Callable[[], None]] = field(default_factory=list)
    on_close: list[Callable[[], None]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.db.silence = self.lease / SECOND / 2
        _cores.add(self)
        for extend in _extensions:
            extend(self)

    def add_task(self, task: Task[..., Any]) -> None:
        names = (task.name, *task.aliases)
        for name in names:
            if name in self.tasks:
                raise Conflict(f"a task named {name!r} is already registered: choose another name")
        # Replaced, not changed, since a running worker may be reading it.
        self.tasks = {**self.tasks, **dict.fromkeys(names, task)}

    def bind(self, name: str, values: Mapping[str, Any]) -> Target | Template | None:
        """A checked target, from the name of a task or an entity and JSON values."""
        if task := self.tasks.get(name):
            return task.bind(**values)
        return self.entities[name].template(**values) if name in self.entities else None

    def add_provider(self, provider: RegisteredProvider) -> None:
        if provider.key in self.providers:
            raise Conflict(f"a provider with the key {provider.key!r} is already registered")
        self.providers = {**self.providers, provider.key: provider}


_cores: WeakSet[Core] = WeakSet()
_extensions: list[Callable[[Core], None]] = []


def extend_every_core(extend: Callable[[Core], None]) -> None:
    """Extend each Scheduler of this process, present and future, for an integration given none."""
    _extensions.append(extend)
    for core in list(_cores):
        extend(core)
