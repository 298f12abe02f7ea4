"""The `loopd` command. `call` and `lsp` are run before any slow library loads."""

import json
import sys

from loopd.cli import streams
from loopd.client.connection import Connection
from loopd.client.handshake import open_link
from loopd.client.places import ClientError, current_folder
from loopd.client.relay import read_opening, relay
from loopd.client.waiting import wake_on_signals

NOT_RUNNING_EXIT = 3


def main() -> None:
    arguments = sys.argv[1:]
    streams.stand_in_for_closed()
    wake_on_signals()
    try:
        if arguments[:1] == ["lsp"] and set(arguments[1:]) <= {"--no-start", "--stdio"}:
            code = serve_lsp(start="--no-start" not in arguments)
        elif arguments[:1] == ["call"] and _is_plain_call(arguments[1:]):
            code = call_tool(*arguments[1:])
        else:
            from loopd.cli.app import run_app

            code = run_app(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        streams.give_up()
        code = 141
    except (OSError, ExceptionGroup) as error:
        if not (message := streams.describe_fault(error)):
            raise
        streams.give_up(f"loopd: {message}\n")
        code = 1
    sys.exit(code)


def _is_plain_call(arguments: list[str]) -> bool:
    return len(arguments) in (1, 2) and not any(each.startswith(("--", "-h")) for each in arguments)


def serve_lsp(*, start: bool) -> int:
    opening, root = read_opening()
    try:
        link, _ = open_link(root or current_folder(), start=start)
    except ClientError as error:
        print(f"loopd: {error.message}", file=sys.stderr)
        return NOT_RUNNING_EXIT if error.code == "not_running" else 1
    relay(link, opening)
    return 0


def call_tool(tool: str, text: str = "{}") -> int:
    try:
        arguments = json.loads(sys.stdin.buffer.read() if text == "-" else text)
    except (ValueError, RecursionError) as error:
        message = f"The arguments are not valid JSON: {error}."
        print(json.dumps(ClientError("invalid_arguments", message).as_result()))
        return 2
    try:
        with Connection() as connection:
            result = connection.call(tool, arguments)
    except ClientError as error:
        result = error.as_result()
    print(json.dumps(result, indent=2 if sys.stdout.isatty() else None))
    return 0 if result["ok"] else 1
