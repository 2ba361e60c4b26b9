"""What calendars and exclusions share: each is an immutable record of the call that built it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Self, TypeVar

from kalends.errors import InvalidInput, did_you_mean

JSON_VERSION = 1


class Value(ABC):
    """Equality, `repr`, pickling and the JSON form all follow from `_arguments`."""

    kind: ClassVar[str]
    _required: ClassVar[tuple[str, ...]] = ()
    _optional: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments in their canonical spelling, with None for a default."""

    @abstractmethod
    def __str__(self) -> str: ...

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(**arguments)

    def to_json(self) -> dict[str, Any]:
        """The versioned form in which this value is stored."""
        return {"v": JSON_VERSION, **self._unversioned()}

    def _unversioned(self) -> dict[str, Any]:
        return {"kind": self.kind} | {name: _plain(each) for name, each in self._given().items()}

    def _given(self) -> dict[str, Any]:
        return {name: each for name, each in self._arguments().items() if each is not None}

    def _set(self, **attributes: object) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, _value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: build another to change {name}")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_arguments, (self._given(),)

    def __repr__(self) -> str:
        shown = []
        for name, each in self._given().items():
            lone = isinstance(each, list) and len(each) == 1
            keyword = "" if name in self._required else f"{name}="
            shown.append(f"{keyword}{each[0] if lone else each!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


V = TypeVar("V", bound=Value)


def read_json(
    data: object, kinds: Mapping[str, type[V]], what: str
) -> tuple[type[V], dict[str, Any]]:
    """Check the outline of a JSON form. Gives its class, and the arguments to build it with."""
    if not isinstance(data, dict | Mapping):
        raise InvalidInput(f'{what} must be an object with a "kind", not {data!r:.80}')
    arguments = dict(data)
    version, kind = arguments.pop("v", JSON_VERSION), arguments.pop("kind", None)
    if version != JSON_VERSION or isinstance(version, bool):
        raise InvalidInput(
            f"{what} has format version {version!r:.20}, and this Kalends reads version "
            f"{JSON_VERSION}: upgrade Kalends to read a later one"
        )
    if not isinstance(kind, str) or kind not in kinds:
        raise InvalidInput(
            f'the "kind" of {what} must be one of {", ".join(kinds)}, not {kind!r:.40}'
        )
    cls = kinds[kind]
    known = cls._required + cls._optional
    for name in arguments:
        if name not in known:
            hint = did_you_mean(str(name)[:40], known) or f"; it takes {', '.join(known)}"
            raise InvalidInput(f"{what} of kind {kind!r} has no field {name!r:.40}{hint}")
    for name in cls._required:
        if name not in arguments:
            raise InvalidInput(f"{what} of kind {kind!r} needs the field {name!r}")
    return cls, arguments


def _plain(argument: object) -> object:
    if isinstance(argument, list):
        return [_plain(each) for each in argument]
    return argument._unversioned() if isinstance(argument, Value) else argument
