"""`kalends why`."""

from datetime import date, datetime
from itertools import islice

import click

from kalends.cli.commands import Command, tenant_option
from kalends.cli.desk import Desk
from kalends.cli.output import Badge, notice, printed_json, say
from kalends.errors import InvalidInput
from kalends.instants import to_datetime
from kalends.model.records import Explanation, ScheduleInfo, Verdict
from kalends.model.schedule import first_instant, last_instant
from kalends.operations.lookup import find
from kalends.operations.past import Past

_MOST_SLOTS_IN_A_DAY = 300


@click.command(cls=Command)
@click.argument("key")
@click.argument("time", nargs=-1, required=True, metavar="TIME")
@tenant_option
def why(key: str, time: tuple[str, ...], tenant: str) -> None:
    """Say what became of a schedule's slot at TIME, or of each slot of a day.

    A time with no offset is read in the schedule's zone.

    \b
    Examples:
      kalends why nightly yesterday
      kalends why nightly today 02:00
      kalends why invoice 2027-03-31T23:00 --tenant acme --json
    """
    desk = Desk()
    info = desk.schedule(key, tenant)
    typed = desk.times_of(info).read(" ".join(time))
    if isinstance(typed, datetime):
        explanations = [_at_time(desk, info, typed)]
    else:
        slots = _slots_of_day(desk, info, typed)
        explanations = [desk.schedules.why(key, slot, tenant=tenant) for slot in slots]
    if not printed_json(explanations[0] if isinstance(typed, datetime) else explanations):
        for explanation in explanations:
            say(Badge(explanation.verdict), "-", explanation)


def _at_time(desk: Desk, info: ScheduleInfo, typed: datetime) -> Explanation:
    times = desk.times_of(info)
    meanings = times.meanings(typed)
    if len(meanings) > 1:
        notice(f"The clocks of {times.zone.key} change around {typed}: add an offset to be exact.")
    answers = [desk.schedules.why(info.key, each, tenant=info.tenant) for each in meanings]
    return min(answers, key=lambda answer: answer.verdict is Verdict.NOT_A_SLOT)


def _slots_of_day(desk: Desk, info: ScheduleInfo, day: date) -> list[datetime]:
    """A day with no slot is stood for by its start, whose explanation names the next."""
    with desk.core.db.session() as session:
        past = Past(desk.core, session, find(session, info.key, info.tenant))
    first, last = first_instant(day, past.zone), last_instant(day, past.zone)
    slots = list(islice(past.slots(first - 1, last), _MOST_SLOTS_IN_A_DAY + 1))
    if len(slots) > _MOST_SLOTS_IN_A_DAY:
        raise InvalidInput(
            f"{day} has over {_MOST_SLOTS_IN_A_DAY} slots: add a time of day, or read the log "
            "with `kalends schedules history`"
        )
    if not slots:
        notice(f"{day} has no slot.")
    return [to_datetime(slot) for slot in slots or [first]]
