"""When a limit ends, read from the words that agents and providers use for it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_LONGEST_WAIT = 40 * 86400.0
_JUST_PAST = timedelta(hours=1)
"""A time of day that passed this recently means today's, since the seconds are cut off and clocks differ."""
_CUE = r"(?:retry|try again|resets?|regain access|available again)"
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = (
    r"(\d+(?:\.\d+)?) ?(ms|milliseconds?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
    r"(?![a-z])"
)
_DURATION = re.compile(rf"{_CUE} (?:after|in) ((?:{_PART}(?:,? and |,? )?)+)", re.IGNORECASE)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME_OF_DAY = re.compile(
    rf"{_CUE} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{{4}}),? )?)?"
    r"(?:at )?(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?"
    r"(?: \((?P<zone>[\w/+-]+)\)| (?P<utc>UTC))?",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(
    rf"{_CUE} (?:at |on )?(\d{{4}}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d(?::\d\d)?)(?:\.\d+)?"
    r"(Z| UTC|[+-]\d\d:?\d\d|)",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")


def seconds_until_reset(text: str, now: float, local_zone: str | None = None) -> float | None:
    """`local_zone` is the agent's `TZ`. A time that has passed, or is absurdly far, counts as none."""
    if found := _DURATION.search(text):
        parts = re.findall(_PART, found[1].lower())
        return _plausible(sum(float(amount) * _unit(name) for amount, name in parts))
    if found := _EPOCH.search(text):
        return seconds_until(int(found[1]), now)
    try:
        if found := _TIMESTAMP.search(text):
            moment = datetime.fromisoformat(f"{found[1]}T{found[2]}{found[3].upper().replace(' UTC', 'Z')}")
            return seconds_until(moment.replace(tzinfo=moment.tzinfo or _zone(local_zone)).timestamp(), now)
        if found := _TIME_OF_DAY.search(text):
            today = datetime.fromtimestamp(now, UTC if found["utc"] else _zone(found["zone"] or local_zone))
            moment = next(each for each in _readings(found, today) if each > today - _JUST_PAST)
            return seconds_until(moment.timestamp(), now)
    except (ValueError, StopIteration):
        pass
    return None


def seconds_until(moment: object, now: float) -> float | None:
    """`moment` is an ISO timestamp, or seconds since the epoch."""
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment).timestamp()
        except ValueError:
            return None
    return _plausible(moment - now) if isinstance(moment, int | float) else None


def _plausible(seconds: float) -> float | None:
    return seconds if 0 <= seconds <= _LONGEST_WAIT else None


def _unit(name: str) -> float:
    return next(seconds for start, seconds in _UNITS.items() if name.startswith(start))


def _zone(name: str | None) -> tzinfo | None:
    """None stands for this machine's own."""
    try:
        return ZoneInfo(name.removeprefix(":")) if name else None
    except (KeyError, ValueError, OSError):
        return None


def _readings(found: re.Match[str], today: datetime) -> Iterator[datetime]:
    """The moments that the words can mean, earliest first."""
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    moment = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["month"]:
        yield from (moment + timedelta(days=days) for days in (-1, 0, 1))
        return
    for year in [int(found["year"])] if found["year"] else [today.year, today.year + 1]:
        yield moment.replace(
            year=year, month=_MONTHS.index(found["month"].lower()) + 1, day=int(found["day"])
        )
