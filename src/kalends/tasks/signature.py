"""Reading a handler's signature."""

import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from kalends.errors import InvalidInput, did_you_mean
from kalends.tasks.context import Context

if TYPE_CHECKING:
    from kalends.tasks.arguments import Codec

_CONTEXT_IN_TEXT = re.compile(r"""['"]?(\w+\.)*Context( \| None)?['"]?""")


class Signature:
    def __init__(self, task: str, function: Callable[..., Any], namespace: dict[str, Any]) -> None:
        """`namespace` resolves annotations that name something local to the defining function."""
        self._task = task
        self._function = function
        self._namespace = namespace
        self.context_parameters: list[str] = []
        self._parameters: dict[str, inspect.Parameter] = {}
        self._takes_others = False
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise InvalidInput(f"{task} takes {name} by position only: arguments go by name")
            if parameter.kind is parameter.VAR_KEYWORD:
                self._takes_others = True
            elif _is_context(parameter.annotation):
                self.context_parameters.append(name)
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                self._parameters[name] = parameter
        self._required = {name for name, p in self._parameters.items() if p.default is p.empty}

    def dump(self, arguments: dict[str, Any]) -> str:
        if arguments or self._required:
            self._check_names(arguments)
        return self._codec.dump(arguments) if arguments else "{}"

    def load(self, payload: str) -> dict[str, Any]:
        arguments = {} if payload == "{}" else self._codec.load(payload)
        if self._required:
            self._check_names(arguments)
        return arguments

    def prepare(self) -> None:
        """Build now what the first run with arguments would have to wait for."""
        if self._parameters or self._takes_others:
            with suppress(Exception):  # That run will meet the same error, and record it.
                _ = self._codec

    def _check_names(self, arguments: dict[str, Any]) -> None:
        for name in arguments:
            is_known = name in self._parameters
            if not is_known and (not self._takes_others or name in self.context_parameters):
                hint = did_you_mean(name, self._parameters)
                raise InvalidInput(f"{self._task} takes no argument {name!r}{hint}")
        if missing := self._required.difference(arguments):
            raise InvalidInput(f"{self._task} needs a value for {', '.join(sorted(missing))}")

    @cached_property
    def _codec(self) -> "Codec":
        # Built on first use: pydantic is slow to import, and annotations may name later classes.
        from kalends.tasks.arguments import Codec

        written = {
            name: Any if parameter.annotation is parameter.empty else parameter.annotation
            for name, parameter in self._parameters.items()
        }
        function = self._function.func if isinstance(self._function, partial) else self._function
        module = sys.modules.get(inspect.unwrap(function).__module__)
        names = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
        try:
            holder = SimpleNamespace(__annotations__=written)
            hints = get_type_hints(holder, names, self._namespace, include_extras=True)
        except NameError as error:
            raise InvalidInput(
                f"an annotation of {self._task} cannot be resolved: {error}; import it at run time"
            ) from error
        for name, parameter in self._parameters.items():
            if parameter.default is None:
                hints[name] |= None
        return Codec(self._task, hints, takes_others=self._takes_others)


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


def _is_context(annotation: object) -> bool:
    if isinstance(annotation, str):
        return bool(_CONTEXT_IN_TEXT.fullmatch(annotation))
    return annotation is Context or Context in get_args(annotation)
