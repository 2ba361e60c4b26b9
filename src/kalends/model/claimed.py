"""A run as the worker that claimed it holds it, and how the worker lets go of it."""

from typing import NamedTuple

from kalends.instants import Micros
from kalends.model.runs import State


class Claimed(NamedTuple):
    id: int
    task: str
    due_at: Micros
    arguments: str
    attempts: int
    expires_at: Micros | None
    interrupted: int | None
    tenant: str
    key: str | None
    schedule_id: int | None
    schedule_key: str | None
    slot: Micros | None
    zone: str | None
    previous_slot: Micros | None
    coalesced: int | None
    origin: str | None
    trace: str | None
    waiting_since: Micros | None
    lost: int


class Ending(NamedTuple):
    state: State
    spends_attempt: bool = False
    delay: Micros | None = None
    """How long until it may be claimed again, if not when it was due."""
    error: str | None = None
    """As `AttemptError.line` writes it."""


SUCCESS = Ending(State.SUCCEEDED, spends_attempt=True)
HANDED_BACK = Ending(State.SCHEDULED)
