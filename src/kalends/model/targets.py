"""What a schedule or a run points at: a name, and JSON."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from kalends.errors import InvalidInput
from kalends.limits import PAYLOAD_BYTES, PAYLOAD_DEPTH


@dataclass(frozen=True, slots=True, eq=False)
class _Named:
    name: str
    payload: str = "{}"

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments as they are stored: JSON values."""
        arguments: dict[str, Any] = json.loads(self.payload)
        return arguments

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Named) or (type(other), other.name) != (type(self), self.name):
            return False
        return other.payload == self.payload or canonical(other.arguments) == canonical(
            self.arguments
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.name}({arguments})"


class Target(_Named):
    """A task with its arguments, as `task.bind(...)` makes it."""

    __slots__ = ()


class Template(_Named):
    """A row to create, as `entity.template(...)` makes it."""

    __slots__ = ()


class Bindable(Protocol):
    def bind(self) -> Target: ...


def as_target(value: Target | Template | Bindable) -> Target | Template:
    if isinstance(value, _Named):
        return value
    if hasattr(value, "bind") and isinstance(target := value.bind(), Target):
        return target
    raise InvalidInput(
        f"{value!r:.80} is not a target: pass a function registered with @app.task, "
        "or the result of its .bind(...)"
    )


def canonical(data: object) -> str:
    """JSON that is the same text for equal data."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def check_payload_size(size: int, what: str) -> None:
    if size > PAYLOAD_BYTES:
        raise InvalidInput(
            f"{what} are too large; the limit is {PAYLOAD_BYTES // 1024} KiB: "
            "store the data elsewhere and pass its id"
        )


def check_payload_shape(value: object, what: str) -> None:
    """Refuse what is surely too large or too deep, looking at no more than the limit allows."""
    size, level = 0, [value]
    for _ in range(PAYLOAD_DEPTH + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str | bytes):
                size += len(item)
            elif isinstance(item, dict | list | tuple | set | frozenset):
                size += len(item)
                check_payload_size(size, what)
                inner.extend(item.values() if isinstance(item, dict) else item)
        check_payload_size(size, what)
        if not inner:
            return
        level = inner
    raise InvalidInput(f"{what} are nested too deeply; the limit is {PAYLOAD_DEPTH} levels")
