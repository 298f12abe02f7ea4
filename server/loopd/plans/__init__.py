"""Reading the plan files that users already have. Nothing here writes one."""

import re
import stat
from pathlib import Path

from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal
from loopd.domain.text import one_line, plain
from loopd.plans.markdown import read_markdown
from loopd.plans.model import Plan, PlanError, PlanTask
from loopd.plans.trackers import read_json
from loopd.plans.wrappers import without_outer_fence

__all__ = ["Plan", "PlanTask", "read_plan"]

_LARGEST_FILE = 20 * 1024 * 1024
_MOST_WARNINGS = 50
_STARTS_AS_JSON = re.compile(r'\s*+(?://.*+\s*+){0,20}(?:\[\s*+)?\{\s*+["}/]')


def read_plan(path: Path, *, ordered: bool = True) -> Plan:
    """With `ordered=False`, a checklist's tasks need only what they state."""
    try:
        text = without_outer_fence(plain(decode_text(_read(path), str(path))))
        if not text.strip():
            raise PlanError("the file is empty. Add tasks such as `- [ ] Fix the parser`.")
        is_json = path.suffix.lower() in {".json", ".jsonl"} or _STARTS_AS_JSON.match(text)
        plan = read_json(text) if is_json else read_markdown(text, ordered=ordered)
        if not plan.tasks:
            example = "one" if is_json else "lines such as `- [ ] Fix it` or `## Task 1: Fix it`"
            raise PlanError(f"there are no tasks in it. Add {example}.")
    except Refusal as refusal:
        raise Refusal("invalid_plan", one_line(refusal.message, 1000)) from None
    except RecursionError:
        raise Refusal(
            "invalid_plan", one_line(f"{path}: it is nested too deeply. Flatten it.", 1000)
        ) from None
    except PlanError as error:
        place = f"{path}, line {error.line}" if error.line else str(path)
        raise Refusal("invalid_plan", one_line(f"{place}: {error.message}", 1000)) from None
    warnings = [one_line(warning, 300) for warning in plan.warnings[:_MOST_WARNINGS]]
    if len(plan.warnings) > _MOST_WARNINGS:
        warnings.append(f"{len(plan.warnings) - _MOST_WARNINGS:,} more warnings are not shown.")
    return plan.model_copy(update={"warnings": warnings})


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise PlanError("this is a folder. Name the plan file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise PlanError("this is not a regular file. Save the plan to one.")
        if status.st_size > _LARGEST_FILE:
            raise PlanError("the file is larger than 20 MB. Split the plan.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise PlanError("there is no such file. Check the path.") from None
    except OSError as error:
        raise PlanError(
            f"the file can't be read ({error.strerror}). Check its path and permissions."
        ) from None
