"""The SARIF and JUnit files that a command writes."""

import os
import re
from pathlib import Path

from loopd.verify.problems.packages import Packages
from loopd.verify.problems.steps import folders_of, shell_words

_OUTPUT_OPTION = re.compile(
    r"-o|>|--?(?:junit[\w-]*|sarif[\w-]*|out|output|(?:output|report)[-_]?(?:file|path)(?:\.\w+)?)|tee"
    r"|JEST_JUNIT_OUTPUT_FILE",
    re.IGNORECASE,
)
_SUFFIXES = (".xml", ".sarif", ".sarif.json")


def report_files(command: str, workdir: Path) -> list[Path]:
    """Where the reports that the command line names may be, whether or not they exist yet.

    Each name is given in every folder that the command works in. The caller keeps those that changed.
    """
    words = shell_words(command)
    names: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        option, value = word.split("=", 1) if "=" in word and before[:1] != ">" else (before, word)
        if _OUTPUT_OPTION.fullmatch(option) and (
            value.lower().endswith(_SUFFIXES) or (value.endswith(".json") and "sarif" in command.lower())
        ):
            names.append(value)
    if not names:
        return []
    root = os.path.realpath(workdir)
    folders = (root, *folders_of(command, (root,), Packages(root)))
    return list(dict.fromkeys(Path(folder, name) for name in names for folder in folders))
