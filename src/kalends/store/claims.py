"""kalends_runs, as workers use it. Every write to a claimed run carries the claim's token."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple

from kalends.db.session import Batch, Session
from kalends.instants import Micros
from kalends.model.claimed import Claimed, Ending
from kalends.model.runs import AttemptError

SUSPECT_AFTER = 2
"""A run that has lost this many leases in a row may be what kills its workers. It leaves the
ordinary queue. A process runs a few such runs at a time, and after another loss only one, so that
the next crash points at it."""
FAILS_AFTER = 6


class Terms(NamedTuple):
    """Who claims, under which token, for how long."""

    worker_id: int
    token: int
    lease: Micros


_claimed = partial(tuple.__new__, Claimed)
_RETURNING = f"RETURNING {', '.join(Claimed._fields)}"
_CLAIM = f"""UPDATE kalends_runs SET state = 'running', ready_at = NULL, token = :token,
    worker_id = :worker_id, started_at = {{now}}, lease_until = {{now}} + :lease
WHERE id {{in_query}} %s {{end}} {_RETURNING}"""
_IS_RUNNING = "state = 'running' AND state <> 'scheduled' AND state <> 'succeeded'"
IS_SUSPECT = "state = 'scheduled' AND ready_at IS NULL AND task {in_texts:tasks}"
_ENDINGS = Batch("id bigint, token bigint, state text, spent integer, delay bigint, error text")


def claim(session: Session, terms: Terms, quotas: Mapping[str, int], most: int) -> list[Claimed]:
    """Claim due runs, oldest first: at most a quota of each task, and `most` in all."""
    values: dict[str, object] = {"most": most, **terms._asdict()}
    for index, (task, quota) in enumerate(quotas.items()):
        values[f"task_{index}"], values[f"quota_{index}"] = task, quota
    runs = map(_claimed, session.run(_claim_sql(len(quotas)), **values))
    return sorted(runs, key=attrgetter("due_at", "id"))


@lru_cache
def _claim_sql(tasks: int) -> str:
    # A probe for each task, so that no backlog of another task is ever read past.
    heads = " UNION ALL ".join(
        f"""SELECT * FROM (SELECT id, ready_at FROM kalends_runs
            WHERE task = :task_{index} AND ready_at <= {{now}}
            ORDER BY ready_at, id LIMIT :quota_{index} {{skip_locked}}) AS head_{index}"""
        for index in range(tasks)
    )
    return _CLAIM % f"SELECT id FROM ({heads}) AS heads ORDER BY ready_at, id LIMIT :most"


def claim_suspects(session: Session, terms: Terms, tasks: list[str], most: int) -> list[Claimed]:
    """Up to `most` new suspects, or else the one that has lost the fewest leases."""
    # In that order, so that no one run is beside every crash of the ordinary ones.
    due = f"SELECT id FROM kalends_runs WHERE {IS_SUSPECT} AND due_at <= {{now}}"
    for picked in (
        f"{due} AND lost <= {SUSPECT_AFTER} ORDER BY due_at LIMIT {most:d} {{skip_locked}}",
        f"{due} ORDER BY lost, due_at LIMIT 1 {{skip_locked}}",
    ):
        if rows := session.run(_CLAIM % picked, tasks=tasks, **terms._asdict()):
            break
    return list(map(_claimed, rows))


def succeed(session: Session, token: int, ids: list[int]) -> list[int]:
    """Record successes, and return the runs that were still held."""
    return session.column(
        """UPDATE kalends_runs SET state = 'succeeded', attempts = attempts + 1,
            finished_at = {now}, token = NULL, lease_until = NULL, stuck = NULL
        WHERE id {in_ints:ids} AND token = :token RETURNING id""",
        ids=ids,
        token=token,
    )


def end(session: Session, endings: Sequence[tuple[int, int, Ending]]) -> list[int]:
    """Record other endings, each with its run and token; returns the runs that were still held."""
    rows = [
        (id, token, ending.state.value, int(ending.spends_attempt), ending.delay, ending.error)
        for id, token, ending in endings
    ]
    session.made_work |= any(ending.state == "scheduled" for _, _, ending in endings)
    ended = session.run_batch(
        f"""UPDATE kalends_runs SET state = given.state, attempts = attempts + given.spent,
            errors = coalesce(errors || given.error, errors, given.error),
            lost = lost * (1 - given.spent),
            due_at = CASE WHEN given.state = 'scheduled'
                THEN coalesce({{now}} + given.delay, due_at) ELSE due_at END,
            ready_at = CASE WHEN given.delay IS NOT NULL THEN {{now}} + given.delay
                WHEN given.state = 'scheduled' AND lost < {SUSPECT_AFTER} THEN due_at END,
            started_at = CASE WHEN attempts + given.spent > 0 OR given.state = 'waiting'
                THEN started_at END,
            waiting_since = CASE WHEN given.state = 'waiting'
                THEN coalesce(waiting_since, {{now}}) ELSE waiting_since END,
            finished_at = CASE WHEN given.state NOT IN ('scheduled', 'waiting') THEN {{now}} END,
            token = NULL, lease_until = NULL, stuck = NULL
        FROM {{given}} WHERE kalends_runs.id = given.id AND kalends_runs.token = given.token
        RETURNING kalends_runs.id""",
        _ENDINGS,
        rows,
    )
    return [row[0] for row in ended]


def renew(session: Session, terms: Terms, ids: list[int]) -> None:
    # A locked run is being recorded or taken away; waiting for it could deadlock.
    session.run(
        """UPDATE kalends_runs SET lease_until = {now} + :lease WHERE id {in_query}
            SELECT id FROM kalends_runs WHERE id {in_ints:ids} AND token = :token {skip_locked}
        {end}""",
        ids=ids,
        token=terms.token,
        lease=terms.lease,
    )


def standing(session: Session, ids: list[int]) -> dict[int, tuple[int | None, bool]]:
    """For each run, the token that holds it and whether someone has interrupted it."""
    sql = "SELECT id, token, interrupted FROM kalends_runs WHERE id {in_ints:ids}"
    return {id: (token, bool(flag)) for id, token, flag in session.run(sql, ids=ids)}


def mark_stuck(session: Session, token: int, run_id: int) -> None:
    sql = "UPDATE kalends_runs SET stuck = 1 WHERE id = :id AND token = :token"
    session.run(sql, id=run_id, token=token)


def take_back_lapsed(session: Session) -> tuple[int, list[Claimed]]:
    """Requeue the runs whose lease has lapsed. Returns how many, and those that failed instead."""
    lapsed = f"""id {{in_query}} SELECT id FROM kalends_runs
        WHERE {_IS_RUNNING} AND lease_until < {{now}} AND lost %s {{skip_locked}} {{end}}"""
    lose = "lost = lost + 1, token = NULL, lease_until = NULL, stuck = NULL"
    message = f"its worker died or stalled while running it, {FAILS_AFTER} times in a row"
    failed = session.run(
        f"""UPDATE kalends_runs SET state = 'failed', finished_at = {{now}}, {lose},
            errors = coalesce(errors, '') || :error
        WHERE {lapsed % f">= {FAILS_AFTER - 1}"} {_RETURNING}""",
        error=AttemptError.line(0, session.now(), "WorkerLost", message),
    )
    requeued = session.run(
        f"""UPDATE kalends_runs SET state = 'scheduled', {lose},
            ready_at = CASE WHEN lost + 1 < {SUSPECT_AFTER} THEN due_at END
        WHERE {lapsed % f"< {FAILS_AFTER - 1}"} RETURNING id"""
    )
    session.made_work |= bool(requeued)
    return len(requeued), list(map(_claimed, failed))


def next_lapse(session: Session) -> Micros | None:
    lapse: Micros | None = session.value(
        f"SELECT min(lease_until) FROM kalends_runs WHERE {_IS_RUNNING}"
    )
    return lapse


def expire(session: Session, most: int) -> list[Claimed]:
    """End the waiting runs that may no longer start."""
    rows = session.run(
        f"""UPDATE kalends_runs SET state = 'expired', finished_at = {{now}}, ready_at = NULL
        WHERE id {{in_query}} SELECT id FROM kalends_runs
            WHERE state = 'scheduled' AND expires_at < {{now}} LIMIT :most {{skip_locked}} {{end}}
        {_RETURNING}""",
        most=most,
    )
    return list(map(_claimed, rows))


def unfinished(session: Session, schedule_ids: list[int]) -> dict[int, int]:
    """How much work each schedule has that holds back its next slot."""
    rows = session.run(
        """SELECT schedule_id, count(*) FROM kalends_runs
        WHERE schedule_id {in_ints:ids} AND finished_at IS NULL AND idle IS NULL
        GROUP BY schedule_id""",
        ids=schedule_ids,
    )
    return dict(rows)
