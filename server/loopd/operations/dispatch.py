"""From a tool name and raw arguments to an `{ok, ...}` result, the same for every transport."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from loopd import __version__
from loopd.discovery import import_all
from loopd.domain.callers import Caller
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.domain.validation import explain, suggestion
from loopd.engine.core import Engine
from loopd.engine.runs import Run
from loopd.engine.services import Services
from loopd.protocol.registry import operations
from loopd.protocol.rows import Notification, Operation, P, R

MOST_NESTING = 32
MOST_ITEMS = 50_000
MOST_VALUES = 1_000_000
log = logging.getLogger(__name__)
Json = dict[str, Any]


class Peer(Hashable, Protocol):
    """A connected LSP client."""

    def notify(self, notification: Notification, params: BaseModel) -> None: ...

    def write(self, framed: bytes) -> None:
        """Whole messages, already framed."""

    def backlog(self) -> int:
        """Bytes that it has not read yet."""

    async def drained(self) -> None:
        """Returns when the backlog is small."""

    def is_gone(self) -> bool: ...

    def push(self, key: Hashable, pushing: Coroutine[Any, Any, None] | None) -> None:
        """Run until it disconnects, in place of what ran under this key. None only ends that."""

    def stop_server(self) -> None: ...


@dataclass(frozen=True)
class Call:
    services: Services
    caller: Caller
    connection: Peer | None = None
    request: asyncio.Task[Any] | None = None
    """The task that ends by sending this call's answer."""

    async def answered(self) -> bool:
        """Waits until the answer has left this process. False if it reaches nobody."""
        if self.connection is None or self.request is None:
            return True
        was_there = not self.connection.is_gone()
        await asyncio.wait([self.request])
        if self.connection.backlog():
            await self.connection.drained()
        return was_there and not self.request.cancelled()

    def require_reader(self) -> None:
        """Before taking what is handed over only once. Requests outlive their client by a moment."""
        if self.connection is not None and self.connection.is_gone():
            raise asyncio.CancelledError

    @property
    def engine(self) -> Engine:
        return self.services.engine

    @property
    def state(self) -> State:
        return self.engine.state

    @property
    def peer(self) -> Peer:
        if self.connection is None:
            raise Refusal("unsupported", "This operation needs an LSP connection.")
        return self.connection

    @property
    def sender(self) -> Hashable:
        """For rates. An agent connects afresh for each call; a user's script must not hold up the editor."""
        caller = self.caller
        return self.connection if caller.role == "user" else (caller.owner, caller.subject)

    @property
    def redact(self) -> Redactor:
        """For what the caller wrote. A run also knows the keys in its agent's own settings."""
        run = self.services.runs.by_id(self.caller.run_id)
        return run.redact if run else Redactor(self.caller.env)

    @property
    def run(self) -> Run:
        """The calling agent's."""
        run = self.services.runs.by_id(self.caller.run_id)
        if run is None:
            raise Refusal("invalid_token", "This run has ended, so its calls are no longer accepted.")
        return run


Handler = Callable[[Call, P], Awaitable[R]]
Receiver = Callable[[Call, Json], None]
HANDLERS: dict[str, Handler[Any, Any]] = {}
RECEIVERS: dict[str, Receiver] = {}


def handles(operation: Operation[P, R]) -> Callable[[Handler[P, R]], Handler[P, R]]:
    def register(handler: Handler[P, R]) -> Handler[P, R]:
        HANDLERS[operation.tool] = handler
        return handler

    return register


def receives(notification: Notification) -> Callable[[Receiver], Receiver]:
    """For a notification to the server. It gets raw params, in order, with no task made for it."""

    def register(receiver: Receiver) -> Receiver:
        RECEIVERS[notification.method] = receiver
        return receiver

    return register


def load_handlers() -> None:
    import_all("loopd.operations")


async def dispatch(call: Call, tool: object, arguments: object) -> Json:
    """Always answers. Cancelling it cancels only an operation that may be abandoned."""
    try:
        operation = _find(call.caller, tool)
        if not operation.read_only and not operation.plumbing:
            call.engine.allowances.take(call.sender, asyncio.get_running_loop().time())
        params = _parse(operation, arguments)
        run = call.run if call.caller.run_id else None  # a connection can outlive its run
        background = run.calls if run and operation.abandonable else call.engine.background
    except Refusal as refusal:
        return refusal.as_result()
    working = background.spawn(_perform(replace(call, request=asyncio.current_task()), operation, params))
    try:
        await asyncio.wait([working])
    finally:
        if operation.abandonable:
            working.cancel()
    if working.cancelled():
        return Refusal("cancelled", "The operation was cut short: its run or the server ended.").as_result()
    return working.result()


async def _perform(call: Call, operation: Operation[Any, Any], params: BaseModel) -> Json:
    try:
        if not operation.plumbing:  # the day's spend changes with no commit here
            call.services.caps.reconcile()
        result: BaseModel = await HANDLERS[operation.tool](call, params)
        return result.model_dump(mode="json")
    except Refusal as refusal:
        return refusal.as_result()
    except OSError as error:
        log.exception("%s failed", operation.tool)
        return Refusal("system_error", f"{one_line(str(error))}.").as_result()
    except Exception as error:
        log.exception("%s failed", operation.tool)
        message = f"Loopd has a fault ({type(error).__name__}). Details: {call.engine.state_dir}/server.log"
        return Refusal("internal_error", message).as_result()


def _find(caller: Caller, tool: object) -> Operation[Any, Any]:
    if not isinstance(tool, str) or tool not in operations():
        hint = suggestion(one_line(str(tool)), operations()) or " `loopd call --list` names them all."
        raise Refusal("unknown_tool", f"Loopd {__version__} has no tool `{one_line(str(tool))}`.{hint}")
    operation = operations()[tool]
    if caller.role not in operation.roles:
        allowed = ", ".join(sorted(operation.roles)).replace("_", " ")
        raise Refusal(
            "forbidden", f"`{tool}` is not for a {caller.role.replace('_', ' ')}, only for: {allowed}."
        )
    return operation


def _parse(operation: Operation[Any, Any], arguments: object) -> BaseModel:
    if arguments is None or arguments == []:  # Lua sends an empty table as a list
        arguments = {}
    if not isinstance(arguments, dict):
        raise Refusal("invalid_arguments", "The arguments must be a JSON object.")
    _check_storable(arguments)
    try:
        params: BaseModel = operation.params.model_validate(arguments)
    except ValidationError as error:
        raise Refusal("invalid_arguments", explain(error, operation.params, "argument")) from None
    return params


def _check_storable(arguments: Json) -> None:
    """A level at a time, so that too much is refused before it is all looked at."""
    level: list[object] = [arguments]
    values = 0
    for _ in range(MOST_NESTING + 1):
        below: list[object] = []
        for value in level:
            if isinstance(value, dict | list):
                values += len(value)
                if len(value) > MOST_ITEMS or values > MOST_VALUES:
                    raise Refusal(
                        "invalid_arguments",
                        f"A list holds at most {MOST_ITEMS:,} items, "
                        f"and all arguments {MOST_VALUES:,} values. Split the work.",
                    )
                below += [*value, *value.values()] if isinstance(value, dict) else value
            elif isinstance(value, str) and not value.isascii():
                try:
                    value.encode()
                except UnicodeEncodeError:
                    raise Refusal("invalid_arguments", "An argument is not valid UTF-8 text.") from None
        if not (level := below):
            return
    raise Refusal("invalid_arguments", f"The arguments are nested more than {MOST_NESTING} deep.")
