"""`kalends runs`."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

import click

from kalends.cli.commands import Group, tenant_option, yes_option
from kalends.cli.desk import Desk, paged, paging_options
from kalends.cli.files import entries_in, file_options, naming
from kalends.cli.output import Badge, confirm, fields, printed_json, report, say, table, working
from kalends.cli.reading import read_arguments
from kalends.cli.targets import argument_option, resolve, warn_if_unchecked
from kalends.cli.text import counted
from kalends.cli.times import Ambiguous, Times, is_duration, read_duration
from kalends.errors import InvalidInput, NotFound, did_you_mean
from kalends.model.runs import NewRun, Run, State, When
from kalends.model.targets import Target

_Callback = Callable[..., None]

_FILE_FIELDS = {
    "task": str,
    "arguments": dict,
    "at": str,
    "zone": str,
    "key": str,
    "expires": str,
    "replace": bool,
    "tenant": str,
}


@click.group(cls=Group)
def runs() -> None:
    """Inspect runs, add one-time runs, and cancel, move or retry them.

    RUN is a run's id or its key. Times are in the zone that the run was given in, else its
    schedule's, else UTC.

    \b
    Examples:
      kalends runs list --state failed
      kalends runs get 42
      kalends runs retry 42
      kalends runs add reports.send --arg account=7 --at +3d --key welcome:7
    """


def _filter_options(command: _Callback) -> _Callback:
    for option in (
        click.option("--tenant", help="Only this tenant's.  [default: all]"),
        click.option("--schedule", metavar="KEY", help="Only this schedule's."),
        click.option("--task", help="Only this task's."),
        click.option("--state", type=click.Choice([each.value for each in State])),
    ):
        command = option(command)
    return command


def _run_argument(command: _Callback) -> _Callback:
    for parameter in (
        click.option("--tenant", help="The tenant that the key belongs to."),
        click.option("--by", type=click.Choice(["id", "key"]), help="What a RUN of digits is."),
        click.argument("run"),
    ):
        command = parameter(command)
    return command


def _timing_options(command: _Callback) -> _Callback:
    for option in (
        click.option(
            "--ambiguous",
            type=click.Choice(["earlier", "later"]),
            help="Which, of a local time that happens twice.",
        ),
        click.option("--zone", "-z", help="The zone of times that have no offset."),
        click.option("--expires", help="A time, or a length after it is due, such as 4h."),
    ):
        command = option(command)
    return command


@runs.command("list")
@_filter_options
@click.option("--oldest-first", is_flag=True)
@click.option("--after", type=int, metavar="ID", help="Go on from this run.")
@paging_options
def list_(
    oldest_first: bool, after: int | None, limit: int, everything: bool, **filters: Any
) -> None:
    """List runs, newest first.

    \b
    Examples:
      kalends runs list --state failed
      kalends runs list --schedule nightly --all --json
    """
    desk = Desk()
    fetch = partial(desk.runs.list, newest_first=not oldest_first, **filters)
    found = paged(fetch, after, limit, everything)
    if not printed_json(found):
        show_runs(desk, found)


@runs.command()
@_filter_options
def count(**filters: Any) -> None:
    """Count runs.

    \b
    Example:
      kalends runs count --state scheduled --task reports.send
    """
    number = Desk().runs.count(**filters)
    report({"count": number}, str(number))


@runs.command()
@_run_argument
def get(**name: Any) -> None:
    """Show a run, with the traceback of each failed attempt.

    \b
    Examples:
      kalends runs get 42
      kalends runs get welcome:7 --tenant acme
    """
    desk = Desk()
    run = _find(desk, **name)
    if printed_json(run):
        return
    show = _times_of(desk, run).show
    fields(
        {
            "Run": run.id,
            "Key": run.key,
            "Tenant": run.tenant,
            "Task": run.task,
            "Arguments": json.dumps(run.arguments, ensure_ascii=False) if run.arguments else None,
            "State": _state(run),
            "Schedule": run.schedule_key,
            "Slot": show(run.slot),
            "Created": show(run.created_at),
            "Due": show(run.due_at),
            "Expires": show(run.expires_at),
            "Started": show(run.started_at),
            "Finished": show(run.finished_at),
            "Attempts": run.attempts,
        }
    )
    for error in run.errors:
        say()
        say(f"Attempt {error.attempt}", Badge("failed"), f"at {show(error.at)}")
        for line in str(error).rstrip("\n").split("\n"):
            say(" ", line)


@runs.command()
@click.argument("task")
@argument_option
@click.option("--at", metavar="TIME", help="When it is due.  [default: now]")
@click.option("--key", help="Adding the same key and target again adds nothing.")
@click.option("--replace", is_flag=True, help="Overwrite the run that has this key.")
@_timing_options
@tenant_option
def add(arguments: Sequence[str], **settings: Any) -> None:
    """Add a one-time run of TASK.

    \b
    Examples:
      kalends runs add reports.send --arg account=7 --app reports:app
      kalends runs add remind --at '2027-03-01 09:00' -z Europe/Rome --expires 4h
    """
    desk = Desk(if_missing="create")
    [run] = desk.runs.add_many([_new_run(desk, arguments=read_arguments(arguments), **settings)])
    warn_if_unchecked(desk)
    _report(desk, run)


@runs.command("add-many")
@file_options
def add_many(file: BinaryIO, format: str | None) -> None:
    """Add the [[runs]] of a TOML or JSON file, all or none.

    Each has a task, and may have arguments, at, zone, key, expires, replace and tenant.

    \b
    Example:
      kalends runs add-many reminders.toml --app reports:app
    """
    entries = entries_in(file, format, "runs")
    desk = Desk(if_missing="create")
    new_runs = []
    with working(f"Adding {counted(len(entries), 'run')}"):
        for number, entry in enumerate(entries, 1):
            with naming(file, f"run {number}", entry):
                new_runs.append(_new_run(desk, **_checked(entry)))
        stored = desk.runs.add_many(new_runs)
    warn_if_unchecked(desk)
    report(stored, f"Stored {counted(len(stored), 'run')}.")


@runs.command()
@_run_argument
def cancel(**name: Any) -> None:
    """Cancel a run that has not started.

    \b
    Example:
      kalends runs cancel welcome:7
    """
    desk = Desk()
    _report(desk, desk.runs.cancel(_find(desk, **name)))


@runs.command("cancel-many")
@click.option("--prefix", help="Those whose key starts with this.")
@click.option("--task", help="Those of this task.")
@click.option("--schedule", metavar="KEY", help="Those of this schedule.")
@tenant_option
@yes_option
def cancel_many(yes: bool, **filters: Any) -> None:
    """Cancel a tenant's matching runs that have not started.

    \b
    Example:
      kalends runs cancel-many --prefix welcome:
    """
    desk = Desk()
    confirm("Cancel every scheduled run that matches?", yes or not any(filters.values()))
    number = desk.runs.cancel_many(**filters)
    report({"count": number}, f"Cancelled {counted(number, 'run')}.")


@runs.command()
@_run_argument
@click.argument("time")
@_timing_options
def reschedule(
    time: str, expires: str | None, zone: str | None, ambiguous: Ambiguous, **name: Any
) -> None:
    """Start a scheduled, cancelled, expired or failed run afresh, at TIME.

    \b
    Examples:
      kalends runs reschedule 42 'tomorrow 09:00'
      kalends runs reschedule welcome:7 +2h --expires 1d
    """
    desk = Desk()
    run = _find(desk, **name)
    times = desk.times(zone) if zone else _times_of(desk, run)
    due, expiry = times.when(time, ambiguous), _expiry(expires, times)
    _report(desk, desk.runs.reschedule(run, due, expires=expiry))


@runs.command()
@_run_argument
def retry(**name: Any) -> None:
    """Start a run afresh, now.

    \b
    Example:
      kalends runs retry 42
    """
    desk = Desk()
    _report(desk, desk.runs.retry(_find(desk, **name)))


@runs.command()
@_run_argument
def interrupt(**name: Any) -> None:
    """Ask a running handler to stop.

    \b
    Example:
      kalends runs interrupt 42
    """
    desk = Desk()
    run = desk.runs.interrupt(_find(desk, **name))
    report(run, f"Asked run {run.id} to stop. If its handler does, it ends cancelled.")


@runs.command()
@_run_argument
@yes_option
def delete(yes: bool, **name: Any) -> None:
    """Remove a run that has ended, which frees its key.

    \b
    Example:
      kalends runs delete 42
    """
    desk = Desk()
    run = _find(desk, **name)
    confirm(f"Delete run {run.id} of {run.task}?", yes)
    desk.runs.delete(run)
    report({"deleted": run.id}, f"Deleted run {run.id}.")


def show_runs(desk: Desk, found: Iterable[Run]) -> None:
    table(
        ("Run", "Task", "State", "Due", "Tries", "Tenant", "Schedule", "Key", "Last error"),
        (
            (
                *(run.id, run.task, _state(run), _times_of(desk, run).show(run.due_at)),
                *(run.attempts, run.tenant, run.schedule_key, run.key),
                f"{run.errors[-1].type}: {run.errors[-1].message:.80}" if run.errors else None,
            )
            for run in found
        ),
        if_empty="No runs match.",
    )


def _find(desk: Desk, run: str, by: str | None, tenant: str | None) -> Run:
    is_number = run.isascii() and run.isdecimal() and len(run) < 19
    if by == "id" and not is_number:
        raise InvalidInput(f"{run!r:.60} is not a run's id")
    if by or not is_number:
        return desk.runs.get(int(run) if by == "id" else run, tenant=tenant)
    found = {}
    for name in (int(run), run):
        with suppress(NotFound):
            candidate = desk.runs.get(name, tenant=tenant)
            found[candidate.id] = candidate
    if not found:
        raise NotFound(f"no run has the id or key {run}")
    if len(found) > 1:
        raise InvalidInput(f"{run} is one run's id and another's key: add --by id or --by key")
    return found.popitem()[1]


def _new_run(
    desk: Desk,
    task: str,
    arguments: dict[str, Any] | None = None,
    at: str | None = None,
    expires: str | None = None,
    zone: str | None = None,
    ambiguous: Ambiguous = None,
    **settings: Any,
) -> NewRun:
    target, times = resolve(desk, task, arguments or {}), desk.times(zone)
    if not isinstance(target, Target):
        raise InvalidInput(f"{task} is an entity, and a run needs a task")
    due = None if at is None else times.when(at, ambiguous)
    return NewRun(target, at=due, expires=_expiry(expires, times), **settings)


def _checked(entry: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in entry.items() if value is not None}
    for name, value in given.items():
        if name not in _FILE_FIELDS:
            raise InvalidInput(f"a run has no field {name!r:.60}{did_you_mean(name, _FILE_FIELDS)}")
        if not isinstance(value, _FILE_FIELDS[name]):
            raise InvalidInput(f"{name} must be a {_FILE_FIELDS[name].__name__}, not {value!r:.60}")
    if "task" not in given:
        raise InvalidInput("a run needs the field 'task'")
    return given


def _expiry(text: str | None, times: Times) -> When | None:
    if text is None:
        return None
    # Bare digits could be seconds or a date, so a length needs its unit.
    is_length = is_duration(text) and not text.strip().isdecimal()
    return read_duration(text) if is_length else times.last_instant(text)


def _times_of(desk: Desk, run: Run) -> Times:
    return desk.times(run.local.zone if run.local else desk.zone_of(run.schedule_key, run.tenant))


def _state(run: Run) -> Badge:
    return Badge("stuck" if run.stuck else run.state)


def _report(desk: Desk, run: Run) -> None:
    due = _times_of(desk, run).show(run.due_at)
    when = f" for {due}" if run.state is State.SCHEDULED else ""
    report(run, f"Run {run.id} of {run.task} is {run.state}{when}.")
