"""`python -m chaos`: exits with 1 if a promise was broken."""

import argparse
import sys
import time
from functools import partial
from statistics import median

from chaos import checker, sabotage, trial
from chaos.faults import FAULTS

_STORES = ("sqlite", "postgres")
_LONG = {
    "at_once": 8,
    "faults": 500,
    "slots": 500_000,
    "schedules": 1_000,
    "crowd": 20,
    "long_lock": 60.0,
    "allowance": 0.0,
}
_EXAMPLES = 3

say = partial(print, flush=True)


def main():
    parser = argparse.ArgumentParser("python -m chaos", argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("--long", action="store_true", help="at least 500 faults and 500,000 slots on each store")
    add("--store", choices=_STORES, help="one store instead of both")
    add("--seed", type=int, help="picks the faults, their victims and their lengths")
    add("--faults", type=int, help="the least number of faults")
    add("--seconds", type=float, help="start no round after this long")
    add("--schedules", type=int, help="how many make up the bulk of the load")
    add("--at-once", type=int, help="the most faults in a round")
    add("--lease", type=float, help="in seconds")
    add("--allowance", type=float, help="the seconds beyond a lease that recovery may take")
    add("--only", nargs="+", choices=FAULTS, metavar="FAULT", help=", ".join(FAULTS))
    add("--without", nargs="+", choices=sabotage.GUARDS, help="guards to take out")
    options = vars(parser.parse_args())
    stores = [options.pop("store")] if "store" in options else _STORES
    options = (_LONG if options.pop("long", False) else {}) | options
    broken = [_try(trial.Plan(store, **options)) for store in stores]
    return int(any(broken))


def _try(plan):
    say(f"{plan.store}, seed {plan.seed}, lease {plan.lease:g} s")
    say("Time, faults so far, and how soon new work and interrupted work were done:")
    started = time.monotonic()
    report = trial.run(plan, say)
    say(f"{plan.store}: {report.faults.total()} faults in {time.monotonic() - started:.0f} s")
    say("  " + ", ".join(f"{name} {count}" for name, count in report.faults.most_common()))
    say(
        f"  {report.slots:,} slots, {report.runs:,} runs, {report.repeats:,} handlers started again"
    )
    for what, times in zip(
        ("new", "interrupted"), zip(*report.recoveries, strict=True), strict=True
    ):
        say(
            f"  {what} work done after {median(times):.1f} s (median), {max(times):.1f} s (worst); "
            f"within one lease in {sum(t <= plan.lease for t in times)} of {len(times)} rounds"
        )
    for kind in checker.KINDS:
        found = [sentence for each, sentence in report.violations if each == kind]
        say(f"  {kind}: {len(found)}", *found[:_EXAMPLES], sep="\n    ")
    if report.violations:
        say(f"  The processes' log is in {report.folder}")
    return report.violations


sys.exit(main())
