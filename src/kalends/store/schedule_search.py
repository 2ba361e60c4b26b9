"""kalends_schedules, by filter."""

import sys
from typing import NamedTuple

from kalends.db.dialect import POSTGRES
from kalends.db.session import Session
from kalends.model.records import Status
from kalends.store import schedules
from kalends.store.filters import Where
from kalends.store.schedules import Stored
from kalends.store.schema.search import BLOCK

_NEARBY_PAGES = 10
_FILTERED = "SELECT id, tenant, key, name, task, entity, status FROM kalends_schedules"
_BY_TRIGRAMS = "SELECT id FROM kalends_search WHERE trigrams @@ CAST(:pattern AS tsquery)"
_BY_BLOCKS = f"""SELECT block * {BLOCK} + one.key
    FROM kalends_search CROSS JOIN json_each(texts) AS one
    WHERE texts LIKE trim(json_quote(:pattern), '"') AND one.value LIKE :pattern"""


class ScheduleFilter(NamedTuple):
    status: Status | None = None
    task: str | None = None
    tenant: str | None = None
    prefix: str | None = None
    search: str | None = None


class _Search(NamedTuple):
    condition: str
    candidates: str
    """A relation with every row that may meet the condition."""
    values: dict[str, str]


def matching(wanted: ScheduleFilter) -> Where:
    """All of the filter but its search."""
    where = Where().tenant(wanted.tenant, indexed=False).key_prefix(wanted.prefix)
    where.add("coalesce(task, entity) = :task", task=wanted.task)
    if wanted.status not in (None, Status.ACTIVE):
        where.add("status <> 'active'")
    return where.add("status = :status", status=wanted.status and wanted.status.value)


def page(
    session: Session, wanted: ScheduleFilter, *, limit: int, after: tuple[str, str] | None
) -> list[Stored]:
    where = matching(wanted)
    if after:
        where.add("(tenant, key) > (:after_tenant, :after)", after_tenant=after[0], after=after[1])
    if wanted.search:
        ids = _found(session, where, _search_for(session, wanted.search), limit)
        where = Where().add("id {in_ints:ids}", ids=ids)
    return schedules.select(session, where, limit=limit)


def count(session: Session, wanted: ScheduleFilter) -> int:
    where, source = matching(wanted), "kalends_schedules"
    if wanted.search:
        search = _search_for(session, wanted.search)
        where, source = where.add(search.condition, **search.values), search.candidates
    return int(session.value(f"SELECT count(*) FROM {source} WHERE {where}", **where.values))


def _found(session: Session, where: Where, search: _Search, limit: int) -> list[int]:
    """A common text fills the page from the nearest rows. The index has the few with a rare one."""
    nearby = f"({_FILTERED} WHERE {where} ORDER BY tenant, key LIMIT {_NEARBY_PAGES * limit}) AS s"
    for source in (nearby, search.candidates):
        sql = f"""SELECT id FROM {source} WHERE {where} AND {search.condition}
            ORDER BY tenant, key LIMIT {limit}"""
        if len(ids := session.column(sql, **where.values, **search.values)) == limit:
            break
    return ids


def _search_for(session: Session, text: str) -> _Search:
    lowered = text.encode().lower().decode()  # A to Z only, as in both stores' lower() here.
    if session.dialect is POSTGRES:
        position, ids, pattern = "strpos", _BY_TRIGRAMS, _trigram_query(lowered)
    else:
        position, ids, pattern = "instr", _BY_BLOCKS, f"%{lowered}%"
    return _Search(
        # Not LIKE, which would give % and _ a meaning. In a pattern they only add candidates.
        f"{position}(lower(key || ' ' || name), :search) > 0",
        # The LIMIT fences the other conditions out, or the database may walk their index instead.
        f"({_FILTERED} WHERE id {{in_query}} {ids} {{end}} LIMIT {sys.maxsize}) AS s",
        {"search": lowered, "pattern": pattern},
    )


def _trigram_query(text: str) -> str:
    """A tsquery for each three-character piece of a text, or for those that start with it."""
    pieces = {text[start : start + 3] for start in range(len(text) - 2)}
    quoted = (piece.replace("\\", "\\\\").replace("'", "''") for piece in sorted(pieces) or [text])
    return " & ".join(f"'{piece}'" for piece in quoted) + ("" if pieces else ":*")
