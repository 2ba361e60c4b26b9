"""One trial: rounds of faults that strike together, each followed by a wait for work to resume."""

import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from chaos import checker, load
from chaos.faults import FAULTS, within
from chaos.stage import Stage
from tests.support.helpers import sql

_GIVE_UP_SECONDS = 60


@dataclass(frozen=True)
class Plan:
    store: str
    seed: int = 1
    faults: int = 0
    """At least so many. Each kind strikes once in any case."""
    slots: int = 0
    seconds: float = float("inf")
    """No round starts after this long, whatever is still wanted."""
    at_once: int = 5
    schedules: int = 100
    workers: int = 4
    crowd: int = 6
    """How many workers meet the empty database."""
    lease: float = 2.0
    allowance: float = 5.0
    """Beyond a lease, for starting processes, reconnecting, and other load on the machine."""
    long_lock: float = 5.0
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


class Recovery(NamedTuple):
    """Seconds from the end of a round's faults."""

    new_work: float
    """Until a slot that came due afterwards had been run."""
    interrupted_work: float
    """Until every handler that was under way, in a live worker or a dead one, had ended."""


@dataclass
class Report:
    folder: Path
    """Kept, with the processes' log, only if there are violations."""
    faults: Counter = field(default_factory=Counter)
    recoveries: list[Recovery] = field(default_factory=list)
    violations: list[tuple[str, str]] = field(default_factory=list)
    slots: int = 0
    runs: int = 0
    repeats: int = 0


def run(plan, say=lambda text: None):
    report = Report(Path(tempfile.mkdtemp(prefix="kalends-chaos-")))
    report.folder.chmod(0o755)  # PostgreSQL reads its clock here, perhaps as another user.
    with Stage(plan, report.folder) as stage:
        stage.set_up()
        with stage.fleet.helper("chaos.writers", "steady", 1, 0.05):
            _recovery(stage)
            _play(stage, report, say)
        last = int(time.time())
        _drain(stage, last)
        stage.fleet.stop()
        tables = checker.Tables.read(stage.url, last)
        if plan.store == "sqlite" and sql(stage.url, "PRAGMA integrity_check") != [("ok",)]:
            stage.complain("the file is corrupt")
        if stage.fleet.crashes:
            stage.complain(f"{stage.fleet.crashes} workers ended with an error")
    lines = [*stage.lines, load.DECLARED]
    report.violations += checker.violations(lines, stage.first, last, stage.journal, tables)
    report.slots, report.runs = _slots(stage, last), len(tables.runs)
    report.repeats = stage.journal.started.total() - len(stage.journal.started)
    if not report.violations:
        shutil.rmtree(report.folder)
    return report


def rounds(plan):
    """Each kind of fault once, and then kinds drawn by their weight, without end."""
    random = Random(plan.seed)
    kinds = [FAULTS[name] for name in plan.only or FAULTS]
    kinds = [kind for kind in kinds if kind.store in (None, plan.store)]
    owed = random.sample(kinds, len(kinds))
    weights = None if plan.only else [kind.weight for kind in kinds]
    while True:
        is_owed = bool(owed)
        chosen = _compatible(owed or random.choices(kinds, weights, k=50), plan.at_once)
        owed = [kind for kind in owed if kind not in chosen]
        yield is_owed, [(kind, Random(random.getrandbits(64))) for kind in chosen]


def _compatible(kinds, most):
    if kinds[0].needs == "everything":
        return kinds[:1]
    chosen, taken = [], {"everything"}
    for kind in kinds:
        if kind.needs not in taken and len(chosen) < most:
            chosen.append(kind)
            taken |= {kind.needs} - {None}
    return chosen


def _play(stage, report, say):
    plan, started = stage.plan, time.monotonic()
    for is_owed, faults in rounds(plan):
        has_slots = _slots(stage, int(time.time())) >= plan.slots
        is_enough = not is_owed and has_slots and report.faults.total() >= plan.faults
        if is_enough or time.monotonic() - started > plan.seconds:
            return
        with ThreadPoolExecutor(len(faults)) as pool:
            outcomes = list(pool.map(lambda each: _strike(stage, *each), faults))
        struck = [name for name in outcomes if name]
        report.faults.update(struck)
        report.recoveries.append(recovery := _recovery(stage))
        line = f"{recovery[0]:.1f} s and {recovery[1]:.1f} s after {', '.join(struck)}"
        say(f"{time.monotonic() - started:4.0f} s {report.faults.total():4}: {line}")
        # What a worker held when it died cannot even start again until one lease has passed.
        slowest = max(recovery.new_work, recovery.interrupted_work - plan.lease)
        if slowest > plan.lease + plan.allowance:
            report.violations.append((checker.SLOW, line))


def _strike(stage, kind, random):
    time.sleep(random.uniform(0, stage.lease / 4))
    return kind.strike(stage, random) is not False and kind.name


def _recovery(stage):
    journal, started, now = stage.journal, time.monotonic(), time.time()
    under_way = journal.under_way.copy()
    seconds = {}

    def has_recovered():
        under_way.intersection_update(journal.under_way.copy())
        for what, holds in (("new", journal.pulse > now), ("interrupted", not under_way)):
            if holds:
                seconds.setdefault(what, time.monotonic() - started)
        return len(seconds) == 2

    within(_GIVE_UP_SECONDS, has_recovered)
    return Recovery(*(seconds.get(what, float("inf")) for what in ("new", "interrupted")))


def _drain(stage, last):
    """Wait for all that was due by `last`, for as long as it keeps shrinking."""
    unfinished = f"""SELECT count(*) FROM kalends_runs
        WHERE state IN ('scheduled', 'running') AND (slot IS NULL OR slot <= {last}000000)"""

    def left():
        time.sleep(0.5)
        active = [each for each in stage.app.schedules.list(limit=10**6) if each.next_at]
        owed = sum(max(0, last + 1 - each.next_at.timestamp()) for each in active)
        return owed + sql(stage.url, unfinished)[0][0]

    least, deadline = float("inf"), float("inf")
    while least and time.monotonic() < deadline:
        if (now_left := left()) < least:
            least, deadline = now_left, time.monotonic() + _GIVE_UP_SECONDS / 2


def _slots(stage, last):
    return sum(len(line.slots(stage.first, last)) for line in (*stage.lines, load.DECLARED))
