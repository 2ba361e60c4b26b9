"""Leaving out of a result what belongs to a resource that the person may not read."""

from dataclasses import replace

from kalends.access.permit import Permit
from kalends.access.rules import PARTS
from kalends.model.records import Change, Explanation, Occurrence, Outcome, Reason, ScheduleInfo
from kalends.model.runs import Run


def hides(permit: Permit, part: str, tenant: str) -> bool:
    return permit.has_own_rule(part) and not permit.may(part, "read", tenant=tenant)


def require_parts(permit: Permit, tenant: str) -> None:
    """For a call whose whole answer is made from the calendar and the exclusions."""
    for part in filter(permit.has_own_rule, PARTS):
        permit.require(part, "read", tenant=tenant)


def schedule(permit: Permit, info: ScheduleInfo) -> ScheduleInfo:
    if not permit.may("schedules", "read", tenant=info.tenant):
        return replace(info, definition=None, note=None)
    if hides(permit, "rules", info.tenant):
        return replace(info, definition=None, next_at=None)
    if info.definition and hides(permit, "exclusions", info.tenant):
        return replace(info, definition=replace(info.definition, exclude=()))
    return info


def occurrence(permit: Permit, entry: Occurrence) -> Occurrence:
    quotes_exclusion = entry.reason is Reason.EXCLUDED or entry.outcome is Outcome.DEFERRED
    is_hidden = quotes_exclusion and hides(permit, "exclusions", entry.tenant)
    return replace(entry, note=None) if is_hidden else entry


def change(permit: Permit, noted: Change, tenant: str) -> Change:
    """What changed is told by quoting the definition."""
    is_readable = all(permit.may(each, "read", tenant=tenant) for each in ("schedules", *PARTS))
    return noted if is_readable else replace(noted, what="")


def explanation(permit: Permit, said: Explanation, tenant: str) -> Explanation:
    if said.run is None or permit.may("runs", "read", tenant=tenant):
        return said
    # The sentence ends with the run's fate, which quotes its error.
    start, fate, _ = said.sentence.partition(", which ")
    return replace(said, sentence=f"{start}." if fate else start, run=None)


def run(permit: Permit, written: Run) -> Run:
    """For a run that a write returns, which may have been stored by someone else."""
    if permit.may("runs", "read", tenant=written.tenant):
        return written
    return replace(written, arguments={}, errors=[])


def produced(permit: Permit, made: Run | Occurrence) -> Run | Occurrence:
    """A run made by hand carries its schedule's arguments."""
    if isinstance(made, Occurrence) or permit.may("schedules", "read", tenant=made.tenant):
        return made
    return run(permit, made)
