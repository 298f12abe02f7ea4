"""The label that a task runner puts before each line, such as `web:lint: ` or `[types] `."""

import re
from collections import defaultdict

from loopd.verify.problems.packages import Packages

_LABELLED = re.compile(
    r"\n(\[([^\]\n]{1,100}+)\]:?|([\w@./-]{1,200}+)(?:[ :][\w:.-]{1,100}?)?(?::| ++\|))(?: |(?=\n))([^\n]*+)"
)
_SAID_BY_A_RUNNER = re.compile(r"> \S|.* exited with code \w+$")
_LOG_LEVELS = {"warn", "error"}  # Prettier's reader needs them


def split_by_label(text: str, folder: str, packages: Packages) -> list[tuple[str | None, str]]:
    """The unlabelled text, then each label's lines without the label, with the package that it names.

    Programs start their own lines in such ways too. So a label must name a package of the workspace, or
    be in brackets and come with a runner's own words about the command.
    """
    if not (packages.around(folder) or " exited with code " in text or "] > " in text):
        return [(None, text)]
    streams: dict[str, list[str]] = defaultdict(list)
    named: dict[str, str | None] = {}
    for label, in_brackets, name, line in _LABELLED.findall(text):
        if label not in streams and (package := packages.folder(in_brackets.strip() or name, folder)):
            named[label] = package
        elif in_brackets and in_brackets not in _LOG_LEVELS and _SAID_BY_A_RUNNER.match(line):
            named.setdefault(label, None)
        streams[label].append(line)
    if not named:
        return [(None, text)]
    rest = _LABELLED.sub(lambda line: "" if line[1] in named else line[0], text)
    return [(None, rest), *((named[label], "\n".join(["", *streams[label], ""])) for label in named)]
