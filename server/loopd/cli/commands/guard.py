"""Judging any diff with the guard alone."""

import json
from typing import Annotated

from typer import Exit, Option

from loopd.cli.app import app
from loopd.cli.calls import Refused
from loopd.cli.options import Allow, AsJson, Protect
from loopd.client.places import current_folder
from loopd.domain.errors import Refusal


@app.command(rich_help_panel="Review")
def guard(
    base: Annotated[
        str | None, Option(metavar="REF", help="The commit to compare with; by default HEAD.")
    ] = None,
    verify: Annotated[
        list[str] | None,
        Option(
            metavar="CMD",
            help="The check to guard, which is never run; by default those it finds. Repeatable.",
        ),
    ] = None,
    protect: Protect = None,
    allow: Allow = None,
    as_json: AsJson = False,
    sarif: Annotated[bool, Option("--sarif", help="Print SARIF, for code scanning.")] = False,
) -> None:
    """Look for weakened tests and checks in the working files."""
    from loopd.local import guard_reports
    from loopd.local.guard import judge_working_files

    if as_json and sarif:
        raise Refused.because("invalid_arguments", "Choose one of `--json` and `--sarif`.")
    try:
        findings = judge_working_files(current_folder(), base, verify or [], protect or [], allow or [])
    except Refusal as refusal:
        raise Refused(refusal.as_result(), 2) from None
    if as_json or sarif:
        print(json.dumps(guard_reports.as_sarif(findings) if sarif else guard_reports.as_result(findings)))
    else:
        print(guard_reports.as_text(findings, base or "HEAD"))
    if guard_reports.counted(findings):
        raise Exit(1)
