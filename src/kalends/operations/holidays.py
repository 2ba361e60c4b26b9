"""`app.holidays`: lists of days, kept in the database."""

import os
from collections.abc import Callable, Mapping
from datetime import date, datetime

from kalends.db.session import Session
from kalends.errors import InvalidInput, NotFound, did_you_mean
from kalends.instants import Micros
from kalends.limits import check_count, check_key, check_tenant, check_text, storable
from kalends.model.records import Status
from kalends.operations.core import Core
from kalends.operations.defining import is_readable, life_of
from kalends.operations.revising import Revision, with_ledger, write_revisions
from kalends.operations.timetables import Timetables, lists_used
from kalends.planning import edits
from kalends.planning.timetable import read_timing
from kalends.store import holidays as store
from kalends.store import schedules
from kalends.store.schedules import Stored

Days = Mapping[date, str]


class HolidayLists:
    def __init__(self, core: Core, who: str = "application") -> None:
        self._core = core
        self._who = who

    def load(
        self,
        name: str,
        path: str | os.PathLike[str],
        *,
        match: str | None = None,
        day_first: bool | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> dict[date, str]:
        """Add the days of an .ics or CSV file, and return the new ones, with their labels."""
        from kalends.calendars.holiday_files import read_holiday_file

        if not isinstance(path, str | os.PathLike):
            raise InvalidInput(f"a holiday file is given by its path, not {path!r:.60}")
        read = read_holiday_file(path, match=match, day_first=day_first)
        loaded = {day: storable(label) for day, label in read.items()}
        before = self._edit(name, tenant, tx, lambda days: {**loaded, **days})
        return {day: loaded[day] for day in sorted(loaded.keys() - before.keys())}

    def add(
        self, name: str, day: date, label: str = "", *, tenant: str = "", tx: object = None
    ) -> None:
        """Add a day, making the list if there is none."""
        added = {_day(day): check_text(label, "label")}
        self._edit(name, tenant, tx, lambda days: {**days, **added})

    def remove(self, name: str, day: date, *, tenant: str = "", tx: object = None) -> None:
        unwanted = _day(day)

        def without(days: Days) -> Days:
            if unwanted not in days:
                raise NotFound(f"{unwanted} is not in the holiday list {name!r}")
            return {each: label for each, label in days.items() if each != unwanted}

        self._edit(name, tenant, tx, without)

    def dates(self, name: str, year: int | None = None, *, tenant: str = "") -> list[date]:
        """A list's days, in order: those of one year, or all."""
        return list(self.labels(name, year, tenant=tenant))

    def labels(self, name: str, year: int | None = None, *, tenant: str = "") -> dict[date, str]:
        """The same days, each with its label."""
        if year is not None:
            check_count(year, "year", most=9999)
        with self._core.db.session() as session:
            lists = store.read(session, check_tenant(tenant), [check_key(name, "name")])
            if name not in lists:
                hint = did_you_mean(name, store.names(session, tenant))
                raise NotFound(f"there is no holiday list {name!r}{hint}")
        return {day: label for day, label in lists[name].items() if year in (None, day.year)}

    def names(self, *, tenant: str = "") -> list[str]:
        with self._core.db.session() as session:
            return store.names(session, check_tenant(tenant))

    def _edit(self, name: str, tenant: str, tx: object, change: Callable[[Days], Days]) -> Days:
        """Change a list, re-arm the schedules that use it, and return the list as it was."""
        check_key(name, "a holiday list's name")
        with self._core.db.transaction(tx) as session:
            before = store.lock(session, check_tenant(tenant), name)
            if (after := change(before)) != before:
                self._rearm(session, tenant, name, after)
                store.write(session, tenant, name, after)
            return before

    def _rearm(self, session: Session, tenant: str, name: str, days: Days) -> None:
        rows = [
            row
            for row in schedules.select(session, schedules.using_lists(tenant), lock=True)
            if name in lists_used([row])[tenant] and row.status != Status.RETIRED
        ]
        old = Timetables(self._core, session, rows)
        new = old.with_list(tenant, name, days)
        now = session.now()
        revisions = [_rearmed(row, name, old, new, now) for row in rows]
        write_revisions(session, revisions, self._who, now)


def _rearmed(row: Stored, name: str, old: Timetables, new: Timetables, now: Micros) -> Revision:
    if not is_readable(row):
        return Revision(row)
    if name in read_timing(row.timing).when.stored_lists:
        was = old.of(row)
        ledger = edits.detached(was, row.ledger, now)
        ledger = edits.switched(was, new.of(row), ledger, now, life_of(row, was), keep_period=True)
    elif row.ledger.debts:
        ledger = edits.reopened(row.ledger, now)
    else:
        return Revision(row)
    return Revision(with_ledger(row, ledger, now), "rearmed", f"The holiday list {name} changed")


def _day(day: date) -> date:
    if isinstance(day, str):
        try:
            return date.fromisoformat(day)
        except ValueError:
            pass
    if not isinstance(day, date) or isinstance(day, datetime):
        raise InvalidInput(f"a holiday is a date such as 2027-12-25, not {day!r:.60}")
    return day
