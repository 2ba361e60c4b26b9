"""Real workers, which die at the worst moments."""

import pytest

from kalends.notify import Hub
from tests.notify.samples import note, titles
from tests.support.helpers import eventually

APP = "tests.notify.crashing_app:app"


@pytest.mark.parametrize(
    ("moment", "copies"),
    [
        ("after kalends.notify", 1),
        ("after kalends.notify.journal", 1),
        ("once the channel has it", 2),
    ],
)
def test_only_a_crash_inside_the_channel_repeats_and_then_under_one_id(
    live_app, spawn, tmp_path, moment, copies
):
    hub, journal = Hub(live_app), tmp_path / "journal"
    hub.schedule(note())
    queues = ["--queues", "notify"] if moment == "after kalends.notify" else []
    assert spawn(APP, *queues, DIE=moment, JOURNAL=journal).wait(60) == 9
    assert titles(hub) == ["Hello"]
    assert live_app.runs.count(state="running") >= 1

    spawn(APP, DIE="never", JOURNAL=journal)
    eventually(lambda: live_app.runs.count(state="succeeded") == 2, 60)

    ids = journal.read_text().split()
    assert (len(ids), len(set(ids))) == (copies, 1)
    assert titles(hub) == ["Hello"]
    assert [each.state for each in hub.deliveries()] == ["delivered"] * 2
