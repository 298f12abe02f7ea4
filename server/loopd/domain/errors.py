"""The one kind of error that reaches a caller."""

from typing import Any


class Refusal(Exception):
    """A request that can't be met. The message is one line that names the cause and the cure."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def as_result(self) -> dict[str, Any]:
        return {"ok": False, "errorCode": self.code, "message": self.message, **self.details}
