"""Outside the checkout, an installed Kalends runs the README's first program."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, eventually

ENV = {name: value for name, value in os.environ.items() if not name.startswith("KALENDS_")}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def install(tmp_path):
    def install(requirement):
        run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
        pip = (sys.executable, "-m", "pip", "--python", "venv/bin/python")
        run(*pip, "install", "--no-compile", requirement, cwd=tmp_path)
        return tmp_path / "venv" / "bin"

    return install


def run_first_program(programs, folder):
    program = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    (folder / "reports.py").write_text(program)
    kalends = programs / "kalends"
    env = ENV | {"PYTHONUNBUFFERED": "1"}
    command = [kalends, "worker", "reports:app"]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True
    ) as worker:
        try:
            assert worker.stdout.readline().startswith("Report for account")
            history = (kalends, "schedules", "history", "often", "--json")
            log = eventually(lambda: json.loads(run(*history, cwd=folder)))
        finally:
            worker.terminate()
    assert (log[-1]["outcome"], worker.returncode) == ("produced", 0)


@pytest.mark.timeout(400)
def test_from_a_git_url_with_no_extra(source, install, tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        run(*git, *step, cwd=source)
    programs = install(f"git+{source.as_uri()}")
    run_first_program(programs, tmp_path)
    for code, extra in [
        ("import kalends.web", "web"),
        (
            "import kalends; kalends.Scheduler('postgresql://127.0.0.1:1/x').runs.count()",
            "postgres",
        ),
        ("import kalends; kalends.Holidays(country='IT')", "holidays"),
    ]:
        failed = subprocess.run([programs / "python", "-c", code], capture_output=True, text=True)
        assert f"kalends[{extra}]" in failed.stderr


@pytest.mark.timeout(400)
def test_from_a_wheel_with_the_dashboards_assets(source, install, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
    programs = install(f"{next(tmp_path.glob('kalends-*.whl'))}[web]")
    run_first_program(programs, tmp_path)

    def files(package):
        found = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(package) for path in found}

    installed = files(next(tmp_path.glob("venv/lib/*/site-packages/kalends")))
    assert installed == files(source / "src" / "kalends")
    assert {".css", ".html", ".typed"} <= {path.suffix for path in installed}
    build = "import kalends, kalends.web; kalends.web.create_app(kalends.Scheduler(), user=print)"
    run(programs / "python", "-c", build, cwd=tmp_path)
