"""Signs that a tool died before it finished."""

import re
from signal import Signals

_FATAL_SIGNALS = ("HUP", "INT", "QUIT", "ILL", "ABRT", "BUS", "FPE", "KILL", "SEGV", "TERM", "XCPU")
_TIMED_OUT, _CANNOT_RUN, _NOT_FOUND = 124, 126, 127
_FATAL_EXITS = {_TIMED_OUT, _CANNOT_RUN, _NOT_FOUND, *(128 + Signals[f"SIG{n}"] for n in _FATAL_SIGNALS)}
_LINE_STARTS = {
    "shell": [r"Killed(?:\n|:| {3})", r"Segmentation fault\b", r"Aborted(?:\n| \(core)"],
    "make": [
        r"g?make(?:\[\d+\])?: \*\*\* (?:No rule to make|No targets"
        r"|\[[^\n\]]*+\] (?:Killed|Segmentation|Abort|Terminated|Error 1(?:26|27|34|37|39|43)\n))",
    ],
    "npm": [r"npm (?:error|ERR!) (?:Missing script|signal SIG|code (?:ENOENT|EJSONPARSE|127|13[479])\n)"],
    "python": [
        r"Fatal Python error: ",
        r"MemoryError\b",
        r'Traceback \(most recent call last\):\n  File "(?:<frozen runpy>|[^\n"]{0,1024}/bin/[\w-]+")',
    ],
    "node": [r"FATAL ERROR: ", r"Error: Debug Failure"],
    "ruff": [r"ruff failed\n", r"error: (?:Ruff crashed|Panicked while)", r"panic: (?:Panicked|Fatal error)"],
    "mypy": [r"mypy: (?:error: |can't read file|[Cc]annot read file)", r"error: INTERNAL ERROR"],
    "pyright": [r"An internal error occurred", r"Config file [^\n]{0,1024} could not be parsed"],
    "pytest": [r"INTERNALERROR>", r"ERROR: (?:usage: |file or directory not found|/[^\n:]++:\d+: )"],
    "eslint": [r"Oops! Something went wrong!"],
    "tsc": [r"error TS(?:5\d{3}|6053|18003): "],
    "jest": [r"● Validation Error"],
    "vitest": [r"⎯++ Startup Error", r"failed to load config from "],
    "go": [r"fatal error: (?:runtime: )?out of memory", r"panic: test timed out", r"go: errors parsing"],
    "cargo": [
        r"error: (?:internal compiler error|the compiler unexpectedly panicked|could not find `Cargo)",
        r"error: failed to (?:parse|load) manifest",
        r"memory allocation of \d+ bytes failed",
        r" +process didn't exit successfully: [^\n]*\(signal: ",
    ],
    "gcc": [r"[\w+-]++: (?:fatal error: Killed signal|internal compiler error|out of memory)"],
}
_CRASH = re.compile("\n(?:" + "|".join(start for starts in _LINE_STARTS.values() for start in starts) + ")")
_NO_SUCH_PROGRAM = re.compile(r"sh: (?:line )?(?:\d+: )?[\w./-]{1,200}: (?:command )?not found\n")


def died(exit_code: int | None) -> bool:
    """No exit code, a signal, or what a shell makes of a signal or a missing program."""
    return exit_code is None or exit_code < 0 or exit_code in _FATAL_EXITS


def shows_crash(text: str) -> bool:
    """Takes text without the output of tests, which may print anything."""
    return bool(_CRASH.search(text) or _NO_SUCH_PROGRAM.search(text))
