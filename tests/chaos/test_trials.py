"""Short trials, which judge everything but how long recovery takes."""

import shutil
from functools import partial
from itertools import islice

import pytest

from chaos import checker, trial
from chaos.faults import FAULTS

pytestmark = pytest.mark.timeout(600)

plan = partial(trial.Plan, lease=1.0, allowance=59, schedules=30, workers=3, crowd=4, long_lock=2.5)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_the_promises_hold_under_every_kind_of_fault(store):
    # That one takes six leases, and the worker's own tests have it.
    kinds = tuple(name for name in FAULTS if name != "run_keeps_crashing")
    report = trial.run(plan(store, only=kinds, at_once=8))
    assert report.violations == []
    assert report.faults.total() >= 15
    assert report.runs > 100


@pytest.mark.parametrize(
    ("guards", "fault", "violation"),
    [
        (("token",), "freeze_in_handler", checker.STALE),
        (("cursor", "index"), "freeze_in_provider", checker.DOUBLED),
    ],
)
def test_the_checker_notices_a_guard_that_is_missing(guards, fault, violation):
    # Leases long enough for the other workers to have taken over by the thaw, on a busy machine.
    report = trial.run(
        plan("postgres", without=guards, only=(fault,), lease=2, faults=2, at_once=1)
    )
    assert violation in {kind for kind, _ in report.violations}
    shutil.rmtree(report.folder)


def test_a_seed_fixes_the_faults():
    def faults(seed):
        rounds = islice(trial.rounds(plan("postgres", seed=seed)), 30)
        return [(kind.name, random.random()) for _, each in rounds for kind, random in each]

    assert faults(1) == faults(1) != faults(2)
