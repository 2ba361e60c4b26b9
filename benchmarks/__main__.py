"""Kalends beside its peers, on default settings: `make bench`, or `make bench ARGS="herd idle"`.

Starts PostgreSQL with durable commits, runs each workload of benchmarks/peers/common.py for each
scheduler in turn, and prints a Markdown table. `--chart FILE` also draws the ratios.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.chart import draw
from tests.support.postgres import Server

PEERS = Path(__file__).parent / "peers"


class Row(NamedTuple):
    workload: str
    store: str
    n: int
    unit: str
    peers: str
    """The first is the one to beat, and is repeated as often as Kalends; the others run once."""
    repeats: int = 3
    detail: str | None = None


ROWS = [
    Row("drain", "PostgreSQL", 20_000, "runs/s", "pgqueuer dbos procrastinate", 5),
    Row("drain_sync", "PostgreSQL", 20_000, "runs/s", "apscheduler dbos procrastinate"),
    Row("drain_sync", "SQLite", 20_000, "runs/s", "huey apscheduler dbos"),
    Row("herd", "PostgreSQL", 10_000, "s", "pgqueuer apscheduler dbos procrastinate", 1),
    Row("herd", "SQLite", 10_000, "s", "apscheduler dbos", 1),
    Row("enqueue_bulk", "PostgreSQL", 20_000, "runs/s", "pgqueuer procrastinate", 15),
    Row("enqueue", "PostgreSQL", 2_000, "calls/s", "pgqueuer apscheduler", 15),
    Row("enqueue", "SQLite", 2_000, "calls/s", "huey apscheduler", 15),
    Row("lateness", "PostgreSQL", 500, "ms, p99", "pgqueuer apscheduler dbos", 1, "p99_ms"),
    Row("startup", "SQLite", 100_000, "s", "apscheduler"),
    # A whole minute, since the server counts its own first visit to a new database too.
    Row("idle", "PostgreSQL", 60, "transactions/s", "pgqueuer apscheduler dbos", 1),
]
# It does not see another process's work, and two of it run a job twice, so it cannot be "best".
UNSAFE_FOR = {("lateness", "apscheduler")}
SLOW_TO_STORE = {"dbos": "30", "procrastinate": "15"}


def measure(peer, row, dsn):
    command = [sys.executable, PEERS / f"peer_{peer}.py", row.workload, dsn, str(row.n)]
    env = os.environ | {"BENCH_LEAD": SLOW_TO_STORE.get(peer, "10")}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{peer} failed on {row.workload}:\n{done.stderr[-2000:]}")
    print(done.stdout.strip(), file=sys.stderr, flush=True)
    result = json.loads(done.stdout.splitlines()[-1])
    return result["detail"][row.detail] if row.detail else result["value"]


def compare(row, dsn, all_peers):
    """Each scheduler's median. Kalends and its closest rival take turns, to share any noise."""
    rival, *others = row.peers.split()
    results = {"kalends": [], rival: []}
    for _ in range(row.repeats):
        for peer, values in results.items():
            values.append(measure(peer, row, dsn))
    if all_peers:
        results |= {peer: [measure(peer, row, dsn)] for peer in others}
    return {peer: statistics.median(values) for peer, values in results.items()}


def figure(value):
    return f"{float(f'{value:.3g}'):,g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--quick", action="store_true", help="run only the closest rival")
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    lines = ["| Workload | Store | Kalends | Best peer | Ratio | Others |", "|---" * 6 + "|"]
    ratios = []
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        for row in ROWS:
            if options.workloads and row.workload not in options.workloads:
                continue
            dsn = server.url if row.store == "PostgreSQL" else f"sqlite:///{folder}"
            results = compare(row, dsn, all_peers=not options.quick)
            ours, is_rate = results.pop("kalends"), row.unit in ("runs/s", "calls/s")
            rivals = [peer for peer in results if (row.workload, peer) not in UNSAFE_FOR]
            best = (max if is_rate else min)(rivals, key=results.get)
            theirs = results.pop(best)
            ratio = ours / theirs if is_rate else theirs / ours
            others = "; ".join(f"{peer} {figure(value)}" for peer, value in results.items())
            lines.append(
                f"| `{row.workload}`, {row.unit} | {row.store} | {figure(ours)} "
                f"| {best} {figure(theirs)} | {figure(ratio)} | {others} |"
            )
            ratios.append((f"{row.workload}, {row.store}", best, ratio))
    print("\n".join(lines))
    if options.chart:
        options.chart.write_text(draw(ratios))


if __name__ == "__main__":
    main()
