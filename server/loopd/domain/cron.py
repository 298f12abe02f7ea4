"""Cron expressions, in local time."""

from datetime import datetime

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = 'write minute, hour, day, month and weekday, as in "0 2 * * 1"'
_SOME_DAY = datetime(2000, 1, 1)


def checked_cron(text: str) -> str:
    """Its five fields. Raises ValueError."""
    fields = _SHORTHANDS.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise ValueError(_FORM)
    try:
        next(CronSim(" ".join(fields), _SOME_DAY))
    except (CronSimError, RecursionError) as error:
        raise ValueError(f"{error}; {_FORM}") from None
    except StopIteration:
        raise ValueError("that day never comes") from None
    return " ".join(fields)


def next_time(cron: str, after: float) -> float:
    """A time that a change of the clocks skips comes just after it; one that it repeats comes once."""
    times = (moment.timestamp() for moment in CronSim(cron, datetime.fromtimestamp(after)))
    return next(moment for moment in times if moment > after)


def minutes_of(cron: str) -> list[int]:
    return sorted(CronSim(cron, _SOME_DAY).minutes)


def cron_in_words(cron: str) -> str:
    words = CronSim(cron, _SOME_DAY).explain()
    return words[0].lower() + words[1:]
