"""`--all` prints as it reads, so a million runs need no more memory than a few thousand."""

import json
import tracemalloc
from contextlib import redirect_stdout

import pytest

from kalends import NewRun
from kalends.cli import main


def listed(app, path, *options):
    """What `runs list --all` printed, and the most memory that it held."""
    with path.open("w") as file, redirect_stdout(file):
        tracemalloc.start()
        main.main(["runs", "list", "--all", *options], obj=app, standalone_mode=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return path.read_text(), peak


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_memory_does_not_follow_the_length(app, job, tmp_path, options):
    app.runs.add_many([NewRun(job)] * 2_000)
    _, short = listed(app, tmp_path / "out", *options)
    app.runs.add_many([NewRun(job)] * 6_000)
    text, long = listed(app, tmp_path / "out", *options)
    assert len(json.loads(text) if options else text.splitlines()[1:]) == 8_000
    assert long < 1.5 * short


@pytest.mark.parametrize("count", [0, 1, 1_001])
@pytest.mark.parametrize("options", ["", "--json"])
def test_it_prints_what_a_high_limit_does(kalends, app, job, count, options):
    app.runs.add_many([NewRun(job)] * count)
    everything = kalends.text(f"runs list --all {options}")
    assert everything == kalends.text(f"runs list --limit 2000 {options}")


def test_a_cell_in_the_last_row_has_its_column(kalends, app, job):
    app.runs.add(job, key="the\toldest")
    app.runs.add_many([NewRun(job)] * 1_500)
    header, *_, last = kalends.text("runs list --all").splitlines()
    assert last[header.index("Key") :] == r"the\toldest"


def test_a_failure_before_the_first_record_prints_no_bracket(kalends):
    assert "not an entry" in kalends.error("schedules history --all --json --after 99")
