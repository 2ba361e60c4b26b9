import os
import re
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT


def test_the_demo_survives_its_crash_and_leaves_nothing(tmp_path):
    elsewhere = {"TMPDIR": str(tmp_path), "KALENDS_URL": f"sqlite:///{tmp_path}/mine.db"}
    demo = subprocess.run(
        [sys.executable, ROOT / "examples/crash_demo.py"],
        cwd=tmp_path,
        env=os.environ | elsewhere,
        capture_output=True,
        text=True,
    )

    assert demo.returncode == 0, demo.stdout + demo.stderr
    victim = re.search(r"Worker (\d+) started .* SIGKILL", demo.stdout)[1]
    heir = re.search(r"Worker (\d+) took the run over", demo.stdout)[1]
    assert victim != heir
    assert "billing: 9 slots, 9 in the log (9 produced), 9 runs" in demo.stdout
    assert "reports: 5 slots, 5 in the log" in demo.stdout
    assert list(tmp_path.iterdir()) == []
    for pid in (victim, heir):
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
