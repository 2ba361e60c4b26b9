"""Figures for health and charts. Every statement reads a bounded number of rows, by an index."""

import json
from datetime import date
from typing import NamedTuple

from kalends.db.session import Row, Session
from kalends.instants import Micros
from kalends.store.filters import Where

CAP = 5_000
"""Where a count stops."""

_IN_STATE = "state = :state AND state <> 'scheduled' AND state <> 'succeeded'"
_READY = "FROM kalends_runs WHERE ready_at IS NOT NULL"
# A run that was added for a time already past has only waited since it was added.
_WAITING_SINCE = "CASE WHEN created_at > {0} THEN created_at ELSE {0} END"
_LATENESS = f"started_at - {_WAITING_SINCE.format('due_at')}"
_TALLY = f"""count(*), count(*) FILTER (WHERE state = 'succeeded'),
    count(*) FILTER (WHERE state = 'failed'), avg({_LATENESS}), max({_LATENESS})"""
_COLUMNS = {
    "kalends_runs": "id, tenant, task, state, stuck, lease_until, created_at, due_at, ready_at,"
    " started_at, finished_at",
    "kalends_schedules": "tenant, key, status, wake_at, declared, lacking_since",
}


class Backlog(NamedTuple):
    runs: int
    since: Micros


class Tally(NamedTuple):
    ended: int
    succeeded: int
    failed: int
    mean_lateness: float | None
    max_lateness: Micros | None


class Survey:
    """Reads the figures of one tenant, or of all.

    The indexes on time and state do not know tenants. A small tenant is therefore read whole,
    through its own index, and a large one is picked out of a sample of everyone's rows.
    """

    def __init__(self, session: Session, tenant: str | None) -> None:
        self._session = session
        self._tenant = tenant
        self._mine = "TRUE" if tenant is None else "tenant = :tenant"
        self._small: dict[str, bool] = {}
        self.is_exact = True
        """False once something has stopped at its cap."""

    def backlogs(self) -> dict[str, Backlog]:
        """The due runs of each task."""
        since = _WAITING_SINCE.format("coalesce(ready_at, due_at)")
        figures = f"task, count(*), min({since})"
        is_suspect = "state = 'scheduled' AND ready_at IS NULL AND due_at <= {now}"
        rows = self._sample("kalends_runs", figures, is_suspect, "due_at", group="task")
        if self.reads_whole("kalends_runs"):
            rows += self._sample("kalends_runs", figures, "ready_at <= {now}", "", group="task")
        else:
            tasks = self._tasks_with_due_runs()
            is_due = "task = :task AND ready_at <= {now}"
            cap = min(CAP, 2 * CAP // (len(tasks) or 1) + 1)
            for task in tasks:
                rows += self._sample(
                    "kalends_runs", figures, is_due, "ready_at", group="task", cap=cap, task=task
                )
        backlogs: dict[str, Backlog] = {}
        for task, runs, oldest in rows:
            known = backlogs.get(task, Backlog(0, oldest))
            backlogs[task] = Backlog(known.runs + runs, min(known.since, oldest))
        return backlogs

    def running(self) -> tuple[int, int]:
        """How many runs are running, and how many of those are stuck."""
        figures = "count(*), count(*) FILTER (WHERE stuck = 1 AND lease_until >= {now})"
        [(running, stuck)] = self._sample("kalends_runs", figures, _IN_STATE, "id", state="running")
        return running, stuck

    def failed_runs(self) -> int:
        [(count,)] = self._sample("kalends_runs", "count(*)", _IN_STATE, "id DESC", state="failed")
        return int(count)

    def schedules_in(self, status: str) -> int:
        where = Where("status <> 'active'").add("status = :status", status=status)
        count = self._count("kalends_schedules", where.tenant(self._tenant, indexed=False), CAP + 1)
        self.is_exact &= count <= CAP
        return min(count, CAP)

    def oldest_due_schedule(self) -> Micros | None:
        # One that was removed from the code is on its way to `orphaned`, and is nobody's to do.
        figures = "min(wake_at) FILTER (WHERE declared IS NULL OR lacking_since IS NULL)"
        [(oldest,)] = self._sample("kalends_schedules", figures, "wake_at <= {now}", "wake_at")
        return None if oldest is None else int(oldest)

    def tallies(self, start: Micros, length: Micros) -> dict[int, Tally]:
        """For a tenant that is read whole: its ended runs, by stretch of time."""
        rows = self._sample(
            "kalends_runs",
            f"(finished_at - :start) / :length AS stretch, {_TALLY}",
            "finished_at >= :start",
            "",
            group="stretch",
            start=start,
            length=length,
        )
        return {row[0]: Tally(*row[1:]) for row in rows}

    def tally(self, start: Micros, end: Micros, cap: int) -> Tally:
        """Of the first runs to end in a stretch of time, those that are this tenant's."""
        during = "finished_at >= :start AND finished_at < :end"
        sample = _first("kalends_runs", during, "finished_at")
        sql = f"SELECT {_TALLY} FROM {sample} WHERE {self._mine}"
        return Tally(*self._session.run(sql, start=start, end=end, cap=cap, tenant=self._tenant)[0])

    def ended(self, start: Micros, end: Micros, cap: int) -> int:
        """How many runs of any tenant ended in a stretch. Only the index is read."""
        where = Where().add("finished_at >= :start AND finished_at < :end", start=start, end=end)
        return self._count("kalends_runs", where, cap, "finished_at")

    def latest_failures(self) -> list[Micros]:
        """When the newest failed runs ended."""
        sample = _first("kalends_runs", _IN_STATE, "id DESC")
        sql = f"SELECT finished_at FROM {sample} WHERE {self._mine} ORDER BY finished_at"
        return self._session.column(sql, state="failed", cap=CAP, tenant=self._tenant)

    def reads_whole(self, table: str) -> bool:
        if self._tenant is None or (self._tenant == "" and table == "kalends_runs"):
            return False
        if table not in self._small:
            where = Where().tenant(self._tenant)
            self._small[table] = self._count(table, where, CAP + 1) <= CAP
        return self._small[table]

    def _sample(
        self,
        table: str,
        figures: str,
        condition: str,
        order: str,
        *,
        group: str = "",
        cap: int = CAP,
        **values: object,
    ) -> list[Row]:
        """Figures over this tenant's rows among the first that meet a condition."""
        if self.reads_whole(table):
            source, kept = _first(table, str(Where().tenant(self._tenant)), "tenant"), condition
        else:
            source, kept = _first(table, condition, order), self._mine
            where = Where(condition)
            where.values.update(values)
            self.is_exact &= self._count(table, where, cap + 1, order) <= cap
        sql = f"SELECT {figures} FROM {source} WHERE {kept}" + (group and f" GROUP BY {group}")
        return self._session.run(sql, cap=cap, tenant=self._tenant, **values)

    def _count(self, table: str, where: Where, cap: int, order: str = "") -> int:
        ordered = order and f"ORDER BY {order}"
        sql = (
            f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {where} {ordered} LIMIT :cap) AS s"
        )
        return int(self._session.value(sql, cap=cap, **where.values))

    def _tasks_with_due_runs(self) -> list[str]:
        # Steps from each task to the next, as there are few tasks among many runs.
        return self._session.column(
            f"""WITH RECURSIVE tasks (name) AS (
                SELECT min(task) {_READY}
                UNION ALL
                SELECT (SELECT min(task) {_READY} AND task > tasks.name)
                FROM tasks WHERE tasks.name IS NOT NULL
            )
            SELECT name FROM tasks
            WHERE (SELECT min(ready_at) {_READY} AND task = tasks.name) <= {{now}}"""
        )


def list_ends(
    session: Session, tenant: str | None, most: int
) -> list[tuple[str, str, date | None]]:
    """The tenant, name and last day of the first holiday lists."""
    where = Where().tenant(tenant, indexed=False)
    rows = session.run(
        f"""SELECT tenant, name, days FROM kalends_holiday_lists WHERE {where}
        ORDER BY tenant, name LIMIT :most""",
        most=most,
        **where.values,
    )
    ends = ((tenant, name, max(json.loads(days), default=None)) for tenant, name, days in rows)
    return [(tenant, name, date.fromisoformat(day) if day else None) for tenant, name, day in ends]


def _first(table: str, condition: str, order: str) -> str:
    return f"""(SELECT {_COLUMNS[table]} FROM {table} WHERE {condition}
        ORDER BY {order} LIMIT :cap) AS sample"""
