"""Reading a number, with its unit, as tools print it."""

import math
import re
from typing import NamedTuple

from loopd.domain.text import one_line

_TIME = {
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    **dict.fromkeys(("µs", "μs", "us", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
}
_SIZE = {
    **dict.fromkeys(("b", "byte", "bytes"), 1.0),
    **{f"{prefix}b": 1000.0**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": 1024.0**power for power, prefix in enumerate("kmgt", 1)},
}
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}

# A run of digits and of whatever may stand between them. What it means is decided afterwards.
_TOKEN = re.compile(
    r"(?<![\w.])(?<![^\W\d][-/])(?:(?<![\w)\]])[-+−])?"
    r"(?:(?P<endless>(?i:nan|inf(?:inity)?)\b)|\.?\d(?:\d|[-.,_:/'hm\u00a0\u202f\u2009](?=\d)|[eE][-+]?\d)*)"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,_'\u00a0\u202f\u2009])\d{3})(?:\1\d{3})*(?:\.\d+)?")
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?)")
_SUFFIX = re.compile(r"([ \u00a0\u202f]?)(%|[^\W\d_]+\b)")
_SPREAD = re.compile(r"(?:±|\+/?-)\s*$")
_SPACED = re.compile(r"(?<![\d.,])\d{1,3} $")
_MINUTES_BEFORE = re.compile(r"\d ?(?:m|min|h) $")
_ASIDES = re.compile(r"(?i)\s*(?:runs|samples)\b")
_LAST_CHARACTERS = 20_000


class Unreadable(ValueError):
    """Its message completes the words "The metric command"."""


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    line: str = ""
    """Where it was read."""

    def in_unit(self, unit: str) -> float:
        (kind, factor), (wanted, divisor) = _scale(self.unit), _scale(unit)
        if kind != wanted:
            raise Unreadable(
                f"printed `{self.line}`, which can't be compared with {unit or 'a number that has no unit'}"
            )
        return self.value if factor == divisor else float(f"{self.value * factor / divisor:.15g}")


def is_time(unit: str) -> bool:
    return _scale(unit)[0] == "time"


def last_number(output: str) -> Quantity:
    """Refuses a last number that is more likely to be something else than the result."""
    for line in reversed(output[-_LAST_CHARACTERS:].splitlines()):
        if not (tokens := list(_TOKEN.finditer(line))):
            continue
        token = tokens[-1]
        before, after = line[: token.start()], line[token.end() :]
        if _SPREAD.search(before) or (token[0].startswith("-") and before.endswith("+/")):
            raise _ambiguous(line, "ends with a spread, not a value")
        if before.strip() == "sys":
            raise _ambiguous(line, "is the last of the three times that `time` prints")
        if _ASIDES.match(after) and not token["endless"]:
            raise _ambiguous(line, "ends with a count of runs, not a value")
        if _MINUTES_BEFORE.search(before) or (_SPACED.search(before) and re.match(r"0\d\d\b", token[0])):
            raise _ambiguous(line, "could end with one number or with two")
        return _quantity(token, line)
    raise Unreadable("printed no number")


def number_at(output: str, start: int, end: int) -> Quantity:
    """The number that a pattern's group took. Its unit may stand just after the group."""
    offset = output.rfind("\n", 0, start) + 1
    line = output[offset:].partition("\n")[0]
    token = _TOKEN.search(output[start:end])
    if token is None:
        raise Unreadable(f"printed `{one_line(output[start:end], 80)}` where the pattern expects a number")
    return _quantity(token, line, output[start + token.end() :][:40])


def typed_number(text: str) -> Quantity:
    """A number that is all of the text, such as a target."""
    token = _TOKEN.match(text := text.strip())
    if token is None:
        raise Unreadable("printed no number")
    quantity, rest = _quantity(token, text), text[token.end() :].strip()
    if rest != quantity.unit and rest not in _MULTIPLIERS:
        raise Unreadable("printed more than a number")
    return quantity


def in_words(value: float, unit: str) -> str:
    """With four significant digits, or all of them before the point."""
    number = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{number}{'' if unit in ('', '%') else ' '}{unit}"


def _quantity(token: re.Match[str], line: str, after: str | None = None) -> Quantity:
    text, after = token[0].replace("−", "-"), line[token.end() :] if after is None else after
    suffix = _SUFFIX.match(after)
    gap, word = suffix.groups() if suffix else ("", "")
    unit = word if _scale(word)[0] else ""
    if grouped := _GROUPED.fullmatch(text):
        value = float(text.replace(grouped[1], ""))
    elif token["endless"] or _PLAIN.fullmatch(text):
        value = float(text)
    elif (clock := _CLOCK.fullmatch(text)) and word == "s":
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        value = 3600 * hours + 60 * minutes + seconds
    else:
        raise _ambiguous(line, f"has `{one_line(text, 40)}`, which can be read in more than one way")
    value *= 1 if gap else _MULTIPLIERS.get(word, 1)
    if not math.isfinite(value):
        raise Unreadable(f"printed `{one_line(text, 40)}`, which is not a finite number")
    return Quantity(value, unit, one_line(line, 120))


def _scale(unit: str) -> tuple[str, float]:
    name = unit.lower()
    if name in _TIME:
        return "time", _TIME[name]
    return ("size", _SIZE[name]) if name in _SIZE else ("%" if unit == "%" else "", 1)


def _ambiguous(line: str, why: str) -> Unreadable:
    return Unreadable(
        f"printed `{one_line(line, 120)}`, which {why}. "
        "Name the value with a group in metric_pattern (--metric-pattern), or print it plainly"
    )
