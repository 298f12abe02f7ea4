"""Whether the sandbox works on this machine; if it doesn't, why, and what cures that."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.processes.sandbox import bubblewrap, seatbelt
from loopd.processes.sandbox.policy import Policy, real

PROGRAM, prefix = (
    (seatbelt.PROGRAM, seatbelt.prefix)
    if sys.platform == "darwin"
    else (bubblewrap.PROGRAM, bubblewrap.prefix)
)
_PATIENCE_SECONDS = 60
_INSTALL = "Install the package `bubblewrap` with apt, dnf, pacman or conda."
_APPARMOR = (
    "AppArmor keeps it from making a user namespace. Use /usr/bin/bwrap, and run: "
    "sudo apt install apparmor-profiles && "
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_CONTAINER = (
    "This container doesn't allow namespaces. Start it with `--privileged`, or, if it holds only "
    "what the job needs, let it be the sandbox and use `--no-sandbox`."
)
_UNKNOWN = "It needs unprivileged user namespaces, and can't start inside most other sandboxes."
# A file under the root, the content that makes it the cause (None for any), and the cure.
_CAUSES = (
    (".dockerenv", None, _CONTAINER),
    ("run/.containerenv", None, _CONTAINER),
    ("run/secrets/kubernetes.io", None, _CONTAINER),
    ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", _APPARMOR),
    ("proc/sys/kernel/unprivileged_userns_clone", "0", "Run: sudo sysctl kernel.unprivileged_userns_clone=1"),
    ("proc/sys/user/max_user_namespaces", "0", "Run: sudo sysctl user.max_user_namespaces=15000"),
)


@dataclass(frozen=True)
class Obstacle:
    """Both are whole sentences."""

    reason: str
    cure: str

    def refusal(self) -> Refusal:
        return Refusal("sandbox_unavailable", f"The sandbox can't start. {self.reason} {self.cure}")


NOT_INSTALLED = Obstacle(f"`{PROGRAM}` is not on PATH.", _INSTALL)


def find_program(env: Mapping[str, str], distrusts: Callable[[Path], bool] = lambda _: False) -> str | None:
    """It runs outside the sandbox, so it is never taken from a folder in which a worker can write."""
    for folder in filter(os.path.isabs, os.get_exec_path(env)):
        found = shutil.which(PROGRAM, path=folder)
        if found and not distrusts(real(folder)) and not distrusts(real(found)):
            return found
    return None


def probe(env: Mapping[str, str], checkout: Path | None = None) -> Obstacle | None:
    """None if the sandbox works. It waits for one short process, and runs nothing from `checkout`."""
    program = find_program(env, lambda path: checkout is not None and path.is_relative_to(real(checkout)))
    return try_program(program) if program else NOT_INSTALLED


def try_program(program: str, *, network: bool = True) -> Obstacle | None:
    with tempfile.TemporaryDirectory() as folder:
        policy = Policy(real(folder), network)
        # It must also refuse something: a stand-in that only starts its command is no sandbox.
        argv = [*prefix(program, policy), "/bin/sh", "-c", '(: > "$0") 2>/dev/null; echo ran', f"{folder}/x"]
        try:
            done = subprocess.run(
                argv,
                cwd="/",
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_PATIENCE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = error.strerror if isinstance(error, OSError) else "it hangs"
            return Obstacle(f"{program} can't be run: {cause}.", _INSTALL)
        if done.returncode:
            said = one_line(done.stderr, 300).rstrip(".") or f"it exited with {done.returncode}"
            return Obstacle(f"{program} failed: {said}.", cure_for_machine())
        if done.stdout != "ran\n" or os.path.exists(argv[-1]):
            return Obstacle(f"{program} doesn't confine the command that it is given.", _INSTALL)
    return None


def cure_for_machine(root: Path = Path("/")) -> str:
    for name, content, cure in _CAUSES:
        path = root / name
        if os.path.exists(path) and (content is None or path.read_text().strip() == content):
            return cure
    return _UNKNOWN
