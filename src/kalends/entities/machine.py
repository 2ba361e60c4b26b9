"""A workflow's states, and how a row goes from one to the next.

Every move is made under the lock on the row itself, and at most one run may act on a row: any
other finds that it has been superseded, and does nothing.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from kalends.db.session import Session
from kalends.entities.shape import Shape
from kalends.entities.states import name_in, state_name
from kalends.errors import InvalidInput, did_you_mean
from kalends.instants import Micros
from kalends.model.runs import Origin, State
from kalends.store import runs, workflows
from kalends.store.runs import Produced
from kalends.store.workflows import Place


class Move(NamedTuple):
    row_key: str
    from_state: str | None
    to_state: str
    heritage: Produced
    """The run or slot whose tenant, schedule and due time the next step takes."""
    by_run: int | None = None


@dataclass
class Machine:
    name: str
    field: str
    initial: str
    final: frozenset[str]
    autostart: bool
    with_bodies: set[str]

    @property
    def timer_task(self) -> str:
        return f"{self.name}:goto"

    def task_of(self, state: str) -> str:
        return f"{self.name}.{state}"

    def has(self, state: object) -> bool:
        return state in self.with_bodies or state in self.final

    def known(self, state: object) -> str:
        name = state_name(state)
        if not self.has(name):
            hint = did_you_mean(name, self.with_bodies | self.final)
            raise InvalidInput(
                f"workflow {self.name!r} has no state {name!r}: a state needs a body, or a place "
                f"in success or failure{hint}"
            )
        return name

    def check(self, shape: Shape) -> None:
        """Refuse a workflow that does not fit its table."""
        self.known(self.initial)
        if self.field not in shape.members:
            hint = did_you_mean(self.field, shape.members)
            raise InvalidInput(f"{shape.name} has no field {self.field!r} to track{hint}")
        if not shape.key:
            raise InvalidInput(f"{shape.name} needs a primary key for a workflow to track it")
        for state in self.with_bodies | self.final:
            self.value_of(shape, state)

    def value_of(self, shape: Shape, state: str) -> object:
        """A state as the field holds it."""
        kind = shape.members[self.field].type
        if not (isinstance(kind, type) and issubclass(kind, Enum)):
            return state
        for member in kind:
            if name_in(member) == state:
                return member
        raise InvalidInput(f"the state {state!r} is not a member of {kind.__name__}")

    def first_value(self, shape: Shape, given: object) -> object:
        """A new row starts in the state that it names, if any, so an imported one can be done."""
        return given if self.has(name_in(given)) else self.value_of(shape, self.initial)

    def begin(
        self,
        session: Session,
        shape: Shape,
        keys: Sequence[Sequence[object]],
        values: Sequence[object],
        slots: Sequence[Produced] | None,
    ) -> list[int | None]:
        """Start new rows, whose fields hold `values`. Returns the first run of each."""
        heritages = slots or [heritage_of("", session.now())] * len(keys)
        moves = [
            Move(shape.row_key(key), None, self.known(value), heritage)
            for key, value, heritage in zip(keys, values, heritages, strict=True)
        ]
        if former := workflows.places(session, self.name, [move.row_key for move in moves]):
            if not slots:  # Another Scheduler in this process may have just started them.
                moves = [each for each in moves if not self._awaits(former.get(each.row_key), each)]
            # Else a deleted row had the same key, as is common in SQLite.
            reused = [move.row_key for move in moves if move.row_key in former]
            workflows.close_steps(session, [id for key in reused if (id := former[key].run_id)])
            workflows.forget_trails(session, [(self.name, key) for key in reused])
        return self.enter(session, moves)

    def enter(self, session: Session, moves: Sequence[Move]) -> list[int | None]:
        """Record moves whose rows have been written, and add the run of each new state's body."""
        steps = [
            _step(self.task_of(move.to_state), f'{{"row":{move.row_key}}}', move.heritage)
            for move in moves
            if move.to_state in self.with_bodies
        ]
        inserted = iter(runs.insert_produced(session, steps))
        run_ids = [next(inserted) if m.to_state in self.with_bodies else None for m in moves]
        places = [
            (self.name, move.heritage.tenant, move.to_state, run_id, move.row_key)
            for move, run_id in zip(moves, run_ids, strict=True)
        ]
        workflows.set_places(session, places)
        workflows.add_to_trail(
            session, [(self.name, m.from_state, m.to_state, m.by_run, m.row_key) for m in moves]
        )
        return run_ids

    def set_timer(self, session: Session, row_key: str, place: Place, to: str, at: Micros) -> None:
        arguments = f'{{"row":{row_key},"state":{json.dumps(to)}}}'
        timer = _step(self.timer_task, arguments, place.run._replace(due_at=at))
        self._stay(session, row_key, place, runs.insert_produced(session, [timer])[0])

    def end(self, session: Session, row_key: str, place: Place) -> None:
        self._stay(session, row_key, place, None)

    def place_of(self, session: Session, row_key: str) -> Place | None:
        return workflows.places(session, self.name, [row_key]).get(row_key)

    def _stay(self, session: Session, row_key: str, place: Place, run_id: int | None) -> None:
        workflows.set_places(session, [(self.name, place.run.tenant, place.state, run_id, row_key)])

    def _awaits(self, place: Place | None, move: Move) -> bool:
        """Whether the run that this move would add is there already."""
        wanted = (State.SCHEDULED, self.task_of(move.to_state))
        return place is not None and (place.run_state, place.run.task) == wanted


def heritage_of(tenant: str, now: Micros) -> Produced:
    """What the first step of a row inherits when no schedule made the row."""
    return Produced("", "", tenant, None, None, None, None, None, None, None, now)


def _step(task: str, arguments: str, heritage: Produced) -> Produced:
    return heritage._replace(task=task, arguments=arguments, origin=Origin.STEP.value)
