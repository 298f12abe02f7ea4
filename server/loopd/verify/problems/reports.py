"""The SARIF and JUnit files that a command writes."""

import re
from pathlib import Path

from loopd.verify.problems.steps import shell_words

_OUTPUT_OPTION = re.compile(
    r"-o|>|--?(?:junit[\w-]*|sarif[\w-]*|out|output|(?:output|report)[-_]?(?:file|path)(?:\.\w+)?)|tee"
    r"|JEST_JUNIT_OUTPUT_FILE",
    re.IGNORECASE,
)
_SUFFIXES = (".xml", ".sarif", ".sarif.json")


def report_files(command: str, workdir: Path) -> list[Path]:
    """The reports that the command line says it writes, whether or not they exist yet."""
    words = shell_words(command)
    folder = workdir
    files: dict[Path, None] = {}
    for before, word in zip(["", *words], words, strict=False):
        option, value = word.split("=", 1) if "=" in word and before[:1] != ">" else (before, word)
        if before == "cd":
            folder = folder / word
        elif _OUTPUT_OPTION.fullmatch(option) and (
            value.lower().endswith(_SUFFIXES) or (value.endswith(".json") and "sarif" in command.lower())
        ):
            files[folder / value] = None
    return list(files)
