"""The syntax of a whole recurrence: a bare rule, or DTSTART, RRULE, RDATE and EXDATE lines."""

import re
from typing import NamedTuple

from kalends.calendars.rrule.rule import Rule, Stamp, parse_stamps
from kalends.calendars.zones import zone_of_tzid
from kalends.errors import InvalidInput
from kalends.limits import RULES_PER_SCHEDULE

_NAMES = ("DTSTART", "RRULE", "RDATE", "EXDATE")
# A line also ends at a space before a known name: that is how several are typed in a shell.
_LINE_BREAK = rf"(?i)\n(?=\S)|\s(?=(?:{'|'.join(_NAMES)})[:;])"
_LINE = r'([A-Za-z-]+)((?:;(?:"[^"]*"|[^":;])*)*):(.*)'


class Lines(NamedTuple):
    start: Stamp | None
    rules: list[Rule]
    added: list[Stamp]
    removed: list[Stamp]


def parse_lines(text: str) -> Lines:
    rules: list[Rule] = []
    stamps: dict[str, list[Stamp]] = {name: [] for name in _NAMES}
    for folded in re.split(_LINE_BREAK, text.replace("\r", "")):
        line = re.sub(r"\n[ \t]?", "", folded).strip()
        found = re.fullmatch(_LINE, line)
        if not found:
            if line.upper().startswith(_NAMES):
                raise InvalidInput(f"the line {line!r:.80} needs a colon before its value")
            rules += [Rule(line)] if line else []
        elif (name := found[1].upper()) == "RRULE":
            rules.append(Rule(found[3]))
        elif name in _NAMES:
            stamps[name] += _stamps(name, found[2], found[3])
        else:
            raise InvalidInput(f"a recurrence takes {', '.join(_NAMES)} lines, not {name:.40}")
    if len(rules) > RULES_PER_SCHEDULE:
        raise InvalidInput(f"too many RRULE lines; the limit is {RULES_PER_SCHEDULE:,}")
    if len(stamps["DTSTART"]) > 1:
        raise InvalidInput("DTSTART is given twice: a recurrence has one")
    return Lines(next(iter(stamps["DTSTART"]), None), rules, stamps["RDATE"], stamps["EXDATE"])


def _stamps(name: str, parameters: str, values: str) -> list[Stamp]:
    zone_name = re.search(r'(?i);TZID="?([^";]*)', parameters)
    zone = zone_of_tzid(zone_name[1]) if zone_name else None
    return parse_stamps(values, name, zone)
