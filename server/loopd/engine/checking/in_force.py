"""The guard's rules as they hold for one worker, for its prompt. `domain/levels.py` enforces them."""

import re
from collections.abc import Iterator, Sequence

from loopd.agents.prompts.conduct import Rules
from loopd.domain.goals.model import Contract
from loopd.domain.loops.kinds import kind_of
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import Task
from loopd.verify.guard.layout import is_test_file
from loopd.verify.guard.policy import Globs

_WORD = re.compile(r"[\w./@-]*\w")
_FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w*|\.\w+|(?:.*/)?[A-Za-z]+file")
_LONGEST_NAME = 300


def rules_for_task(loop: Loop, task: Task) -> Rules:
    spec = loop.spec
    watched = {tail for word in _words(*loop.guarded) for tail in (word, word.rpartition("/")[2])}
    is_users = kind_of(task).is_users
    named = _files_in([task.title, task.description, *task.files] if is_users else [], spec.protect)
    implied = _files_in([spec.goal, *(task.files if task.origin == "problems" else ())], spec.protect)
    permitted = [path for path in named if path in watched and not is_test_file(path)]
    reviewed = [path for path in implied if path in watched and path not in named and not is_test_file(path)]
    return Rules(
        guarded=loop.site.base_tree is not None,
        protect=spec.protect,
        allow=spec.allow,
        permitted=permitted,
        reviewed=[*filter(is_test_file, named), *reviewed],
    )


def rules_for_goal(contract: Contract) -> Rules:
    return Rules(
        guarded=contract.base_tree is not None,
        protect=contract.protect,
        allow=contract.allow,
        reviewed=_files_in([contract.objective], contract.protect),
    )


def _files_in(texts: Sequence[str], protect: Sequence[str]) -> list[str]:
    """The words that look like a file's name. Naming a protected file permits nothing."""
    names = [word for word in dict.fromkeys(_words(*texts)) if _FILE_NAME.fullmatch(word)]
    protected = Globs(protect) if protect and names else ()
    return [name for name in names if name not in protected]


def _words(*texts: str) -> Iterator[str]:
    parts = (part[:_LONGEST_NAME] for text in texts for part in text.split())
    return (word.removeprefix("./") for part in parts for word in _WORD.findall(part))
