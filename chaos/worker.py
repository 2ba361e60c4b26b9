"""What each process of a trial imports: `kalends worker chaos.worker:app`."""

import logging
import os

from chaos import load, sabotage, traps

# Retries and overlaps are part of the load, and their warnings would bury the rest.
for name in ("kalends.runs", "kalends.schedules"):
    logging.getLogger(name).setLevel(logging.ERROR)

traps.surround_commits()
if guards := os.environ["CHAOS_WITHOUT"].split():
    sabotage.remove(guards)

app = load.make_app(
    os.environ["KALENDS_URL"],
    float(os.environ["CHAOS_LEASE"]),
    int(os.environ["CHAOS_FIRST"]),
    int(os.environ["CHAOS_RELEASE"]),
)
