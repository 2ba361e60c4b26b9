"""Figures for health and charts. Every statement reads a bounded number of rows, by an index."""

import json
from datetime import date
from typing import NamedTuple

from kalends.db.session import Row, Session
from kalends.instants import Micros
from kalends.store.filters import Where

CAP = 5_000
"""Where a count stops."""

_READY = "FROM kalends_runs WHERE ready_at IS NOT NULL"
# A run that was added for a time already past has only waited since it was added.
_WAITING_SINCE = "CASE WHEN created_at > {0} THEN created_at ELSE {0} END"
_LATENESS = f"started_at - {_WAITING_SINCE.format('due_at')}"
_TALLY = f"""count(*), count(*) FILTER (WHERE state = 'succeeded'),
    count(*) FILTER (WHERE state = 'failed'), avg({_LATENESS}), max({_LATENESS})"""
_STARTS = "(SELECT CAST(value AS bigint) AS start FROM {texts:starts}) AS starts"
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

    The indexes on due work do not know tenants. A small tenant is therefore read whole, through
    its own index, and a large one is picked out of a sample of everyone's rows. The default
    tenant's runs are in no index of their own, and are always picked out of a sample.
    """

    def __init__(self, session: Session, tenant: str | None) -> None:
        self._session = session
        self._tenant = tenant
        self._mine = "TRUE" if tenant is None else "tenant = :tenant"
        self._own = str(Where().tenant(tenant))
        self._named = named = self._own if tenant else "TRUE"
        self._in_state = (
            f"{named} AND state = :state AND state <> 'scheduled' AND state <> 'succeeded'"
        )
        self._small: dict[str, bool] = {}
        self.is_exact = True
        """False once something has stopped at its cap."""

    def backlogs(self) -> dict[str, Backlog]:
        """The due runs of each task."""
        since = _WAITING_SINCE.format("coalesce(ready_at, due_at)")
        figures = f"task, count(*), min({since})"
        is_suspect = "state = 'scheduled' AND ready_at IS NULL AND due_at <= {now}"
        rows = self._due("kalends_runs", figures, is_suspect, "due_at", group="task")
        if self._reads_whole("kalends_runs"):
            rows += self._due("kalends_runs", figures, "ready_at <= {now}", "", group="task")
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
        [(running, stuck)] = self._sample(
            "kalends_runs", figures, self._in_state, "id", state="running"
        )
        return running, stuck

    def failed_runs(self) -> int:
        [(count,)] = self._sample(
            "kalends_runs", "count(*)", self._in_state, "id DESC", state="failed"
        )
        return int(count)

    def schedules_in(self, status: str) -> int:
        condition = f"status <> 'active' AND status = :status AND {self._mine}"
        count = self._count("kalends_schedules", condition, "tenant, key", CAP + 1, status=status)
        self.is_exact &= count <= CAP
        return min(count, CAP)

    def undeclared_schedules(self) -> int:
        """Those on their way to `orphaned`."""
        figures = "count(*) FILTER (WHERE declared IS NOT NULL AND status = 'active')"
        [(count,)] = self._due(
            "kalends_schedules", figures, "lacking_since IS NOT NULL", "lacking_since"
        )
        return int(count)

    def oldest_due_schedule(self) -> Micros | None:
        # One that was removed from the code is on its way to `orphaned`, and is nobody's to do.
        figures = "min(wake_at) FILTER (WHERE declared IS NULL OR lacking_since IS NULL)"
        [(oldest,)] = self._due("kalends_schedules", figures, "wake_at <= {now}", "wake_at")
        return None if oldest is None else int(oldest)

    def tallies(self, starts: range, cap: int) -> dict[Micros, Tally]:
        """The runs that ended in the stretch from each start: the first `cap` of all."""
        rows = self._session.run(
            f"""SELECT (finished_at - :start) / :length AS stretch, {_TALLY}
            FROM {_first("kalends_runs", self._during(":start", ":span"), "finished_at")}
            WHERE {self._mine} GROUP BY stretch""",
            start=starts.start,
            span=len(starts) * starts.step,
            length=starts.step,
            cap=cap,
            tenant=self._tenant,
        )
        return {starts[row[0]]: Tally(*row[1:]) for row in rows}

    def sampled_tallies(self, starts: range, cap: int) -> dict[Micros, Tally]:
        """The same for the first `cap` runs of each stretch."""
        rows = self._session.run(
            f"""SELECT start, {_TALLY} FROM {_STARTS} CROSS JOIN kalends_runs
            WHERE id {{in_query}} SELECT id {self._first_ended()} {{end}} AND {self._mine}
            GROUP BY start""",
            **self._stretches(starts, cap),
        )
        return {row[0]: Tally(*row[1:]) for row in rows}

    def ended(self, starts: range, cap: int) -> dict[Micros, int]:
        """How many runs the tallies have to choose from in each stretch. Only an index is read."""
        count = f"SELECT count(*) FROM (SELECT 1 {self._first_ended()}) AS s"
        sql = f"SELECT start, ({count}) FROM {_STARTS}"
        return dict(self._session.run(sql, **self._stretches(starts, cap)))

    def latest_failures(self, since: Micros) -> list[Micros]:
        """When the newest failed runs ended, if not before an instant."""
        sample = _first("kalends_runs", self._in_state, "id DESC")
        sql = f"SELECT finished_at FROM {sample} WHERE {self._mine} AND finished_at >= :since"
        ends = self._session.column(sql, state="failed", cap=CAP, tenant=self._tenant, since=since)
        return sorted(ends)

    def _during(self, start: str, length: str) -> str:
        return f"{self._named} AND finished_at >= {start} AND finished_at < {start} + {length}"

    def _first_ended(self) -> str:
        during = self._during("start", ":length")
        return f"FROM kalends_runs WHERE {during} ORDER BY finished_at LIMIT :cap"

    def _stretches(self, starts: range, cap: int) -> dict[str, object]:
        return {"starts": list(starts), "length": starts.step, "cap": cap, "tenant": self._tenant}

    def _reads_whole(self, table: str) -> bool:
        if self._tenant is None or (self._tenant == "" and table == "kalends_runs"):
            return False
        if table not in self._small:
            self._small[table] = self._count(table, self._own, "tenant", CAP + 1) <= CAP
        return self._small[table]

    def _due(
        self, table: str, figures: str, condition: str, order: str, group: str = ""
    ) -> list[Row]:
        """Figures over this tenant's rows, by a condition whose index does not know tenants."""
        if not self._reads_whole(table):
            return self._sample(table, figures, condition, order, group)
        return self._figures(figures, _first(table, self._own, "tenant"), condition, group, CAP)

    def _sample(
        self,
        table: str,
        figures: str,
        condition: str,
        order: str,
        group: str = "",
        cap: int = CAP,
        **values: object,
    ) -> list[Row]:
        """Figures over this tenant's rows among the first that meet a condition."""
        self.is_exact &= self._count(table, condition, order, cap + 1, **values) <= cap
        source = _first(table, condition, order)
        return self._figures(figures, source, self._mine, group, cap, **values)

    def _figures(
        self, figures: str, source: str, kept: str, group: str, cap: int, **values: object
    ) -> list[Row]:
        sql = f"SELECT {figures} FROM {source} WHERE {kept}" + (group and f" GROUP BY {group}")
        return self._session.run(sql, cap=cap, tenant=self._tenant, **values)

    def _count(self, table: str, condition: str, order: str, cap: int, **values: object) -> int:
        rows = f"SELECT 1 FROM {table} WHERE {condition} ORDER BY {order} LIMIT :cap"
        sql = f"SELECT count(*) FROM ({rows}) AS s"
        return int(self._session.value(sql, cap=cap, tenant=self._tenant, **values))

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
