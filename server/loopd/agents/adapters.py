"""Installing the adapter through which Loopd talks to Claude Code or Codex."""

import asyncio
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import platformdirs

from loopd.agents.known import KNOWN_AGENTS, Adapter
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.text import duration, one_line
from loopd.processes.spawn import spawn

_PATIENCE_SECONDS = 900


def adapters_home() -> Path:
    home = os.environ.get("LOOPD_HOME")
    return (Path(home).resolve() if home else platformdirs.user_data_path("loopd")) / "adapters"


def adapter_of(name: str) -> Adapter:
    adapter = KNOWN_AGENTS[name].adapter
    assert adapter is not None
    return adapter


async def obstacle_to_adapter(name: str, env: Mapping[str, str], mark: str) -> str | None:
    """Why it can't be installed or run here, as a sentence."""
    needed = f"Its adapter needs npm and Node.js {adapter_of(name).oldest_node} or later"
    if missing := [each for each in ("node", "npm") if not shutil.which(each, path=env.get("PATH", ""))]:
        return f"{needed}, and `{missing[0]}` is not on your PATH."
    _, version = await _run(["node", "--version"], Path("/"), env, mark)
    major = re.search(r"v(\d+)\.", version)
    if major and int(major[1]) < adapter_of(name).oldest_node:
        return f"{needed}, and you have Node.js {major[1]}."
    return None


async def install_adapter(name: str, folder: Path, env: Mapping[str, str], mark: str) -> Path:
    """Returns its program. It goes into a folder of Loopd's, since npm's global one may belong to root."""
    package = adapter_of(name).package
    folder = folder / name
    npm = ["npm", "install", "--prefix", str(folder), "--save-exact", "--no-audit", "--no-fund"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal("install_failed", f"{folder} can't be made: {error.strerror}.") from None
    code, output = await _run([*npm, "--loglevel", "error", package], folder, env, mark)
    program = folder / "node_modules/.bin" / KNOWN_AGENTS[name].command[0]
    if code or not program.exists():
        raise Refusal("install_failed", f"npm could not install {package}: {one_line(output, 600)}")
    return program


async def _run(argv: Sequence[str], cwd: Path, env: Mapping[str, str], mark: str) -> tuple[int, str]:
    try:
        child = await spawn(argv, cwd=cwd, env=env, mark=mark)
    except OSError as error:
        return 127, f"{argv[0]} can't be started ({error.strerror})"
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            output = await child.stdout.read()
            return await child.wait(), Redactor(env)(output.decode(errors="replace"))
    except TimeoutError:
        return 1, f"it did not end in {duration(_PATIENCE_SECONDS)}"
    finally:
        await child.close()
