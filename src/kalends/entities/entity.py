"""An entity: a table of the application's, in which schedules make rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from kalends.db.borrowed import borrow, is_instance
from kalends.db.borrowed_link import first_line, is_passing
from kalends.db.database import Database
from kalends.db.session import Session
from kalends.entities.plain_table import PlainTable, no_such_table
from kalends.entities.shape import Shape, Values
from kalends.entities.table import Record, Table
from kalends.errors import InvalidInput, KalendsError, StoreError, StoreUnavailable
from kalends.model.targets import Template
from kalends.operations.core import Core, Made
from kalends.store import app_tables
from kalends.store.runs import Produced
from kalends.worker.transactions import Unit

if TYPE_CHECKING:
    from kalends.entities.machine import Machine


class Entity:
    """What `app.entity` returns."""

    def __init__(self, core: Core, name: str, table: Table) -> None:
        self.name = name
        self.table = table
        self.machines: list[Machine] = []
        """The workflows that track it."""
        self._core = core
        self._last_seen: tuple[Database, Shape] | None = None
        self._unwatch: Callable[[], None] | None = None
        core.on_worker_start.append(self.watch)
        core.on_close.append(self._stop_watching)

    def template(self, /, **values: Any) -> Template:
        """A target for schedules: each slot makes a row with these values, checked now."""

        def checked(shape: Shape) -> Template:
            # With no workflow yet, one may be about to be registered.
            filled = self._state_fields() if self.machines else shape.likely_states
            return Template(self.name, shape.dump(values, filled))

        db = self._core.db
        if shape := self.table.declared_shape():
            return checked(shape)
        if self._last_seen and self._last_seen[0] is db:
            with suppress(InvalidInput):  # The table may have changed since.
                return checked(self._last_seen[1])
        with db.session() as session:
            return checked(self._shape(session))

    def create(self, /, *, tx: object = None, **values: Any) -> Any:
        """Make one row now, start its workflows, and return the row."""

        def create(unit: Unit) -> Any:
            shape = self._shape(unit.session)
            row, _ = shape.load(shape.dump(values, self._state_fields()), None)
            (key,), _ = self._insert(unit, shape, [row], None)
            if not key:
                return Record(row)
            return self.table.lock(unit, dict(zip(shape.key, key, strict=True)))

        return self.transact(tx, create)

    def transact(self, tx: object, call: Callable[[Unit], Any]) -> Any:
        """Call a function that uses the table, in the caller's transaction or in a new one."""
        if tx is not None:
            tx = borrow(tx)
            tx.flush()  # Now, since a call that fails undoes all that is sent during it.
        with self.transaction(self._core.db, tx) as session:
            self.check_home(session)
            return self.table.within(session, call)

    def __repr__(self) -> str:
        return f"<Entity {self.name}>"

    # What the producer asks of it.

    @property
    def starts_work(self) -> bool:
        return bool(self._autostarting())

    def is_gone(self, db: Database) -> bool:
        with db.session() as session:
            return not app_tables.exists(session, self.table.name)

    def check_home(self, session: Session) -> None:
        """Refuse an entity whose table is not in Kalends' database."""
        if not app_tables.exists(session, self.table.name):
            raise no_such_table(self.table.name)

    @contextmanager
    def transaction(self, db: Database, tx: object) -> Iterator[Session]:
        with _judging_faults(self.name), self.table.transaction(db, tx) as session:
            yield session

    def make(self, session: Session, slots: Sequence[Produced]) -> list[Made]:
        def make(unit: Unit) -> list[Made]:
            shape = self._shape(unit.session)
            loaded = [shape.load(slot.arguments, slot) for slot in slots]
            # If no workflow has come to fill these, NULL is refused, where Django would store "".
            unfilled = dict.fromkeys(shape.likely_states)
            keys, run_ids = self._insert(unit, shape, [unfilled | row for row, _ in loaded], slots)
            return [
                Made(run_id, shape.key_text(key), self._note_on(lost) if lost else None)
                for run_id, key, (_, lost) in zip(run_ids, keys, loaded, strict=True)
            ]

        return self.table.within(session, make)

    # What the ORM's hooks tell it.

    def watch(self) -> None:
        if self._unwatch is None and self.machines:
            self._unwatch = self.table.watch(self)

    def hears(self, tx: object) -> bool:
        """A model may serve several databases. The entity is its table in Kalends' own."""
        if not self.starts_work:
            return False
        # Not through db.session, which may write the schema behind a transaction that has read.
        db = self._core.db
        if db.holds(borrow(tx)):
            return True
        if self.is_gone(db):
            raise no_such_table(self.table.name)
        return False

    def before_insert(self, item: Any) -> None:
        shape = self.table.declared_shape()
        assert shape is not None
        for machine in self._autostarting():
            machine.check(shape)
            value = machine.first_value(shape, getattr(item, machine.field))
            setattr(item, machine.field, value)

    def after_insert(self, tx: object, items: Sequence[Any]) -> None:
        with self._core.db.transaction(tx) as session:
            shape = self._shape(session)
            keys = [[getattr(item, name) for name in shape.key] for item in items]
            for machine in self._autostarting():
                values = [getattr(item, machine.field) for item in items]
                machine.begin(session, shape, keys, values, None)

    def _stop_watching(self) -> None:
        unwatch, self._unwatch = self._unwatch, None
        if unwatch:
            unwatch()

    def _insert(
        self, unit: Unit, shape: Shape, rows: list[Values], slots: Sequence[Produced] | None
    ) -> tuple[list[Any], Sequence[int | None]]:
        """Each new row's key, and the first run that it started."""
        machines = self._autostarting()
        for machine in machines:
            machine.check(shape)
            for row in rows:
                row[machine.field] = machine.first_value(shape, row.get(machine.field))
        keys = self.table.insert(unit, rows)
        started = [
            machine.begin(unit.session, shape, keys, [row[machine.field] for row in rows], slots)
            for machine in machines
        ]
        return keys, started[0] if started else [None] * len(rows)

    def _shape(self, session: Session) -> Shape:
        shape = self.table.shape(session)
        self._last_seen = (self._core.db, shape)
        return shape

    def _autostarting(self) -> "list[Machine]":
        return [machine for machine in self.machines if machine.autostart]

    def _state_fields(self) -> list[str]:
        return [machine.field for machine in self._autostarting()]

    def _note_on(self, lost: list[str]) -> str:
        return f"Left out, since {self.name} no longer has them: {', '.join(lost)}."


def table_for(model: Any, name: str | None) -> Table:
    if (model is None) == (name is None):
        raise InvalidInput("an entity takes either a model or table='its_name'")
    if name is not None:
        return PlainTable(name)
    if is_instance(model, "django.db.models.base", "ModelBase"):
        from kalends.entities.django_table import DjangoTable

        return DjangoTable(model)
    if is_instance(model, "sqlalchemy", "Table") or hasattr(model, "__mapper__"):
        from kalends.entities.sqlalchemy_table import CoreTable, ModelTable

        return ModelTable(model) if isinstance(model, type) else CoreTable(model)
    raise InvalidInput(
        f"{model!r:.60} is not a SQLAlchemy model or Table, or a Django model: "
        "for a table with no model, pass table='its_name'"
    )


@contextmanager
def _judging_faults(entity: str) -> Iterator[None]:
    """Tell an outage, which only delays a schedule, from a row that the database refuses."""
    try:
        yield
    except StoreUnavailable as error:
        # psycopg calls some faults of the statement's operational, such as a key that is too long.
        if getattr(error.__cause__, "sqlstate", None) and not is_passing(error):
            raise StoreError(str(error)) from error
        raise
    except KalendsError:
        raise
    except Exception as error:
        if not any(base.__name__ == "DatabaseError" for base in type(error).__mro__):
            raise
        kind = StoreUnavailable if is_passing(error) else StoreError
        raise kind(f"a row of {entity} could not be written: {first_line(error)}") from error
