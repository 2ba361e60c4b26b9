"""A handler's arguments on their way to JSON and back, checked against its annotations."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError
from typing_extensions import TypedDict

from kalends.errors import InvalidInput
from kalends.model.targets import check_payload_shape, check_payload_size


class Codec:
    """Nothing is coerced: an argument has its annotated type, or is that type's JSON form."""

    def __init__(self, task: str, annotations: Mapping[str, Any], *, takes_others: bool) -> None:
        self._what = f"the arguments of {task}"
        fields = TypedDict("Arguments", dict(annotations), total=False)  # type: ignore[misc]  # noqa: UP013
        config = ConfigDict(
            strict=True,
            extra="allow" if takes_others else "forbid",
            ser_json_bytes="base64",
            val_json_bytes="base64",
            ser_json_inf_nan="null",
        )
        try:
            # A bare TypedDict takes no config from outside, and its own does not reach bytes.
            adapter: TypeAdapter[Any] = TypeAdapter(fields | None, config=config)
        except PydanticUserError as error:
            raise InvalidInput(
                f"{self._what} cannot be stored as JSON: {error.message.partition('. ')[0]}"
            ) from error
        self._validator, self._serializer = adapter.validator, adapter.serializer
        self._has_sets = "set'" in str(adapter.core_schema)

    def dump(self, arguments: dict[str, Any]) -> str:
        check_payload_shape(arguments, self._what)
        typed = self._typed(arguments)
        try:
            payload = self._to_json(typed)
        except (PydanticSerializationError, ValueError) as error:
            raise InvalidInput(f"{self._what} cannot be stored as JSON: {error}") from error
        check_payload_size(len(payload), self._what)
        if payload.count(b"{") > 1:  # Only now can the depth inside models be seen.
            check_payload_shape(json.loads(payload), self._what)
        if (loaded := self._from_json(payload)) != typed:
            self._refuse_altered(typed, loaded)
        return payload.decode()

    def load(self, payload: str) -> dict[str, Any]:
        typed = self._from_json(payload)
        # A model ignores the fields that it has lost, which would drop them in silence.
        has_objects = payload.count("{") > 1
        if has_objects and (lost := _lost(json.loads(payload), json.loads(self._to_json(typed)))):
            raise InvalidInput(f"{self._what} do not fit: {lost} is no longer a field")
        return typed

    def _typed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            typed: dict[str, Any] = self._validator.validate_python(arguments)
            return typed
        except ValidationError as error:
            refusal = error
        doubtful = {problem["loc"][0] for problem in refusal.errors()}
        try:
            as_json = json.dumps({name: arguments[name] for name in arguments.keys() & doubtful})
        except (TypeError, ValueError):
            raise self._misfit(refusal) from None
        return self._typed_again({**arguments, **self._from_json(as_json)})

    def _typed_again(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            typed: dict[str, Any] = self._validator.validate_python(arguments)
        except ValidationError as error:
            raise self._misfit(error) from None
        return typed

    def _from_json(self, payload: str | bytes) -> dict[str, Any]:
        try:
            typed: dict[str, Any] = self._validator.validate_json(payload)
        except ValidationError as error:
            raise self._misfit(error) from None
        return typed

    def _to_json(self, typed: dict[str, Any]) -> bytes:
        payload = self._serializer.to_json(typed, by_alias=True, round_trip=True, warnings=False)
        if not self._has_sets:
            return payload
        plain = self._serializer.to_python(typed, by_alias=True, round_trip=True, warnings=False)
        ordered = _sets_in_order(plain, json.loads(payload))
        return json.dumps(ordered, separators=(",", ":"), ensure_ascii=False).encode()

    def _misfit(self, error: ValidationError) -> InvalidInput:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}={problem['input']!r:.60}: {problem['msg']}"
            for problem in error.errors()[:5]
        )
        return InvalidInput(f"{self._what} do not fit: {'; '.join(problems)}")

    def _refuse_altered(self, typed: dict[str, Any], loaded: dict[str, Any]) -> None:
        for name, value in typed.items():
            if not _same(value, loaded[name]):
                raise InvalidInput(
                    f"{self._what} would not survive JSON: {name}={value!r:.60} would come back "
                    f"as {loaded[name]!r:.60}; annotate the parameter with its type, or pass "
                    "plain JSON values"
                )


def _same(before: Any, after: Any) -> bool:
    """Equality, but for objects that define none, and for instants in a repeated hour."""
    if before == after:
        return True
    if type(before) is not type(after):
        return False
    if isinstance(before, datetime):
        return bool(before.timestamp() == after.timestamp())
    if isinstance(before, list | tuple):
        return len(before) == len(after) and all(map(_same, before, after))
    if isinstance(before, dict):
        return before.keys() == after.keys() and all(_same(before[k], after[k]) for k in before)
    return hasattr(before, "__dict__") and _same(vars(before), vars(after))


def _lost(stored: Any, kept: Any) -> str | None:
    """The path of a field in the stored JSON that loading did not keep."""
    if isinstance(stored, list) and isinstance(kept, list):
        return next(filter(None, map(_lost, stored, kept)), None)
    if isinstance(stored, dict) and isinstance(kept, dict):
        for name, value in stored.items():
            if name not in kept:
                return str(name)
            if inner := _lost(value, kept[name]):
                return f"{name}.{inner}"
    return None


def _sets_in_order(plain: Any, data: Any) -> Any:
    """A set's order differs from process to process, and equal arguments must store alike."""
    if isinstance(plain, set | frozenset) and isinstance(data, list):
        return sorted(data, key=json.dumps)
    if isinstance(plain, dict) and isinstance(data, dict):
        return dict(zip(data, map(_sets_in_order, plain.values(), data.values()), strict=True))
    if isinstance(plain, list | tuple) and isinstance(data, list):
        return list(map(_sets_in_order, plain, data))
    return data
