"""Finding the application's Scheduler from `module:app`."""

import importlib
import os
import sys
from functools import reduce

import click

from kalends.app.scheduler import Scheduler


def load_app(reference: str) -> Scheduler:
    module_name, _, path = reference.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
        app = reduce(getattr, (path or "app").split("."), module)
    except (ImportError, AttributeError) as error:
        raise click.ClickException(f"cannot load {reference}: {error}") from error
    if not isinstance(app, Scheduler):
        raise click.ClickException(f"{reference} is a {type(app).__name__}, not a Scheduler")
    return app
