"""The one kind of error that reaches a caller."""

import re
from typing import Any

_LONGEST_QUOTE = 300
_QUOTED = re.compile(r"`([^`\n]*)`")


class Refusal(Exception):
    """A request that can't be met. The message is one line that names the cause and the cure."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        message = _QUOTED.sub(_shortened, message)
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def as_result(self) -> dict[str, Any]:
        return {"ok": False, "errorCode": self.code, "message": self.message, **self.details}


def _shortened(quote: re.Match[str]) -> str:
    """A message quotes the name that the caller gave, which may be of any length."""
    return quote[0] if len(quote[1]) <= _LONGEST_QUOTE else f"`{quote[1][:_LONGEST_QUOTE]}…`"


def folder_is_gone(folder: object) -> Refusal:
    return Refusal(
        "invalid_workdir", f"The folder {folder} is gone. Restore it, or start new work elsewhere."
    )
