"""How many runs to claim: enough to keep short handlers fed, and no hoard of long ones."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping

_WINDOW_SECONDS = 0.05
QUICK_SECONDS = 0.025
_MOST_TASKS_PER_CLAIM = 32


class Appetite:
    """For one queue. Beyond its seats, it wants of each task what it can start in about 100 ms."""

    def __init__(self, seats: int, batch: int) -> None:
        self._seats = seats
        self._batch = batch
        self.held: Counter[str] = Counter()
        self._recent: deque[tuple[float, Counter[str]]] = deque()

    def note_quick_endings(self, tasks: Iterable[str], now: float) -> None:
        self._recent.append((now, Counter(tasks)))
        self._forget(now)

    def order(self, due: Mapping[str, int], now: float) -> tuple[dict[str, int], int]:
        """Of the tasks with something due: a quota for each, and the most to claim in all."""
        self._forget(now)
        ended: Counter[str] = Counter()
        for _, counts in self._recent:
            ended.update(counts)
        ahead = {task: 2 * min(count, self._batch) for task, count in ended.items()}
        most = min(self._batch, self._seats + sum(ahead.values()) - self.held.total())
        quotas = {
            task: min(most, self._seats + ahead.get(task, 0) - self.held[task])
            for task in sorted(due, key=due.__getitem__)[:_MOST_TASKS_PER_CLAIM]
        }
        return {task: quota for task, quota in quotas.items() if quota > 0}, most

    def has_seat(self) -> bool:
        return self.held.total() < self._seats or bool(self._recent)

    def _forget(self, now: float) -> None:
        while self._recent and self._recent[0][0] < now - _WINDOW_SECONDS:
            self._recent.popleft()
