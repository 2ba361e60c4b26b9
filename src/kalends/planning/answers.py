"""A provider's calendar as a series, which asks about no instant twice."""

import base64
import struct
import zlib
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, pairwise
from operator import itemgetter

from kalends.calendars import Series
from kalends.instants import LATEST, Micros

Question = Callable[[Micros], Micros | None]

_END = LATEST + 1


class Answers(Series):
    """Keeps answers as chains: an instant that was asked about, then the slots that follow it.

    Without a `question` it knows only what it has been told, and has no slots beyond that.
    """

    def __init__(self, question: Question | None, stored: str | None = None) -> None:
        self._question = question
        self._chains = [_unpack(text) for text in stored.split()] if stored else []
        self._stored = stored
        self.can_ask = question is not None
        self.asked = 0

    def next_after(self, after: Micros) -> Micros | None:
        chain = self._chain_past(after)
        slot = chain[bisect_right(chain, after)] if chain else _END
        return None if slot == _END else slot

    def count(self, after: Micros, through: Micros, limit: int) -> int:
        total = 0
        while total < limit and after < through and (chain := self._chain_past(after)):
            total += bisect_right(chain, through) - bisect_right(chain, after)
            after = chain[-1]
        return min(total, limit)

    def known_through(self, after: Micros) -> Micros:
        """How far from `after` every slot is known without asking."""
        index = self._index(after)
        return max(after, self._chains[index][-1]) if index >= 0 else after

    def learn(self, after: Micros, answer: Micros | None) -> None:
        if self.known_through(after) > after:
            return
        index = self._index(after)
        if index < 0 or self._chains[index][-1] < after:
            index += 1
            self._chains.insert(index, [after])
        chain = self._chains[index]
        chain.append(_END if answer is None else answer)
        while index + 1 < len(self._chains) and self._chains[index + 1][0] <= chain[-1]:
            following = self._chains.pop(index + 1)
            chain += following[bisect_right(following, chain[-1]) :]
        self._stored = None

    def to_text(self, after: Micros) -> str:
        """What is known beyond `after`, small enough to store with every step of a replay."""
        if self._stored is None:
            kept = (chain for chain in self._chains if chain[-1] > after)
            trimmed = (chain[max(0, bisect_right(chain, after) - 1) :] for chain in kept)
            self._stored = " ".join(map(_pack, trimmed))
        return self._stored

    def _index(self, instant: Micros) -> int:
        return bisect_right(self._chains, instant, key=itemgetter(0)) - 1

    def _chain_past(self, after: Micros) -> list[Micros] | None:
        if self.known_through(after) == after:
            if self._question is None:
                return None
            self.asked += 1
            self.learn(after, self._question(after))
        return self._chains[self._index(after)]


def _pack(chain: list[Micros]) -> str:
    gaps = [later - earlier for earlier, later in pairwise([0, *chain])]
    return base64.b64encode(zlib.compress(struct.pack(f"<{len(gaps)}q", *gaps), 1)).decode()


def _unpack(text: str) -> list[Micros]:
    packed = zlib.decompress(base64.b64decode(text))
    return list(accumulate(struct.unpack(f"<{len(packed) // 8}q", packed)))
