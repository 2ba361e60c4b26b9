"""One attempt at a run: calling its handler, and deciding what that call amounts to."""

import logging
import random
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from time import monotonic
from typing import Any, Literal, TypeAlias

from kalends.instants import SECOND, Micros
from kalends.limits import storable
from kalends.model.claimed import HANDED_BACK, SUCCESS, Claimed, Ending
from kalends.model.runs import AttemptError, State
from kalends.store.claims import Terms
from kalends.tasks.context import Context
from kalends.tasks.scopes import enter, enter_async
from kalends.tasks.signals import Fail, Retry, Wait
from kalends.tasks.task import Task
from kalends.threads import event_loop
from kalends.worker.presence import Presence, new_token
from kalends.worker.transactions import HandlerTransaction, TransactionalTask

log = logging.getLogger("kalends.runs")

Stop: TypeAlias = Literal["interrupt", "lost lease", "shutdown"]

_TRACEBACK_CHARACTERS = 16_000
_SECONDS_TO_NOTICE = 1.0
"""How long a coroutine has to see `ctx.cancelled` and stop by itself, before it is cancelled."""


class Lease:
    """The runs claimed together under one token."""

    __slots__ = ("attempts", "claimed_at", "good_until", "open", "presence", "terms", "timer")

    def __init__(self, presence: Presence, timer: Callable[[], float] = monotonic) -> None:
        self.presence = presence
        self.terms = Terms(presence.id, new_token(), presence.core.lease)
        self.timer = timer
        self.claimed_at = timer()
        # Counted from before the claim was sent, so it ends no later than the database's own.
        self.good_until = self.claimed_at + self.terms.lease / SECOND
        self.attempts: list[Attempt] = []
        self.open = 0

    def take(self, runs: list[Claimed]) -> "list[Attempt]":
        tasks = self.presence.core.tasks
        attempts = [Attempt(run, tasks[run.task], self) for run in runs]
        self.attempts += attempts
        self.open += len(attempts)
        return attempts


class Attempt:
    # Defaults on the class, as most attempts never change them, and there are very many attempts.
    ending: Ending | None = None
    error: BaseException | None = None
    started: float | None = None
    seconds = 0.0
    stop: Stop | None = None
    is_recorded = False
    is_marked_stuck = False
    _noticed = False
    _alarm: Any = None
    _coroutine: Any = None
    _transaction: HandlerTransaction | None = None

    def __init__(self, run: Claimed, task: Task[..., Any], lease: Lease) -> None:
        self.run = run
        self.task = task
        self.lease = lease

    @property
    def is_committed(self) -> bool:
        """Whether its ending is already stored, by its handler's own transaction."""
        return self._transaction is not None and self._transaction.is_committed

    def now(self) -> Micros:
        return self.lease.presence.now()

    def is_cancelled(self) -> bool:
        is_safe = self._transaction is not None and self._transaction.keeps_others_out
        if self.stop or (self.lease.timer() > self.lease.good_until and not is_safe):
            self._noticed = True
        return self._noticed or self.is_overdue()

    def is_overdue(self) -> bool:
        return bool(self.task.timeout and self.started) and self._seconds_left() <= 0

    def ask_to_stop(self, reason: Stop) -> None:
        """Tell the handler, from any thread."""
        if self.stop is None:
            self.stop = reason
            if (coroutine := self._coroutine) and not (loop := coroutine.get_loop()).is_closed():
                delay = 0.1 if reason == "shutdown" else _SECONDS_TO_NOTICE
                loop.call_soon_threadsafe(loop.call_later, delay, coroutine.cancel)

    def call(self) -> None:
        """Run a `def` handler on this thread."""
        if self._may_start():
            try:
                self._invoke()
            except BaseException as error:
                self._conclude(error)
            else:
                self._conclude(None)

    async def call_async(self, running_as: Any) -> None:
        """Run an `async def` handler within the asyncio task `running_as`."""
        self._coroutine = running_as
        if self._may_start():
            if self.task.timeout:
                self._set_alarm()
            try:
                await self._invoke_async()
            except GeneratorExit:
                raise
            except BaseException as error:
                if running_as.cancelling() and not self.is_overdue():
                    self.stop, self._noticed = self.stop or "shutdown", True
                self._conclude(error)
            else:
                self._conclude(None)
            if self._alarm:
                self._alarm.cancel()
        self._coroutine = None

    def _seconds_left(self) -> float:
        """Of its timeout. Waiting for a turn to hold a transaction uses none of it."""
        now = monotonic()
        waited = self._transaction.seconds_waited(now) if self._transaction else 0
        return (self.task.timeout or 0) / SECOND - (now - (self.started or now) - waited)

    def _set_alarm(self) -> None:
        left = self._seconds_left() + 0.001
        self._alarm = self._coroutine.get_loop().call_later(left, self._ring)

    def _ring(self) -> None:
        if self.is_overdue():
            self._coroutine.cancel()
        else:
            self._set_alarm()

    def _may_start(self) -> bool:
        run, lease = self.run, self.lease
        if run.interrupted or self.stop == "interrupt":
            self.ending = Ending(State.CANCELLED)
        elif self.stop or lease.timer() > lease.good_until:
            self.ending = HANDED_BACK  # It may be another worker's by now.
        elif run.expires_at is not None and self.now() > run.expires_at:
            self.ending = Ending(State.EXPIRED)
        else:
            self.started = monotonic()
            return True
        return False

    def _invoke(self) -> None:
        core, task = self.lease.presence.core, self.task
        arguments = task.signature.load(self.run.arguments)
        if not self._is_wrapped():
            if task.signature.context_parameters:
                self._context_in(arguments)
            _finish(task.function(**arguments))
            return
        context = self._context_in(arguments)
        with ExitStack() as stack:
            for around in core.around_handlers:
                stack.enter_context(around(context))
            if isinstance(task, TransactionalTask):
                stack.enter_context(self._transaction_for(task, context).around())
            context.scope = core.scope and enter(stack, core.scope())
            _finish(task.function(**arguments))

    def _invoke_async(self) -> Awaitable[object]:
        task = self.task
        arguments = task.signature.load(self.run.arguments)
        if self._is_wrapped():
            return self._invoke_async_in(self._context_in(arguments), arguments)
        if task.signature.context_parameters:
            self._context_in(arguments)
        call: Awaitable[object] = task.function(**arguments)
        return call

    async def _invoke_async_in(self, context: Context, arguments: dict[str, Any]) -> None:
        core = self.lease.presence.core
        async with AsyncExitStack() as stack:
            for around in core.around_handlers:
                stack.enter_context(around(context))
            if isinstance(self.task, TransactionalTask):
                transaction = self._transaction_for(self.task, context)
                await stack.enter_async_context(transaction.around_async())
            context.scope = core.scope and await enter_async(stack, core.scope())
            await self.task.function(**arguments)

    def _is_wrapped(self) -> bool:
        core = self.lease.presence.core
        return bool(core.scope or core.around_handlers or self.task.transactional)

    def _context_in(self, arguments: dict[str, Any]) -> Context:
        context = Context(self)
        arguments.update(dict.fromkeys(self.task.signature.context_parameters, context))
        return context

    def _transaction_for(
        self, task: TransactionalTask[..., Any], context: Context
    ) -> HandlerTransaction:
        db = self.lease.presence.core.db
        self._transaction = HandlerTransaction(db, task.library, self._commit)
        context.transaction = self._transaction
        return self._transaction

    def _commit(self, transaction: HandlerTransaction, wait: Wait | None) -> None:
        """Commit only if the handler has done its work, in time, and the run is still ours."""
        if wait:
            transaction.ending = _waiting(wait)
        may_commit = not (self._noticed or self.is_overdue())
        if not (may_commit and transaction.commit(self.run.id, self.lease.terms.token)):
            self._noticed = True  # So that what is undone is never called a success.

    def _conclude(self, error: BaseException | None) -> None:
        self.seconds = monotonic() - (self.started or 0)
        if self._transaction and self._transaction.is_committed:
            self.ending = self._transaction.ending
            if isinstance(error, Exception) and not isinstance(error, Wait):
                log.warning("Run %d (%s) raised after its commit", *self.run[:2], exc_info=error)
        elif self._transaction and self._transaction.could_not_begin:
            self.ending = Ending(State.SCHEDULED, delay=SECOND)  # An outage spends no attempt.
        else:
            self.ending = self._ending_after(error)

    def _ending_after(self, error: BaseException | None) -> Ending:
        timeout = self.task.timeout
        if timeout and self.is_overdue() and self.stop != "interrupt":
            late = TimeoutError(f"the handler ran past its timeout of {timeout / SECOND:g} s")
            late.__cause__ = error
            return self._failure(late)
        if self.stop == "interrupt" and (self._noticed or error):
            return Ending(State.CANCELLED, spends_attempt=True)
        if self._noticed:
            return HANDED_BACK  # It was told to stop, so returning does not mean done.
        if error is None:
            return SUCCESS
        return _waiting(error) if isinstance(error, Wait) else self._failure(error)

    def _failure(self, error: BaseException) -> Ending:
        self.error = error
        number = self.run.attempts + 1
        trace = "".join(traceback.format_exception(error))[-_TRACEBACK_CHARACTERS:]
        kind = type(error).__name__
        trace = storable(trace, _TRACEBACK_CHARACTERS)
        line = AttemptError.line(number, self.now(), kind, storable(_message(error)), trace)
        if isinstance(error, Fail) or number >= self.task.attempts:
            return Ending(State.FAILED, True, error=line)
        delay = error.after if isinstance(error, Retry) else None
        if delay is None:
            delay = round(self.task.backoff.after(number) * random.uniform(0.75, 1))
        return Ending(State.SCHEDULED, True, delay, line)


def _waiting(signal: Wait) -> Ending:
    return Ending(State.WAITING, delay=signal.recheck)


def _finish(result: object) -> None:
    """A decorator can hide that a handler is async. Its work must still be done."""
    if result is not None and isinstance(result, Awaitable):
        from asyncio import run_coroutine_threadsafe

        async def awaited() -> None:
            await result

        run_coroutine_threadsafe(awaited(), event_loop()).result()


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message could not be made)"
