"""Before a deploy: what is stored that this code could not run."""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from kalends.errors import InvalidInput, KalendsError, did_you_mean
from kalends.model.health import Finding
from kalends.model.records import Status
from kalends.model.runs import State
from kalends.operations.core import Core
from kalends.operations.defining import check_provider, row_for
from kalends.operations.health import expiring
from kalends.operations.lookup import UNREADABLE
from kalends.operations.timetables import Timetables
from kalends.planning.timetable import read_timing
from kalends.store import inventory, schedule_search, statistics
from kalends.store.schedule_search import ScheduleFilter
from kalends.store.schedules import Stored

_AT_A_TIME = 2_000
_NAMED = 5
_EVERY_LIST = 2**31 - 1


class _Fault(NamedTuple):
    kind: str
    about: str
    """The task, entity, provider or list."""
    cause: str
    severity: Literal["error", "warning"] = "error"


def check(core: Core) -> list[Finding]:
    """Errors first. Rows with the same fault are one finding. No handler or provider is called."""
    judge, findings = _Judge(core), _Findings()
    for row, timetables in _schedules(core):
        name = repr(row.key) + (f" of tenant {row.tenant!r}" if row.tenant else "")
        for fault in judge.schedule(row, timetables):
            findings.add("schedule", name, fault)
    for run in _runs(core):
        if misfit := judge.call(run.task, run.arguments):
            if run.state == State.FAILED:
                findings.add("failed run", str(run.id), misfit._replace(severity="warning"))
            else:
                findings.add("run", str(run.id), misfit)
    with core.db.session() as session:
        lists = expiring(statistics.list_ends(session, None, _EVERY_LIST), session.now())
    ending = [Finding("warning", "expiring_list", each.name, str(each)) for each in lists]
    return sorted([*findings, *ending], key=lambda finding: finding.severity != "error")


class _Judge:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.call = lru_cache(maxsize=1024)(self._call)
        self._is_gone = cache(lambda name: core.entities[name].is_gone(core.db))

    def schedule(self, row: Stored, timetables: Timetables | None) -> Iterator[_Fault]:
        if row.declared is not None and row.declared not in self._core.declared:
            cause = "this code no longer declares it, so it will stop and become orphaned"
            yield _Fault("undeclared", "", cause, "warning")
            return
        judge = self._template if row.entity else self.call
        fault = judge(row.entity or row.task or "", row.arguments)
        yield from filter(None, (fault, self._timing(row, timetables)))

    def _call(self, name: str, arguments: str) -> _Fault | None:
        task = self._core.tasks.get(name)
        if task is None:
            hint = did_you_mean(name, self._core.tasks) or ": keep it, or name it in aliases="
            return _Fault("unknown_task", name, f"this code has no task {name!r}{hint}")
        try:
            task.signature.load(arguments)
        except Exception as error:  # The validators of the application's own models run here.
            return _Fault("arguments", name, str(error))
        return None

    def _template(self, name: str, values: str) -> _Fault | None:
        entity: Any = self._core.entities.get(name)
        if entity is None:
            hint = did_you_mean(name, self._core.entities)
            return _Fault("unknown_entity", name, f"this code has no entity {name!r}{hint}")
        if self._is_gone(name):
            return _Fault("missing_table", name, f"the table of the entity {name!r} does not exist")
        try:
            entity.template(**json.loads(values))
        except UNREADABLE as error:
            return _Fault("template", name, str(error))
        return None

    def _timing(self, row: Stored, timetables: Timetables | None) -> _Fault | None:
        try:
            timing, _ = read_timing(row.timing), row.ledger
            if timetables is None:
                with self._core.db.session() as session:
                    timetables = Timetables(self._core, session, [row])
            for name in sorted(timing.stored_lists - timetables.lists.get(row.tenant, {}).keys()):
                return _Fault("missing_list", name, f"there is no holiday list {name!r}")
            timetables.without_asking(row)
        except (KalendsError, *UNREADABLE) as error:
            return _Fault("unreadable", "", f"the stored form cannot be read ({error})")
        try:
            check_provider(self._core, timing)
        except InvalidInput as error:
            return _Fault("provider", row.provider or "", str(error))
        return None


class _Findings:
    """Keeps the first cause of each fault, and a few of the rows that have it."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, str], tuple[_Fault, list[str], int]] = {}

    def add(self, noun: str, name: str, fault: _Fault) -> None:
        group = (noun, fault.kind, fault.about)
        first, names, count = self._seen.get(group, (fault, [], 0))
        self._seen[group] = (first, [*names, name][:_NAMED], count + 1)

    def __iter__(self) -> Iterator[Finding]:
        for (noun, _, _), (fault, names, count) in self._seen.items():
            others = f" and {count - len(names):,} more" if count > len(names) else ""
            rows = f"{noun.capitalize()}{'s' * (count > 1)} {', '.join(names)}{others}"
            sentence = f"{rows}: {fault.cause}" + ("" if fault.cause.endswith("?") else ".")
            yield Finding(fault.severity, fault.kind, fault.about, sentence, count)


def _schedules(core: Core) -> Iterator[tuple[Stored, Timetables | None]]:
    """The schedules as they will be once this code's workers have stored what it declares."""
    declared = {(each.tenant, each.key): row_for(each) for each in core.declared.values()}
    after = None
    while True:
        with core.db.session() as session:
            page = schedule_search.page(session, ScheduleFilter(), limit=_AT_A_TIME, after=after)
            try:
                timetables = Timetables(core, session, page)
            except UNREADABLE:
                timetables = (
                    None  # Each row then reads its own lists, which shows the one at fault.
                )
        if not page:
            break
        for row in page:
            if row.declared in core.declared:
                # Its declaration has not changed, so any edits by an operator stand.
                declared.pop((row.tenant, row.key), None)
            is_over = row.status in (Status.RETIRED, Status.ORPHANED)
            if not is_over and (row.tenant, row.key) not in declared:
                yield row, timetables
        after = page[-1].tenant, page[-1].key
    yield from ((row, None) for row in declared.values())


def _runs(core: Core) -> Iterator[inventory.Brief]:
    after = 0
    while True:
        with core.db.session() as session:
            page = inventory.pending_runs(session, after, _AT_A_TIME)
        if not page:
            return
        yield from page
        after = page[-1].id
