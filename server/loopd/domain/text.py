"""Making untrusted output safe and short enough to show."""

import re
from collections.abc import Sequence

ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])",
)
SCREEN_SWITCH = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
"""Into (`h`) or out of (`l`) the screen that full-screen programs draw on."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def strip_escapes(text: str) -> str:
    return ESCAPES.sub("", text) if "\x1b" in text else text


def plain(text: str) -> str:
    """Without escape sequences or control characters, other than tabs and newlines."""
    return _CONTROLS.sub("", strip_escapes(text).replace("\r\n", "\n").replace("\r", "\n"))


def storable(text: str) -> str:
    """A file's name may hold bytes that aren't UTF-8, which JSON can't carry."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def last_line(output: str, limit: int = 200) -> str:
    """Where a program that fails most often says why."""
    return one_line(output.strip().rpartition("\n")[2], limit)


def excerpt(text: str, limit: int) -> str:
    """The start and the end, where tools put their first errors and their summary."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return one_line(", ".join(map(storable, names[:most])), 2000) + more


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{minutes} min" if minutes else f"{rest} s"
