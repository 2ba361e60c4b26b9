"""What Kalends raises. A message names the value at fault and the way out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class KalendsError(Exception):
    """The base of every error that Kalends raises."""


class InvalidInput(KalendsError, ValueError):
    """A value was refused. Nothing was written."""


class NotFound(KalendsError):
    """No run, schedule or list goes by that name."""


class Conflict(KalendsError):
    """The key is taken by something else."""


class StateError(KalendsError):
    """The current state forbids the call."""


class Denied(KalendsError):
    """No access rule allows the call."""


class ProviderError(KalendsError):
    """A provider gave no usable answer."""


class StoreError(KalendsError):
    """The database could not be reached, or refused a statement."""


class StoreUnavailable(StoreError):
    """A database fault that says nothing about the statement: trying again may work."""


class MissingExtra(KalendsError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{error.name} is not installed: install Kalends with its extra, kalends[{extra}]"
        ) from error


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the nearest known word, or "" if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, list(known), n=1)
    return f"; did you mean {near[0]!r}?" if near else ""
