"""The bars of the overview's two charts, as shares of their height."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from kalends.model.health import Bucket
from kalends.web.wording import duration

_ROUND_SECONDS = (0.02, 0.1, 0.2, 1, 2, 4, 10, 20, 60, 120, 600, 1_200, 3_600, 21_600, 86_400)


@dataclass(frozen=True)
class Column:
    start: datetime
    caption: str
    parts: list[tuple[str, float]]
    """A kind and a percentage for each bar, the tallest first. All stand on the axis."""


@dataclass(frozen=True)
class Chart:
    scale: list[str]
    columns: list[Column]


def throughput(buckets: Sequence[Bucket]) -> Chart:
    top = _round_up(max(each.succeeded + each.failed for each in buckets))

    def column(each: Bucket) -> Column:
        caption = f"{each.succeeded:,} succeeded, {each.failed:,} failed"
        parts = _shares(top, succeeded=each.succeeded + each.failed, failed=each.failed)
        return Column(each.start, caption if each.exact else f"{caption} (estimated)", parts)

    return Chart(_scale(top, "{:,.0f}".format), [column(each) for each in buckets])


def lateness(buckets: Sequence[Bucket]) -> Chart:
    worst = max(each.max_lateness for each in buckets).total_seconds()
    top = next((s for s in _ROUND_SECONDS if s >= worst), 86_400 * _round_up(worst / 86_400))

    def column(each: Bucket) -> Column:
        mean, most = each.lateness, each.max_lateness
        parts = _shares(top, worst=most.total_seconds(), mean=mean.total_seconds())
        return Column(each.start, f"mean {duration(mean)}, worst {duration(most)}", parts)

    scale = _scale(top, lambda seconds: duration(timedelta(seconds=seconds)))
    return Chart(scale, [column(each) for each in buckets])


def _shares(top: float, **amounts: float) -> list[tuple[str, float]]:
    # One failure among thousands must still show.
    return [(kind, round(max(2, 100 * each / top), 1)) for kind, each in amounts.items() if each]


def _scale(top: float, write: Callable[[float], str]) -> list[str]:
    return [write(top), write(top / 2), "0"]


def _round_up(number: float) -> int:
    """To a round number whose half is whole."""
    power: int = 10 ** int(math.log10(max(number, 1)))
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= number)
