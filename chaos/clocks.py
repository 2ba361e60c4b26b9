"""Wrong clocks for chosen processes, through libfaketime. The machine's clock is never touched."""

from pathlib import Path


def faked(**settings):
    """The environment of a process whose wall clock, and no other, is wrong."""
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        raise RuntimeError("install libfaketime: apt-get install faketime")
    monotonic = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    return {"LD_PRELOAD": str(libraries[0]), **monotonic, **settings}


class SteppedClock:
    """The clock of every process started with `env`. Each follows a step within a second."""

    def __init__(self, folder):
        self._file = folder / "clock"
        self.env = faked(FAKETIME_TIMESTAMP_FILE=str(self._file), FAKETIME_CACHE_DURATION="1")
        self._offset = 0
        self.step(0)

    def step(self, seconds):
        self._offset += seconds
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self._offset:+d}\n")
        draft.chmod(0o644)
        draft.replace(self._file)
