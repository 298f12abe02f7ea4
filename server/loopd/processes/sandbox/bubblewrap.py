"""A policy as arguments for bubblewrap, on Linux."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from loopd.processes.sandbox.policy import ROOT, Policy, real

PROGRAM = "bwrap"
# bwrap exits with 1 for a program that is missing. A shell's 126 and 127 tell that from a failure.
_START = ["/bin/sh", "-c", 'exec "$@"', "sh"]
# Ctrl+C reaches bwrap too, and would end it even when the program handles the signal and goes on.
_IGNORE_KEYS = ["/bin/sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh"]
_HEED_KEYS = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


def prefix(program: str, policy: Policy, *, interactive: bool = False) -> list[str]:
    """The process keeps its folder, its environment and its session, by which Loopd finds and ends it."""
    argv = [program, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    if os.geteuid() == 0:  # root may work on another user's files; this opens no read-only mount
        argv += ["--cap-add", "CAP_DAC_OVERRIDE"]
    if not policy.network:
        argv.append("--unshare-net")
    argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    argv += [str(word) for mount in _mounts(policy) for word in mount]
    if interactive:
        return [*_IGNORE_KEYS, *argv, "--", sys.executable, "-I", "-S", "-c", _HEED_KEYS, *_START]
    return [*argv, "--", *_START]


def _mounts(policy: Policy) -> Iterator[tuple[str | Path, ...]]:
    pins = {folder: "writable" for folder in policy.pinned if policy.access(folder) == "writable"}
    tmp = real("/tmp")
    # Several processes share one `tmp`, so none may be able to replace the folders that lead to a mount.
    ways = {
        tmp / path.relative_to(tmp).parts[0]: "private"
        for path in (*policy.rules, *(link.parent for link in policy.links))
        if tmp in path.parents and policy.rules.get(tmp) == "private"
    }
    rules = {**ways, **pins, **policy.rules}
    emptied = []
    for path in sorted(rules, key=lambda path: path.parts):
        if path == ROOT or not os.path.exists(path):
            continue
        if rules[path] == "writable":
            yield "--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", path, path
        elif rules[path] == "read_only":
            yield "--ro-bind-try", path, path
        elif rules[path] == "private":
            yield ("--bind", policy.temporary, path) if path == tmp else ("--tmpfs", path)
        elif path.is_dir():
            emptied.append(path)
            yield "--tmpfs", path
        else:
            yield "--ro-bind", policy.empty_file, path
    for link, target in policy.links.items():
        made_before = link.parent == tmp and os.path.lexists(policy.temporary / link.name)
        if not policy.is_visible(link) and not made_before:
            yield "--symlink", target, link
    # Last, since the mounts inside need folders made. A write must fail, rather than vanish.
    yield from (("--remount-ro", path) for path in emptied)
