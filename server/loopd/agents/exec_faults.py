"""Why a plain command failed, where the reason is not its task."""

import re
import time

from loopd.agents.contract import Agent
from loopd.agents.errors import classify
from loopd.agents.known import program_behind
from loopd.agents.resets import seconds_until_reset
from loopd.domain.text import one_line
from loopd.domain.turns import PROVIDER_FAULTS, Fault
from loopd.processes.patterns import Pattern
from loopd.processes.spawn import CANNOT_RUN

TRY_AGAIN_LATER = 75
_LAST_LINES = 10
# No other program prints these, so they count behind a wrapper script too.
_USAGE_LIMIT = re.compile(r"You.ve hit your [\w' -]{0,30}(limit|budget)|Claude (AI )?usage limit reached")
_AGENTS_OWN_ERROR = re.compile(
    r"API Error|ERROR: |Error: |Error when talking to Gemini|\w*QuotaError|Credit balance|Invalid API key"
    r"|Not logged in|Failed to authenticate|Request timed out"
)


def fault_of_exit(agent: Agent, code: int, output: str, zone: str | None) -> Fault | None:
    if code == 0:
        return None
    lines = [line.strip() for line in reversed(output.splitlines()) if line.strip()][:_LAST_LINES]
    last_line = one_line(lines[0], 500) if lines else "no output"
    if code in CANNOT_RUN:
        message = f"the {agent.name} command can't be run (exit {code}: {one_line(last_line)})"
        return Fault(kind="unavailable", message=message)
    pattern = Pattern(agent.rate_limit_pattern, ignore_case=True) if agent.rate_limit_pattern else None
    limits = (
        line for line in lines if _USAGE_LIMIT.search(line) or (pattern and pattern.search(line.encode()))
    )
    if (limit := next(limits, None)) or code == TRY_AGAIN_LATER:
        message = one_line(limit, 500) if limit else f"the command asked to be run again later ({last_line})"
        wait = seconds_until_reset("\n".join(lines), time.time(), zone)
        return Fault(kind="rate_limit", message=message, retry_after=wait)
    if program_behind(agent):
        faults = (classify(line, zone=zone) for line in lines if _AGENTS_OWN_ERROR.match(line))
        return next((fault for fault in faults if fault.kind in (*PROVIDER_FAULTS, "auth")), None)
    return None
