"""A policy as a profile for `sandbox-exec`, on macOS. It is tested as text, and has not been run."""

from pathlib import Path

from loopd.processes.sandbox.policy import Access, Policy

PROGRAM = "sandbox-exec"
_START = """\
(version 1)
(allow default)
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny appleevent-send lsopen job-creation)"""
# Name look-ups go through the socket, and a path can't be resolved without the folders above it.
_END = """\
(allow file-read-metadata)
(allow file-write* (subpath "/dev"))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))"""
_LOOPBACK_AND_BEYOND = "(deny network-outbound (remote ip))"
_CLOSED = "(deny file-read* file-write* network-outbound {0})"
_RULES: dict[Access, str] = {
    "writable": "(allow file-read* file-write* network-outbound {0})",
    "read_only": "(allow file-read* network-outbound {0})\n(deny file-write* {0})",
    "hidden": _CLOSED,
    "private": _CLOSED,  # nothing can be put in its place here, so TMPDIR leads elsewhere
}


def prefix(program: str, policy: Policy, *, interactive: bool = False) -> list[str]:
    return [program, "-p", profile(policy), "/usr/bin/env", f"TMPDIR={policy.temporary}"]


def profile(policy: Policy) -> str:
    """The last rule that matches decides."""
    rules = [*policy.in_order(), (policy.temporary, "writable")]
    lines = [_RULES[access].format(f"(subpath {_quoted(path)})") for path, access in rules]
    lines += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in sorted(policy.pinned)]
    lines += [f"(deny file-write* (literal {_quoted(path)}))" for path in sorted(policy.watched)]
    return "\n".join([_START, *lines, _END, *([] if policy.network else [_LOOPBACK_AND_BEYOND])])


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
