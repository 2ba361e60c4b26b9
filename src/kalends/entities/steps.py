"""A workflow's runs: a state's body, or a timed move, in one transaction with the row."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from kalends.entities.machine import Machine, Move
from kalends.entities.states import Goto, name_in
from kalends.entities.table import Table
from kalends.errors import InvalidInput
from kalends.instants import duration
from kalends.model.claimed import Ending
from kalends.model.runs import State
from kalends.store import workflows
from kalends.tasks.context import Context
from kalends.tasks.signals import Fail
from kalends.tasks.signature import Signature, is_async
from kalends.worker.transactions import Unit


class WrongState(InvalidInput, Fail):
    """Fails the run at once, since another attempt would end the same way."""


class HeldRow:
    """A row under its lock, and its place in a workflow."""

    def __init__(self, machine: Machine, table: Table, unit: Unit, row: object) -> None:
        self.shape = shape = table.shape(unit.session)
        machine.check(shape)
        key = table.key_of(row, shape)
        self.row_key = shape.row_key(key)
        self.item = table.lock(unit, shape.typed_key(key))
        self.place = machine.place_of(unit.session, self.row_key)
        self.session = unit.session
        self._machine = machine
        self._save = partial(table.save, unit, self.item)

    @property
    def state(self) -> Any:
        """What the row's own field says."""
        return name_in(getattr(self.item, self._machine.field))

    def write(self, state: str) -> None:
        """Save the item, in this state."""
        setattr(self.item, self._machine.field, self._machine.value_of(self.shape, state))
        self._save()

    def move(self, state: str, by_run: int | None = None) -> None:
        assert self.place is not None
        self.write(state)
        heritage = self.place.run._replace(due_at=self.session.now())
        move = Move(self.row_key, self.place.state, state, heritage, by_run)
        self._machine.enter(self.session, [move])


class Steps:
    """Makes the handlers of a workflow's tasks."""

    def __init__(self, machine: Machine, table: Table, waiting_overlaps: bool) -> None:
        self._machine = machine
        self._table = table
        self._waiting_overlaps = waiting_overlaps

    def timer(self, ctx: Context, row: Any, state: str) -> None:
        if held := self._take(ctx, row):
            held.move(self._known(state), ctx.run_id)

    def handler_for(self, body: Callable[..., Any], name: str) -> Callable[..., Any]:
        call = _caller_of(body, name)

        def step(ctx: Context, row: Any) -> None:
            if held := self._take(ctx, row):
                self._follow(ctx, held, call(held.item, ctx))

        async def async_step(ctx: Context, row: Any) -> None:
            thread = ctx.tx.thread
            if held := await thread.run(partial(self._take, ctx, row)):
                await thread.run(partial(self._follow, ctx, held, await call(held.item, ctx)))

        return async_step if is_async(body) else step

    def _take(self, ctx: Context, row: Any) -> HeldRow | None:
        """Lock the row. None if it is no longer where this run was added for."""
        held = HeldRow(self._machine, self._table, ctx.transaction.begin(), row)
        if held.place is None or held.place.run_id != ctx.run_id:
            return None
        if held.item is None:
            self._machine.end(held.session, held.row_key, held.place)
        elif held.state != held.place.state:
            # The application has set the field itself, say to void a bill. The row is the truth.
            held.move(self._known(held.state))
        else:
            return held
        return None

    def _follow(self, ctx: Context, held: HeldRow, answer: object) -> None:
        """Do what a body has returned."""
        machine, place, session = self._machine, held.place, held.session
        assert place is not None
        if answer is None and held.state != place.state:
            answer = held.state
        if answer is None:
            held.write(place.state)
            if place.state in machine.final:
                machine.end(session, held.row_key, place)
            else:
                self._wait(ctx, held)
            return
        if place.state in machine.final:
            raise WrongState(f"{place.state!r} is a final state, so its body must return None")
        state = self._known(answer.state if isinstance(answer, Goto) else answer)
        if isinstance(answer, Goto) and (delay := duration(answer.after, "after", least=0)):
            held.write(place.state)
            machine.set_timer(session, held.row_key, place, state, session.now() + delay)
        else:
            held.move(state, ctx.run_id)

    def _wait(self, ctx: Context, held: HeldRow) -> None:
        ctx.transaction.ending = Ending(State.WAITING)
        if not self._waiting_overlaps:
            workflows.exempt_from_overlap(held.session, ctx.run_id)

    def _known(self, state: object) -> str:
        try:
            return self._machine.known(state)
        except InvalidInput as error:
            raise WrongState(str(error)) from None


def _caller_of(body: Callable[..., Any], name: str) -> Callable[[Any, Context], Any]:
    """A body takes the item and, if it wants, the context: in that order, unless annotated."""
    names = list(inspect.signature(body).parameters)
    try:
        inspect.signature(body).bind(*names[:2] or ["item"])
    except TypeError:
        raise InvalidInput(f"the body of {name} must take (item) or (item, ctx)") from None
    if Signature(name, body, {}).context_parameters == names[:1]:
        return lambda item, ctx: body(*(ctx, item)[: len(names)])
    return lambda item, ctx: body(*(item, ctx)[: len(names)])
