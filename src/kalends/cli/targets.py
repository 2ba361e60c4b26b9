"""Targets from a name and JSON arguments."""

import json
from typing import Any

import click

from kalends.cli.desk import Desk
from kalends.cli.output import notice
from kalends.errors import InvalidInput, did_you_mean
from kalends.limits import check_key
from kalends.model.targets import Target, Template, check_payload_shape, check_payload_size

argument_option = click.option(
    "--arg",
    "arguments",
    multiple=True,
    metavar="NAME=VALUE",
    help="An argument; repeat it for more. The value is JSON, or else text.",
)


def resolve(desk: Desk, name: str, arguments: dict[str, Any]) -> Target | Template:
    """Checked against the application's code, if that is at hand."""
    if target := desk.core.bind(name, arguments):
        return target
    if desk.has_code:
        hint = did_you_mean(name, [*desk.core.tasks, *desk.core.entities])
        raise InvalidInput(f"the application has no task or entity {name!r}{hint}")
    return Target(check_key(name, "task"), _payload(arguments))


def warn_if_unchecked(desk: Desk) -> None:
    if not desk.has_code:
        notice("Task names and arguments were not checked: pass --app module:app for that.")


def _payload(arguments: dict[str, Any]) -> str:
    check_payload_shape(arguments, "the arguments")
    try:
        payload = json.dumps(arguments, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        check_payload_size(len(payload.encode()), "the arguments")
    except InvalidInput:
        raise
    except ValueError as error:
        raise InvalidInput(f"the arguments cannot be stored as JSON: {error}") from None
    return payload
