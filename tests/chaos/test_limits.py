import json
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

LIMITS = {
    "a run's key": "200",
    "a schedule's key": "200",
    "long arguments": "256 KiB",
    "repeated arguments": "256 KiB",
    "doubling arguments": "256 KiB",
    "deep arguments": "64 levels",
    "circular arguments": "64 levels",
    "a long notification": "256 KiB",
    "a doubling notification": "256 KiB",
    "a deep notification": "64 levels",
    "a provider's config": "64 KiB",
    "a cron line": "64 KiB",
    "a recurrence rule": "64 KiB",
    "rules": "1,000",
    "exclusions": "1,000",
    "a holiday file": "10 MB",
    "an HTTP body": "1 MiB",
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    command = [sys.executable, "-m", "tests.chaos.oversized", tmp_path_factory.mktemp("limits")]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize(("offer", "limit"), LIMITS.items())
def test_input_far_past_a_limit_is_refused_in_little_memory_and_time(answers, offer, limit):
    assert answers[offer].startswith("InvalidInput: ")
    assert f"limit is {limit}" in answers[offer]
    assert len(answers[offer]) < 500
