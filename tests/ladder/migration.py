"""A project that calls `old`, a linter that objects, and agents that mend it."""

import json
import shlex

LINT = "./lint.sh"
# A line that says `keep` is not reported, and `worse` counts twice.
LINTER = r"""#!/bin/sh
awk '/keep/ {next}
     /old\(/ {print FILENAME ":" FNR ":" index($0, "old(") ": M100 old is gone"; bad = 1}
     /worse/ {print FILENAME ":" FNR ":1: M200 is bad"; print FILENAME ":" FNR ":2: M201 is worse"; bad = 1}
     END {exit bad}' src/*.py
"""
RULE = "rule:\n  pattern: old($$$ARGS)\nfix: new($$$ARGS)\n"
MEND = "sed -i.bak '/keep/!s/old(/new(/' $LOOPD_TASK_FILES && rm -f src/*.bak"


def modules(number, calls=2):
    return {"lint.sh": LINTER} | {
        f"src/m{each:02}.py": "".join(f"x{call} = old({each})\n" for call in range(calls))
        for each in range(number)
    }


def proposing(*rules):
    return [{"call": "propose_rule", "with": {"rule": rule}} for rule in rules]


def learner(project, *steps):
    """An agent that mends its task's files for a cent, and takes these steps as the rule writer."""
    return project.agent(
        turns=[[{"shell": MEND}, {"cost": 0.01}]],
        rules=[{"when": "Write an ast-grep rule", "steps": [{"cost": 0.05}, *steps]}],
    )


def plain_learner(rule=RULE):
    """The same as a `--worker` command."""
    proposal = shlex.quote(json.dumps({"rule": rule}))
    return f'if [ "$LOOPD_ROLE" = rule_writer ]; then loopd call propose_rule {proposal}; else {MEND}; fi'


def ladder(loop):
    return [(rung["rung"], rung["runs"], rung["fixed"]) for rung in loop["ladder"]]
