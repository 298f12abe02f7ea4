"""Calling the server's operations."""

import json
from collections.abc import Callable
from typing import Any, Self

from loopd import __version__
from loopd.cli.output import say, warn
from loopd.client.connection import Connection, Json
from loopd.client.places import ClientError
from loopd.domain.text import plain


class Refused(Exception):
    """Ends the command with this result."""

    def __init__(self, result: Json, exit_code: int | None = None) -> None:
        super().__init__(result["message"])
        self.result = result
        self.message: str = result["message"]
        self.exit_code = exit_code or (2 if result["errorCode"] == "invalid_arguments" else 1)

    @classmethod
    def because(cls, code: str, message: str) -> Self:
        return cls(ClientError(code, message).as_result())


def connect(*, start: bool = True) -> Connection:
    connection = Connection(start=start)
    if (version := connection.greeting["version"]) != __version__:
        warn(f"The running server is Loopd {version}. `loopd server stop` swaps it; its work then goes on.")
    return connection


def ask(connection: Connection, tool: str, **arguments: Any) -> Json:
    """Arguments that are None are left out; a refusal ends the command."""
    result = connection.call(tool, {name: value for name, value in arguments.items() if value is not None})
    if not result["ok"]:
        raise Refused(result)
    return result


def ask_once(tool: str, **arguments: Any) -> Json:
    with connect() as connection:
        return ask(connection, tool, **arguments)


def perform(tool: str, as_json: bool, show: Callable[[Json], str] | None = None, /, **arguments: Any) -> None:
    """The whole of most commands: call one operation, and print its message or what `show` makes of it."""
    result = ask_once(tool, **arguments)
    if as_json:
        print(json.dumps(result))
    elif show:
        print(plain(show(result)))
    else:
        say(result["message"])


def find_command(connection: Connection, name: str) -> Json:
    """By id, title or the start of an id. Of several with one title, the newest that runs."""
    commands: list[Json] = ask(connection, "loopd_command_list")["commands"]
    titled = [each for each in commands if name in (each["id"], each["title"])]
    if titled:
        return max(
            titled, key=lambda each: (each["id"] == name, each["status"] == "running", each["startedAt"])
        )
    begun = [each for each in commands if name and each["id"].startswith((name, f"cmd-{name}"))]
    if len(begun) == 1:
        return begun[0]
    fault = f"{len(begun)} ids start with" if begun else "There is no command"
    raise Refused.because("not_found", f"{fault} `{name}`. See `loopd cmd list`.")


def end_if_stopping(method: str, afterwards: str) -> None:
    """After a crash a follower connects again, but it must not undo `loopd server stop`."""
    if method == "loopd/server/stopping":
        raise Refused.because("server_stopped", f"The server was stopped. {afterwards}")
