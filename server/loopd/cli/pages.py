"""Printing a report or a diff: as it is into a pipe, and in colour on a terminal."""

import base64
import json
import sys

from loopd.cli.calls import Refused
from loopd.client.connection import Json

_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])
_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def print_report(result: Json, as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        print(json.dumps(result) if as_json else result["document"]["text"].rstrip())
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(result["document"]["text"]))


def print_diff(result: Json, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
        return
    if not sys.stdout.isatty():
        _write_patch(result)
        return
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False)
    for line in result["diff"].translate(_CONTROLS).splitlines() or ["No changes."]:
        console.print(line, style=_LINE_STYLES.get(line[:1]), soft_wrap=True)


def _write_patch(result: Json) -> None:
    """As bytes, whatever the locale, so that `git apply` takes it."""
    if result.get("isCut"):
        raise Refused.because("too_large", "The diff is too long to pass on whole. Use `git diff` instead.")
    exact = result.get("diffBase64")
    sys.stdout.buffer.write(base64.b64decode(exact) if exact else result["diff"].encode())
