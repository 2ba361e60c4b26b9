"""kalends_holiday_lists."""

import json
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

from kalends.db.session import Session

_IN = "FROM kalends_holiday_lists WHERE tenant = :tenant"


def read(
    session: Session, tenant: str, names: list[str], *, lock: bool = False
) -> dict[str, Mapping[date, str]]:
    """Those of the named lists that exist."""
    sql = f"SELECT name, days {_IN} AND name {{in_texts:names}} ORDER BY name"
    sql += " {for_update}" if lock else ""
    return {name: _days(days) for name, days in session.run(sql, tenant=tenant, names=names)}


def lock(session: Session, tenant: str, name: str) -> Mapping[date, str]:
    """A list, made empty if there is none, and locked."""
    session.run(
        "INSERT INTO kalends_holiday_lists VALUES (:tenant, :name, :days) ON CONFLICT DO NOTHING",
        tenant=tenant,
        name=name,
        days="{}",
    )
    sql = f"SELECT days {_IN} AND name = :name {{for_update}}"
    return _days(session.value(sql, tenant=tenant, name=name))


def write(session: Session, tenant: str, name: str, days: Mapping[date, str]) -> None:
    session.run(
        "UPDATE kalends_holiday_lists SET days = :days WHERE tenant = :tenant AND name = :name",
        tenant=tenant,
        name=name,
        days=json.dumps({day.isoformat(): days[day] for day in sorted(days)}),
    )


def names(session: Session, tenant: str) -> list[str]:
    return session.column(f"SELECT name {_IN} ORDER BY name", tenant=tenant)


@lru_cache(maxsize=256)
def _days(text: str) -> Mapping[date, str]:
    return {date.fromisoformat(day): label for day, label in json.loads(text).items()}
