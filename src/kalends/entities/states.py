"""The values that a workflow's bodies return, and that its trail is made of."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum

from kalends.errors import InvalidInput
from kalends.instants import duration
from kalends.limits import check_key


@dataclass(frozen=True, slots=True)
class Goto:
    """Stay in this state for `after`, then move to another, unless `advance` comes first."""

    state: str | Enum
    after: timedelta | float = timedelta()

    def __post_init__(self) -> None:
        state_name(self.state)
        duration(self.after, "after", least=0)


@dataclass(frozen=True, slots=True)
class Transition:
    from_state: str | None
    """None where the workflow started."""
    to_state: str
    at: datetime
    run_id: int | None
    """The run that made the move; None for a start, and for `advance`."""


def name_in(value: object) -> object:
    """An enum's member goes by its value if that is a string, and otherwise by its name."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    return value


def state_name(state: object) -> str:
    name = name_in(state)
    if not isinstance(name, str):
        raise InvalidInput(f"a state is a string or a member of an enum, not {state!r:.60}")
    return check_key(name, "a state")
