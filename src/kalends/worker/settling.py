"""A worker's duties done in turn on the caller's thread, until nothing is due."""

from contextvars import copy_context
from time import monotonic

from kalends.instants import SECOND, Micros
from kalends.operations.core import Core
from kalends.store import claims
from kalends.store.outlook import Outlook, look
from kalends.threads import event_loop
from kalends.worker.attempt import Attempt, Lease
from kalends.worker.presence import Presence
from kalends.worker.producer import Producer
from kalends.worker.recording import record, report
from kalends.worker.steward import Steward
from kalends.worker.sweeper import Sweeper


class Settler:
    """Counts as one live worker for as long as its last settling is within a lease."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.presence = Presence(core, core.db)
        self._producer = Producer(self.presence, None)
        self._steward = Steward(self.presence)

    def settle(self, *, raises: bool) -> None:
        for prepare in self._core.on_worker_start:
            prepare()
        self.presence.announce()
        self._steward.make_round()
        Sweeper(self.presence).turn()
        while self._do_what_is_due(self._look(), raises):
            pass
        for _ in self._steward.prune():
            pass

    def next_due(self) -> Micros | None:
        outlook = self._look()
        times = (outlook.schedules, outlook.suspects, *outlook.tasks.values())
        return min((at for at in times if at is not None and at > outlook.now), default=None)

    def _look(self) -> Outlook:
        with self._core.db.session() as session:
            outlook = look(session, list(self._core.tasks), self.presence.reach())
        self.presence.set_time(outlook.now)
        return outlook

    def _do_what_is_due(self, outlook: Outlook, raises: bool) -> bool:
        """Runs go first: a worker would have ended them before their schedules' next slots."""
        now = outlook.now
        due = sorted((at, task) for task, at in outlook.tasks.items() if at <= now)
        if due and self._run({task: 1 for _, task in due[:32]}, raises):
            return True
        if outlook.suspects is not None and outlook.suspects <= now and self._run({}, raises):
            return True
        is_due = outlook.schedules is not None and outlook.schedules <= now
        return is_due and self._producer.produce() > 0

    def _run(self, quotas: dict[str, int], raises: bool) -> bool:
        """Run the oldest due run of these tasks, or else a suspect. False if there was none."""
        db, clock = self._core.db, self._core.db.clock
        lease = Lease(self.presence, (lambda: clock() / SECOND) if clock else monotonic)
        with db.transaction() as session:
            if quotas:
                runs = claims.claim(session, lease.terms, quotas, 1)
            else:
                runs = claims.claim_suspects(session, lease.terms, list(self._core.tasks), 1)
        for attempt in lease.take(runs):
            _call(attempt)
            with db.transaction() as session:
                lost = record(session, [attempt])
            report(self._core, [attempt], lost)
            if attempt.error and (raises or isinstance(attempt.error, KeyboardInterrupt)):
                raise attempt.error
        return bool(runs)


def _call(attempt: Attempt) -> None:
    if not attempt.task.is_async:
        copy_context().run(attempt.call)
        return
    import asyncio

    async def call() -> None:
        await attempt.call_async(asyncio.current_task())

    asyncio.run_coroutine_threadsafe(call(), event_loop()).result()
