"""Planning over a provider: remembering its answers, and carrying on through its outages."""

from kalends.calendars import HolidayLists
from kalends.errors import ProviderError
from kalends.instants import HOUR, Micros
from kalends.model.policies import Backoff
from kalends.model.records import Status
from kalends.model.schedule import Timing
from kalends.planning.answers import Answers, Question
from kalends.planning.ledger import Ledger, Outage
from kalends.planning.planner import Plan, Work, plan
from kalends.planning.timetable import Timetable

_ANSWERS_KEEP = HOUR


def recalled(ledger: Ledger, question: Question | None) -> Answers:
    """What the provider has already said, ready to be asked more."""
    answers = Answers(question, ledger.answers)
    if ledger.next_at is not None:
        answers.learn(ledger.cursor, ledger.next_at)
    return answers


def plan_by_asking(
    timing: Timing,
    lists: HolidayLists,
    ledger: Ledger,
    now: Micros,
    work: Work,
    question: Question,
    backoff: Backoff,
) -> tuple[Plan, ProviderError | None]:
    """A plan, and the provider's failure if it has just failed."""
    outage, failure = ledger.outage, None
    if outage is None or now >= outage.retry_at:
        try:
            return _plan_afresh(timing, lists, ledger, now, work, question), None
        except ProviderError as error:
            failures = outage.failures + 1 if outage else 1
            outage, failure = Outage(failures, now + backoff.after(failures)), error
    # What it said before failing this time is dropped: half a count must not pass for the whole.
    timetable = Timetable(timing, lists, recalled(ledger, None))
    named = min(horizon(timetable, ledger), max(now, ledger.cursor))
    made = plan(timetable, ledger._replace(outage=outage), now, work, named)
    if made.status is Status.ACTIVE:
        made = made._replace(wake_at=min(made.wake_at or outage.retry_at, outage.retry_at))
    return made, failure


def horizon(timetable: Timetable, ledger: Ledger) -> Micros:
    """The instant up to which the provider has named every slot."""
    for debt in ledger.debts:
        if debt.source is None and timetable.known_through(debt.after) < debt.through:
            return timetable.known_through(debt.after)
    return timetable.known_through(ledger.cursor)


def _plan_afresh(
    timing: Timing, lists: HolidayLists, ledger: Ledger, now: Micros, work: Work, question: Question
) -> Plan:
    if ledger.answered_at is not None and now - ledger.answered_at >= _ANSWERS_KEEP:
        ledger = ledger._replace(answers=None, answered_at=None)
    answers = recalled(ledger, question)
    made = plan(Timetable(timing, lists, answers), ledger, now, work)
    after = made.ledger
    owed = [debt.after for debt in after.debts if debt.source is None]
    return made._replace(
        ledger=after._replace(
            outage=None if answers.asked else after.outage,
            answers=answers.to_text(min(owed)) if owed else None,
            answered_at=(after.answered_at or now) if owed else None,
        )
    )
