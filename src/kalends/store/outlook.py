"""The one statement that an idle worker sends: when is there something to do?"""

from typing import NamedTuple

from kalends.db.session import Session
from kalends.instants import Micros
from kalends.store.claims import IS_SUSPECT
from kalends.store.schedules import IN_REACH, Reach


class Outlook(NamedTuple):
    now: Micros
    schedules: Micros | None
    suspects: Micros | None
    tasks: dict[str, Micros]


_LOOK = f"""SELECT 'task', listed.value, (
    SELECT ready_at FROM kalends_runs WHERE task = listed.value AND ready_at IS NOT NULL
    ORDER BY ready_at LIMIT 1
) FROM {{texts:tasks}} AS listed
UNION ALL SELECT 'now', NULL, {{now}}
UNION ALL SELECT 'suspects', NULL, (
    SELECT due_at FROM kalends_runs WHERE {IS_SUSPECT} ORDER BY due_at LIMIT 1)
UNION ALL SELECT 'schedules', NULL, (
    SELECT wake_at FROM kalends_schedules WHERE wake_at IS NOT NULL AND {IN_REACH}
    ORDER BY wake_at LIMIT 1)"""


def look(session: Session, tasks: list[str], reach: Reach) -> Outlook:
    rows = session.run(_LOOK, tasks=tasks, **reach._asdict())
    return Outlook(
        tasks={task: at for kind, task, at in rows if kind == "task" and at is not None},
        **{kind: at for kind, _, at in rows if kind != "task"},
    )
