"""The server itself."""

from typing import Any

from loopd.protocol.rows import OWNERS, USERS, Notification, Operation, Params, Result, Shape


class Status(Result):
    loops: list[dict[str, Any]]
    goals: list[dict[str, Any]]
    commands: list[dict[str, Any]]
    storage_fault: str | None = None
    """Set while the state folder can't be written, which holds up all work."""


class Check(Shape):
    name: str
    passed: bool
    required: bool
    detail: str


class Diagnosis(Result):
    checks: list[Check]


STATUS = Operation(
    "loopd_status",
    "loopd/server/status",
    "Show everything",
    "All the loops, goals and commands that you can see.",
    Params,
    Status,
    OWNERS,
    read_only=True,
)
DOCTOR = Operation(
    "loopd_doctor",
    "loopd/server/doctor",
    "Check the installation",
    "What is installed and what is missing, in the caller's environment.",
    Params,
    Diagnosis,
    USERS,
    read_only=True,
    plumbing=True,
)
STOP_SERVER = Operation(
    "stop_server",
    "loopd/server/stop",
    "Stop the server",
    "Ends the server and all that it started. Loops and goals go on at its next start.",
    Params,
    Result,
    USERS,
    destructive=True,
    plumbing=True,
)
STOPPING = Notification(
    "loopd/server/stopping", "client", "The server was told to stop: don't start it again unasked.", Shape
)
