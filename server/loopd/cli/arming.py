"""What `run`, `job run`, `resume`, `watch` and `demo` share: arming, following and the last word."""

import contextlib
import json
import shlex
import socket
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import typer

from loopd.cli.calls import Refused, ask, ask_once, connect
from loopd.cli.output import say, warn
from loopd.cli.setting_up import show_setup
from loopd.cli.signals import Signalled, signals_as_interrupts
from loopd.client.connection import Connection, Disconnected, Json
from loopd.client.places import checkout_root

_MOST_ARMING_TRIES = 3
_ENDINGS = {
    "goal_met": "Done: the goal is met.",
    "needs_review": "The work needs your review.",
    "plateau": "The metric has stopped improving.",
    "oracle_too_weak": "Stopped: the verify command passes while tasks are left.",
    "oracle_tampered": "Stopped: the check was weakened.",
    "no_progress": "Stopped for lack of progress.",
    "limit_reached": "Stopped at a limit.",
    "blocked": "The loop is blocked.",
}


def start(tool: str, arguments: dict[str, Any], *, detach: bool, as_json: bool) -> None:
    """The whole of `run` and `job run`."""
    foreground = bool(arguments.get("foreground"))
    if foreground and detach:
        raise typer.BadParameter("Give --foreground or --detach, not both.")
    began, result = time.time(), None
    # The server keeps a foreground loop only while a connection holds it, so the first one stays open.
    with contextlib.ExitStack() as lasting:
        if foreground:
            lasting.enter_context(signals_as_interrupts())
        try:
            result = _arm(tool, arguments, lasting)
            _warn_of_editing_in_place(result)
            queued = bool(arguments.get("queue"))
            see_through(result, detach=detach, as_json=as_json, foreground=foreground, by_id=queued)
        except Signalled as signalled:
            _stop_for(signalled, result or _started_since(began, arguments), as_json)


def arm(**arguments: Any) -> Json:
    with contextlib.ExitStack() as lasting:
        return _arm("setup_loop", arguments, lasting)


def _arm(tool: str, arguments: dict[str, Any], lasting: contextlib.ExitStack) -> Json:
    """If the server dies or the user interrupts meanwhile, the loop was either armed whole or not at all."""
    began = time.time()
    for _ in range(_MOST_ARMING_TRIES):
        connection = lasting.enter_context(connect())
        try:
            if sys.stderr.isatty() and not arguments.get("queue"):
                say("Arming: the verify command runs once first…", file=sys.stderr)
            if arguments.get("isolate"):
                show_setup(connection)
            return ask(connection, tool, **arguments)
        except KeyboardInterrupt as interrupt:
            _hang_up(connection)
            if not isinstance(interrupt, Signalled):
                latest = _started_since(began, arguments)
                say("", _whereabouts(latest["loop"]) if latest else "No loop was armed.", file=sys.stderr)
            raise
        except Refused as refused:
            raise Refused(refused.result, 2) from None
        except Disconnected:
            if latest := _started_since(began, arguments):
                return latest
    raise Disconnected


def _hang_up(connection: Connection) -> None:
    """The server gives open requests a last moment, and closes its end once it has cancelled them."""
    with contextlib.suppress(OSError, Disconnected):
        connection.socket.shutdown(socket.SHUT_WR)
        while True:
            connection.fill()


def _started_since(moment: float, arguments: dict[str, Any]) -> Json | None:
    """The loop that an unanswered request made, which must not be mistaken for one that the queue started."""
    with connect() as connection:
        entries = {each["id"]: each for each in connection.call("list_queue").get("entries", ())}
        if arguments.get("queue"):
            own = [loop_id for loop_id, entry in entries.items() if entry["queuedAt"] >= moment]
            if not own:
                return None
            latest = connection.call("get_loop", {"loop_id": own[-1]})
            return latest if latest["ok"] else None
        latest = connection.call("get_loop")
    is_new = latest["ok"] and latest["loop"]["armedAt"] >= moment and latest["loop"]["id"] not in entries
    return latest if is_new else None


def _warn_of_editing_in_place(result: Json) -> None:
    loop = result["loop"]
    is_in_place = loop and loop["status"] != "queued" and not loop["branch"]
    if is_in_place and (checkout_root(Path(loop["workdir"])) / ".git").exists():
        result["details"].append(
            "It edits this checkout; with --isolate it would work on a branch of its own."
        )


def _stop_for(signalled: Signalled, result: Json | None, as_json: bool) -> NoReturn:
    """Nothing is printed until the workers are gone and the report is written: the terminal may be closed."""
    if not result or not result["loop"]:
        _settle(None, foreground=True)
        stopped = Refused.because("cancelled", "It was stopped before a loop was armed.")
        raise Refused(stopped.result, signalled.exit_code)
    result = ask_once("stop_loop", loop_id=result["loop"]["id"])
    _settle(result["loop"]["id"], foreground=True)
    say(_last_word(result["loop"], reason_shown=False), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(result))
    raise typer.Exit(signalled.exit_code)


def _settle(loop_id: str | None, *, foreground: bool) -> Json:
    """In CI, the end of this process is the end of the server too, so what is still to be sent goes first."""
    with connect() as connection:
        settled = connection.call("settle_loop", {"loop_id": loop_id, "notifications": foreground})
    warn(*settled.get("warnings", []))
    return settled if settled["ok"] else {}  # an older server has nothing to settle


def see_through(
    result: Json,
    *,
    detach: bool,
    as_json: bool,
    foreground: bool = False,
    by_id: bool = False,
    elsewhere: Path | None = None,
) -> None:
    """Announce a loop, follow it unless detached, and exit with what became of it.

    With `by_id`, the advice names the loop, since a later one from the queue may be the latest by then.
    """
    out = sys.stderr if as_json else sys.stdout
    if announcement := list(filter(None, [result["message"], *result["details"]])):
        say(*announcement, file=out)
    known_warnings = result["warnings"]
    warn(*known_warnings)
    if result["loop"] and not detach:
        result = _follow(result["loop"]["id"], as_json=as_json, foreground=foreground)
    if loop := result["loop"]:
        if not out.isatty():
            warn(*(text for text in loop["warnings"] if text not in known_warnings))
        say(_last_word(loop, reason_shown=out.isatty() and bool(loop["tasks"]), by_id=by_id), file=out)
    for address in result.get("pullRequests", ()):
        say(f"Its pull request is {address}", file=out)
    if elsewhere:
        say(f"First go to its folder: `cd {shlex.quote(str(elsewhere))}`", file=out)
    if as_json:
        print(json.dumps(result))
    stopped_short = not detach and loop and loop["outcome"] and not _succeeded(loop)
    raise typer.Exit(1 if stopped_short or result.get("pullRequestFailed") else 0)


def _succeeded(loop: Json) -> bool:
    """A metric with no target can only end on a plateau, so any gain is a success."""
    if loop["outcome"] == "plateau" and (metric := loop.get("metric")):
        return metric["target"] is None and bool(metric["improved"])
    return bool(loop["outcome"] == "goal_met")


def _follow(loop_id: str, *, as_json: bool, foreground: bool) -> Json:
    from loopd.cli.following import follow

    try:
        result = follow(loop_id, quiet=as_json, foreground=foreground)
    except Refused as refused:
        if "fate" not in refused.result:
            raise
        _settle(loop_id, foreground=foreground)  # its turn in the queue came, and no loop was armed
        if refused.result["fate"] == "refused":
            raise Refused(refused.result, 2) from None
        say(refused.message, file=sys.stderr if as_json else sys.stdout)
        return {"ok": True, "message": refused.message, "loop": None, "nothingToDo": True}
    if result["loop"]["outcome"]:
        settled = _settle(loop_id, foreground=foreground)
        result |= settled | {"warnings": result["warnings"] + settled.get("warnings", [])}
    return result


def _whereabouts(loop: Json) -> str:
    if loop["status"] == "queued":
        return f"`loopd watch {loop['id']}` follows it, and `loopd stop {loop['id']}` cancels it."
    return "The loop runs in the background. `loopd watch` follows it, and `loopd stop` stops it."


def _last_word(loop: Json, *, reason_shown: bool, by_id: bool = False) -> str:
    if loop["outcome"] is None:
        return _whereabouts(loop)
    which = f" {loop['id']}" * by_id
    steps = [f"`loopd report{which}` has the details"]
    if loop["outcome"] == "needs_review":
        steps.append("`loopd accept --all` completes it")
    elif not _succeeded(loop):
        steps.append(f"`loopd resume{which}` goes on")
    if loop["branch"] and Path(loop["workdir"]).exists():  # applying or discarding removes it
        steps.append(f"`loopd apply{which}` brings {loop['branch']} into this checkout")
    ending = _ENDINGS.get(loop["outcome"], "The loop has stopped.")
    return f"{ending}{'' if reason_shown else ' ' + loop['reason']}\n{'; '.join(steps)}."
