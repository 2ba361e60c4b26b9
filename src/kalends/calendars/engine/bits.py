"""Sets of small whole numbers, held as the bits of an int."""

from collections.abc import Iterable, Sequence


def ones(length: int) -> int:
    return (1 << length) - 1


def lowest(mask: int) -> int:
    """The smallest member of a set that is not empty."""
    return (mask & -mask).bit_length() - 1


def cut(mask: int, start: int, stop: int) -> int:
    """The members from `start` up to `stop`, renumbered from zero."""
    return (mask >> start) & ones(stop - start)


def comb(start: int, stop: int, step: int) -> int:
    """The set `range(start, stop, step)`."""
    if start >= stop:
        return 0
    mask = 1
    while step < stop - start:
        mask |= mask << step
        step *= 2
    return (mask << start) & ones(stop)


def mask_of(numbers: Iterable[int], size: int) -> int:
    """The set of these numbers, all below `size`."""
    octets = bytearray(size // 8 + 1)
    for number in numbers:
        octets[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(octets, "little")


def members(mask: int) -> list[int]:
    return [number for number, digit in enumerate(reversed(f"{mask:b}")) if digit == "1"]


def pick(items: Sequence[int], positions: Iterable[int]) -> list[int]:
    """The items at those positions that exist: 1 is the first, and -1 the last."""
    return [items[n - 1 if n > 0 else n] for n in positions if abs(n) <= len(items)]
