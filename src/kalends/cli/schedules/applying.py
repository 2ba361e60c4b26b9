"""`put_many` that says what it did to each schedule, or only what it would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kalends.model.schedule import Schedule
from kalends.operations import lookup
from kalends.operations.core import Core
from kalends.operations.putting import put_all
from kalends.operations.revising import Revision


@dataclass(frozen=True, slots=True)
class Applied:
    key: str
    tenant: str
    action: str
    what: str
    zone: str
    next_at: datetime | None


def apply_all(
    core: Core, who: str, definitions: Sequence[Schedule], *, dry_run: bool
) -> list[Applied]:
    revisions = put_all(core, who, definitions, None, dry_run=dry_run)
    return list(map(_applied, definitions, revisions))


def _applied(schedule: Schedule, revision: Revision) -> Applied:
    action, next_at = revision.action or "unchanged", lookup.info_of(revision.row, schedule).next_at
    return Applied(schedule.key, schedule.tenant, action, revision.detail, schedule.zone, next_at)
