"""What `run`, `resume`, `watch` and `demo` share: arming, following and the last word."""

import contextlib
import json
import shlex
import socket
import sys
import time
from pathlib import Path
from typing import Any

import typer

from loopd.cli.calls import Refused, ask, connect
from loopd.cli.output import say, warn
from loopd.client.connection import Connection, Disconnected, Json

_MOST_ARMING_TRIES = 3
_IN_THE_BACKGROUND = "The loop runs in the background. `loopd watch` follows it, and `loopd stop` stops it."


def arm(**arguments: Any) -> Json:
    """If the server dies or the user interrupts meanwhile, the loop was either armed whole or not at all."""
    started = time.time()
    for _ in range(_MOST_ARMING_TRIES):
        try:
            with connect() as connection:
                try:
                    if sys.stderr.isatty():
                        say("Arming: the verify command runs once first…", file=sys.stderr)
                    return ask(connection, "setup_loop", **arguments)
                except KeyboardInterrupt:
                    _hang_up(connection)
                    say(
                        "",
                        _IN_THE_BACKGROUND if _armed_since(started) else "No loop was armed.",
                        file=sys.stderr,
                    )
                    raise
        except Refused as refused:
            raise Refused(refused.result, 2) from None
        except Disconnected:
            if latest := _armed_since(started):
                return latest
    raise Disconnected


def _hang_up(connection: Connection) -> None:
    """The server gives open requests a last moment, and closes its end once it has cancelled them."""
    with contextlib.suppress(OSError, Disconnected):
        connection.socket.shutdown(socket.SHUT_WR)
        while True:
            connection.fill()


def _armed_since(moment: float) -> Json | None:
    with connect() as connection:
        latest = connection.call("get_loop")
    return latest if latest["ok"] and latest["loop"]["armedAt"] >= moment else None


def see_through(result: Json, *, detach: bool, as_json: bool, elsewhere: Path | None = None) -> None:
    """Announce a loop, follow it unless detached, and exit with what became of it."""
    out = sys.stderr if as_json else sys.stdout
    if announcement := list(filter(None, [result["message"], *result["details"]])):
        say(*announcement, file=out)
    known_warnings = result["warnings"]
    warn(*known_warnings)
    if not detach:
        from loopd.cli.following import follow

        result = follow(result["loop"]["id"], quiet=as_json)
    loop = result["loop"]
    if not out.isatty():
        warn(*(text for text in loop["warnings"] if text not in known_warnings))
    say(_last_word(loop, reason_shown=out.isatty()), file=out)
    if elsewhere:
        say(f"First go to its folder: `cd {shlex.quote(str(elsewhere))}`", file=out)
    if as_json:
        print(json.dumps(result))
    raise typer.Exit(0 if detach or loop["outcome"] in (None, "goal_met") else 1)


def _last_word(loop: Json, *, reason_shown: bool) -> str:
    if loop["outcome"] is None:
        return _IN_THE_BACKGROUND
    steps = ["`loopd report` has the details"]
    if loop["outcome"] != "goal_met":
        steps.append("`loopd resume` goes on")
    if loop["branch"] and Path(loop["workdir"]).exists():  # applying or discarding removes it
        steps.append(f"`loopd apply` brings {loop['branch']} into this checkout")
    reason = "" if reason_shown else f" {loop['reason']}"
    return f"Ended {loop['outcome']}.{reason}\n{'; '.join(steps)}."
