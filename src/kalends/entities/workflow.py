"""A workflow: states whose bodies drive one field of an entity's rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from enum import Enum
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from kalends.db.database import Database
from kalends.entities.entity import Entity
from kalends.entities.machine import Machine, Move, heritage_of
from kalends.entities.states import Transition, state_name
from kalends.entities.steps import HeldRow, Steps
from kalends.errors import Conflict, InvalidInput, NotFound, StateError, StoreError
from kalends.instants import duration, to_datetime
from kalends.limits import check_key, check_tenant
from kalends.model.policies import BackoffLike
from kalends.model.runs import State
from kalends.operations.core import Core
from kalends.store import workflows
from kalends.worker.transactions import TransactionalTask, Unit

F = TypeVar("F", bound=Callable[..., Any])
States = str | Enum | Iterable[str | Enum]

_PRUNING_BATCH = 1_000


class StepOptions(TypedDict, total=False):
    queue: str
    attempts: int
    backoff: BackoffLike
    timeout: timedelta | float | None


class WorkflowOptions(StepOptions, total=False):
    success: States
    failure: States
    autostart: bool
    waiting_overlaps: bool


class Workflow:
    """What `app.workflow` returns. A `row` is an item of its entity, or that item's primary key."""

    def __init__(
        self,
        core: Core,
        name: str,
        tracks: Entity,
        field: str,
        initial: str | Enum,
        *,
        success: States = (),
        failure: States = (),
        autostart: bool = True,
        waiting_overlaps: bool = False,
        **options: Unpack[StepOptions],
    ) -> None:
        self.name = check_key(name, "a workflow's name")
        if not isinstance(tracks, Entity) or core.entities.get(tracks.name) is not tracks:
            raise InvalidInput(f"tracks must be what this app's entity() gave, not {tracks!r:.60}")
        self.success, self.failure = _names(success), _names(failure)
        if both := self.success & self.failure:
            raise InvalidInput(f"the state {min(both)!r} is in both success and failure")
        final = self.success | self.failure
        check_key(field, "field")
        machine = Machine(name, field, state_name(initial), final, autostart, with_bodies=set())
        if machine.timer_task in core.tasks:
            raise Conflict(f"a workflow named {name!r} is already registered")
        if autostart and any(each.autostart and each.field == field for each in tracks.machines):
            raise Conflict(f"another workflow already starts on {tracks.name}.{field}")
        self._core = core
        self._entity = tracks
        self._machine = machine
        self._options = options
        self._steps = Steps(machine, tracks.table, waiting_overlaps)
        self._add_task(self._steps.timer, machine.timer_task, options)
        if not any(getattr(chore, "func", None) is _prune for chore in core.chores):
            core.chores.append(partial(_prune, core))
        core.on_worker_start.append(self._check)
        tracks.machines.append(machine)
        tracks.watch()

    def state(self, state: str | Enum, **options: Unpack[StepOptions]) -> Callable[[F], F]:
        """Register a state's body. It returns the next state, a `Goto`, or None to wait."""
        name = state_name(state)

        def register(body: F) -> F:
            task = self._machine.task_of(name)
            self._add_task(self._steps.handler_for(body, task), task, self._options | options)
            self._machine.with_bodies.add(name)
            return body

        return register

    def start(self, row: object, *, tenant: str = "", tx: object = None) -> bool:
        """Start a row by hand. False, with nothing done, if it is under way or has ended."""
        machine = self._machine
        check_tenant(tenant)

        def start(held: HeldRow) -> bool:
            place = held.place
            if held.state in machine.final or (
                place and place.run_id and place.state == held.state
            ):
                return False
            if place and place.run_id:
                workflows.close_steps(held.session, [place.run_id])
            state = held.state if machine.has(held.state) else machine.initial
            held.write(state)
            heritage = heritage_of(tenant, held.session.now())
            machine.enter(held.session, [Move(held.row_key, None, state, heritage)])
            return True

        return self._holding(row, tx, start)

    def advance(self, row: object, state: str | Enum, *, tx: object = None) -> None:
        """Move a row that is waiting, is on a timer, or whose body has failed."""
        target = self._machine.known(state)

        def advance(held: HeldRow) -> bool:
            workflows.close_steps(held.session, [self._run_to_leave(held)])
            held.move(target)
            return True

        self._holding(row, tx, advance)

    def trail(self, row: object, *, tx: object = None) -> list[Transition]:
        """Each move that the row has made, oldest first."""
        table = self._entity.table
        with self._core.db.session(tx) as session:
            shape = table.shape(session)
            moves = workflows.trail(session, self.name, shape.row_key(table.key_of(row, shape)))
        return [Transition(left, entered, to_datetime(at), run) for left, entered, at, run in moves]

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"

    def _holding(self, row: object, tx: object, change: Callable[[HeldRow], bool]) -> bool:
        table, field = self._entity.table, self._machine.field

        def hold(unit: Unit) -> tuple[bool, object]:
            held = HeldRow(self._machine, table, unit, row)
            if held.item is None:
                raise NotFound(f"{self._entity.name} has no row with the key {held.row_key}")
            return change(held), getattr(held.item, field)

        is_changed, value = self._entity.transact(tx, hold)
        table.show(row, field, value)
        return bool(is_changed)

    def _run_to_leave(self, held: HeldRow) -> int:
        place, what = held.place, f"{self._entity.name} {held.row_key}"
        if place is None:
            raise StateError(f"{what} is not in the workflow {self.name!r}: start it first")
        if place.run_id is None or place.state in self._machine.final:
            raise StateError(f"{what} has ended, as {place.state!r}, so it cannot be advanced")
        is_on_timer = place.run.task == self._machine.timer_task
        if place.run_state in (State.SCHEDULED, State.RUNNING) and not is_on_timer:
            raise StateError(
                f"{what} is not waiting: the body of {place.state!r} is {place.run_state}; "
                "try again once it has run"
            )
        return place.run_id

    def _add_task(self, handler: Callable[..., Any], name: str, options: StepOptions) -> None:
        self._core.add_task(TransactionalTask(handler, name, self._entity.table.library, **options))

    def _check(self) -> None:
        table = self._entity.table
        self._machine.known(self._machine.initial)
        shape = table.declared_shape()
        if shape is None:
            # A worker must start while the database is down, or the table gone.
            with suppress(StoreError, InvalidInput), self._core.db.session() as session:
                shape = table.shape(session)
        if shape:
            self._machine.check(shape)


def _names(states: States) -> frozenset[str]:
    return frozenset(map(state_name, [states] if isinstance(states, str | Enum) else states))


def _prune(core: Core, db: Database) -> Iterator[None]:
    """Forget the trails of ended workflows when the log of that time is forgotten."""
    kept, pruned = core.retention.log, _PRUNING_BATCH
    while kept is not None and pruned == _PRUNING_BATCH:
        with db.transaction() as session:
            before = session.now() - duration(kept, "log", least=0)
            pruned = workflows.prune(session, before, _PRUNING_BATCH)
        yield
