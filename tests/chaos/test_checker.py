"""The checker, on a small record that is right and on each way of spoiling it."""

from collections import Counter

import pytest

from chaos.checker import DOUBLED, LOST, STALE, UNACCOUNTED, Entry, StoredRun, Tables, violations
from chaos.journal import Call, Journal
from chaos.load import TEMPLATE, Line

LINES = [Line("once", "tally", policy="once"), Line("rows", TEMPLATE, period=2)]
FIRST, SECOND = Call(1, "once", 10, 1, 1), Call(2, "once", 12, 0, 1)


def judge(spoil):
    journal = Journal()
    journal.started.update([FIRST, SECOND, SECOND])
    journal.ended.update([FIRST, SECOND])
    tables = Tables(
        [
            Entry("rows", 10, 0, "produced", None),
            Entry("rows", 12, 0, "produced", None),
            Entry("once", 10, 1, "produced", 1),
            Entry("once", 12, 0, "produced", 2),
        ],
        [StoredRun(1, "tally", "succeeded", 1, None), StoredRun(2, "tally", "succeeded", 1, None)],
        Counter([("rows", 10), ("rows", 12)]),
    )
    spoil(journal, tables)
    return {kind for kind, _ in violations(LINES, 10, 12, journal, tables)}


def change_run(**changes):
    return lambda _, tables: tables.runs.append(tables.runs.pop()._replace(**changes))


def test_a_handler_that_ran_twice_for_one_run_is_no_violation():
    assert judge(lambda journal, tables: None) == set()


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        (DOUBLED, lambda journal, _: journal.started.update([Call(3, "once", 11, 0, 1)])),
        (DOUBLED, lambda _, tables: tables.log.append(Entry("once", 12, 0, "skipped", None))),
        (DOUBLED, lambda _, tables: tables.rows.update([("rows", 12)])),
        (LOST, lambda _, tables: tables.rows.pop(("rows", 12))),
        (LOST, lambda journal, _: journal.accepted.add("never run")),
        (LOST, lambda journal, _: journal.started.pop(SECOND)),
        (LOST, lambda journal, _: journal.ended.remove(SECOND)),
        (LOST, change_run(state="running")),
        (STALE, change_run(attempts=2)),
        (STALE, change_run(errors="{}\n")),
        (UNACCOUNTED, lambda _, tables: tables.log.pop(0)),
        (UNACCOUNTED, lambda _, tables: tables.log.pop()),
    ],
)
def test_a_spoiled_record_is_caught(kind, spoil):
    assert kind in judge(spoil)
