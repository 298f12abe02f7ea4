"""The sandbox of a loop or goal, in words."""

from loopd.domain.settings import WorkSettings
from loopd.domain.text import one_line
from loopd.protocol.sandbox import SandboxInfo


def sandbox_info(settings: WorkSettings | None, *, isolated: bool, writes: bool = True) -> SandboxInfo | None:
    if settings is None or not (sandbox := settings.sandbox).enabled:
        return None
    closed = [".git", "hooks", "settings", *["protected paths"] * bool(settings.protect)]
    tree = (
        f"the worktree (but not {', '.join(closed[:-1])} or {closed[-1]})"
        if isolated
        else f"this checkout (but not {', '.join(closed)} or ignored files such as .env and .venv)"
    )
    writable = [
        tree if writes else "the goal's artifacts",
        "a private /tmp",
        "package caches",
        "the agent's state",
    ]
    hidden = ["~/.ssh and other logins", "secret variables", "Loopd's own files", "the system's sockets"]
    return SandboxInfo(
        writable=[*writable, *map(one_line, sandbox.writable)],
        hidden=[*hidden, *map(one_line, sandbox.hidden)],
        network=sandbox.network,
    )


def sandbox_lines(info: SandboxInfo | None) -> list[str]:
    if info is None:
        return []
    network = "The network is shared" if info.network else "Only agents and set-up have the network"
    return [
        f"Writable in the sandbox: {', '.join(info.writable)}",
        f"Hidden by the sandbox: {', '.join(info.hidden)}. {network}",
    ]
