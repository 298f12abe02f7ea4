"""What `run`, `resume`, `watch` and `demo` share: arming, following and the last word."""

import json
import sys
import time
from typing import Any

import typer

from loopd.cli.app import Refused, ask, connect, warn
from loopd.client.connection import Disconnected, Json

_MOST_ARMING_TRIES = 3


def arm(arguments: dict[str, Any]) -> Json:
    """If the server dies meanwhile, the loop was either armed whole or not at all."""
    started = time.time()
    for _ in range(_MOST_ARMING_TRIES):
        try:
            with connect() as connection:
                if sys.stderr.isatty():
                    print("Running the verify command…", file=sys.stderr)
                return ask(connection, "setup_loop", **arguments)
        except Refused as refused:
            raise Refused(refused.result, 2) from None
        except Disconnected:
            with connect() as connection:
                latest = connection.call("get_loop")
            if latest["ok"] and latest["loop"]["armedAt"] >= started:
                return latest
    raise Disconnected


def see_through(result: Json, *, detach: bool, as_json: bool) -> None:
    """Announce a loop, follow it unless detached, and exit with what became of it."""
    out = sys.stderr if as_json else sys.stdout
    print("\n".join(filter(None, [result["message"], *result["details"]])), file=out, flush=True)
    for warning in result["warnings"]:
        warn(warning)
    known_warnings = result["warnings"]
    if not detach:
        from loopd.cli.following import follow

        result = follow(result["loop"]["id"], quiet=as_json)
    loop = result["loop"]
    if not out.isatty():
        for warning in (text for text in loop["warnings"] if text not in known_warnings):
            warn(warning)
    print(_last_word(loop, reason_shown=out.isatty()), file=out)
    if as_json:
        print(json.dumps(result))
    raise typer.Exit(0 if detach or loop["outcome"] in (None, "goal_met") else 1)


def _last_word(loop: Json, *, reason_shown: bool) -> str:
    if loop["outcome"] is None:
        return "The loop runs in the background. `loopd watch` follows it, and `loopd stop` stops it."
    steps = ["`loopd report` has the details"]
    if loop["outcome"] != "goal_met":
        steps.append("`loopd resume` goes on")
    if loop["branch"]:
        steps.append(f"`loopd apply` brings {loop['branch']} into this checkout")
    reason = "" if reason_shown else f" {loop['reason']}"
    return f"Ended {loop['outcome']}.{reason}\n{'; '.join(steps)}."
