"""Finding the application's Scheduler from `module:app`."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import click

from kalends.app.scheduler import Scheduler
from kalends.cli.commands import APP, URL, given
from kalends.db.address import parse_url
from kalends.errors import InvalidInput, did_you_mean


def load_app(reference: str | None = None) -> Scheduler:
    """The application, for a command that cannot do without one."""
    app = find_app(reference)
    if app is None:
        raise InvalidInput(
            "name the application as module:app, such as billing.jobs:app, or set KALENDS_APP"
        )
    return app


def find_app(reference: str | None = None) -> Scheduler | None:
    """The one that is named, else the one that the program passed as `obj`, else KALENDS_APP's."""
    context, url = click.get_current_context(), given(URL)
    reference = reference or given(APP)
    app = None if reference else context.find_object(Scheduler)
    if app is None:
        if not (reference := reference or os.environ.get("KALENDS_APP")):
            return None
        with _default_url(url):
            app = _import_app(reference)
    if url is not None and parse_url(url) != app.core.db.address:
        raise InvalidInput(
            f"the application names its own database, {app.core.db.address}: leave out --url"
        )
    return app


def _import_app(reference: str) -> Scheduler:
    module_name, _, path = reference.partition(":")
    if module_name.endswith(".py"):
        module_name = ".".join(Path(module_name.removesuffix(".py")).parts)
    if not all(module_name.split(".")) or "/" in module_name:
        raise InvalidInput(
            f"{reference!r} is not module:app: write it as for an import, such as billing.jobs:app"
        )
    module = _import(module_name)
    found: object = module
    for name in (path or "app").split("."):
        found = getattr(found, name, None)
    if isinstance(found, Scheduler):
        return found
    names = [name for name, value in vars(module).items() if isinstance(value, Scheduler)]
    hint = f"; did you mean {module_name}:{names[0]}?" if names else ""
    fault = "does not exist" if found is None else f"is a {type(found).__name__}, not a Scheduler"
    raise InvalidInput(f"{module_name}:{path or 'app'} {fault}{hint}")


def _import(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            beside = (".".join(p.with_suffix("").parts) for p in _folder_of(name).glob("*.py"))
            hint = did_you_mean(name, beside) or ": run from its folder, or set PYTHONPATH"
            raise InvalidInput(f"there is no module {name!r} in {os.getcwd()}{hint}") from None
        raise InvalidInput(f"importing {name} failed:\n{_own_traceback(error)}") from error


def _folder_of(module_name: str) -> Path:
    return Path(*module_name.split(".")[:-1])


def _own_traceback(error: Exception) -> str:
    """The traceback without the frames of the import system and of this module."""
    report = traceback.TracebackException.from_exception(error)
    machinery = (__file__, importlib.__file__, "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(machinery)]
    return "".join(report.format()).rstrip()


@contextmanager
def _default_url(url: str | None) -> Iterator[None]:
    """Give --url to a `Scheduler()` that is built meanwhile."""
    former = os.environ.get("KALENDS_URL")
    if url is not None:
        os.environ["KALENDS_URL"] = url
    try:
        yield
    finally:
        if url is not None:
            del os.environ["KALENDS_URL"]
            os.environ.update({} if former is None else {"KALENDS_URL": former})
