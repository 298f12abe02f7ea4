"""Running a rule within limits, and judging whether it repeats the fixes that it was learned from."""

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from loopd.domain.loops.lessons import FIXES_TO_LEARN_FROM, Lesson, Place, VerifiedFix
from loopd.domain.text import count, duration, last_line, one_line
from loopd.processes.spawn import spawn

LEAST_SECONDS = 5
_SECONDS_PER_MEGABYTE = 10
_TOKENS = re.compile(r"\w+|\S")


class RuleError(Exception):
    """Its text tells the rule's writer and the user why the rule is rejected."""


class Target(NamedTuple):
    text: str
    places: Sequence[Place]


class Rewritten(NamedTuple):
    rule: str
    """As a file that ast-grep's own command can read."""
    texts: list[str]


def rule_id(lesson: Lesson) -> str:
    return "-".join(["fix", *re.findall(r"[a-z0-9]+", lesson.name.lower())[:6]])


async def run_rule(rule: str, lesson: Lesson, targets: Sequence[Target], mark: str) -> Rewritten:
    """The limit is on processor time, so a busy machine doesn't make a rule look slow."""
    seconds = LEAST_SECONDS + _SECONDS_PER_MEGABYTE * sum(len(each.text) for each in targets) // 10**6
    request = {"rule": rule, "name": rule_id(lesson), "language": lesson.language, "files": targets}
    argv = [sys.executable, "-P", "-m", "loopd.verify.rules.rewriting", str(seconds)]
    child = await spawn(argv, cwd=Path("/"), env=os.environ, mark=mark, stdin=True, separate_stderr=True)
    assert child.stdin is not None and child.stderr is not None
    try:
        child.stdin.write(await asyncio.to_thread(lambda: json.dumps(request).encode()))
        with contextlib.suppress(ConnectionError):
            await child.stdin.drain()
        child.stdin.close()
        output, errors, code = await asyncio.gather(child.stdout.read(), child.stderr.read(), child.wait())
    finally:
        await child.close()
    if code == -signal.SIGXCPU:
        files = count(len(targets), "file")
        raise RuleError(f"It is too slow: it took more than {duration(seconds)} for {files}.")
    if code:
        said = last_line(errors.decode(errors="replace"), 300)
        raise RuleError(f"ast-grep failed on it: {said or f'exit {code}'}")
    answer = json.loads(output)
    if "error" in answer:
        raise RuleError(one_line(answer["error"], 600))
    return Rewritten(answer["rule"], answer["texts"])


def require_reproduced(fixes: Sequence[VerifiedFix], files: Sequence[str], results: Sequence[str]) -> None:
    """A rule may leave a few of the fixes alone, but may contradict none. Spacing doesn't count."""
    reproduced = 0
    for fix, text, result in zip(fixes, files, results, strict=True):
        if result == text:
            continue
        lines = text.split("\n")
        above, below = lines[: fix.line - 1], lines[fix.line + fix.old.count("\n") :]
        if _TOKENS.findall(result) != _TOKENS.findall("\n".join([*above, fix.new, *below])):
            made = result.split("\n")[len(above) : -len(below) or None]
            raise RuleError(
                f"It doesn't reproduce the fix at {fix.path}:{fix.line}. The worker wrote "
                f"`{one_line(fix.new)}`, and the rule gives `{one_line(' '.join(made))}`."
            )
        reproduced += 1
    if not reproduced:
        raise RuleError("It matches nothing in the old text of the fixes.")
    if reproduced < FIXES_TO_LEARN_FROM:
        raise RuleError(
            f"It reproduces only {reproduced} of the {len(fixes)} fixes, and must reproduce "
            f"{FIXES_TO_LEARN_FROM} or more."
        )
