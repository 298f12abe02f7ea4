"""Installing the adapter through which Loopd talks to Claude Code or Codex."""

import os
import re
from pathlib import Path

import platformdirs

from loopd.agents.known import KNOWN_AGENTS, Adapter
from loopd.domain.errors import Refusal
from loopd.processes.programs import Programs

_PATIENCE_SECONDS = 900


def adapters_home() -> Path:
    home = os.environ.get("LOOPD_HOME")
    return (Path(home).resolve() if home else platformdirs.user_data_path("loopd")) / "adapters"


def adapter_of(name: str) -> Adapter:
    adapter = KNOWN_AGENTS[name].adapter
    assert adapter is not None
    return adapter


async def obstacle_to_adapter(name: str, programs: Programs) -> str | None:
    """Why it can't be installed or run here, as a sentence."""
    needed = f"Its adapter needs npm and Node.js {adapter_of(name).oldest_node} or later"
    if missing := [each for each in ("node", "npm") if not programs.has(each)]:
        return f"{needed}, and `{missing[0]}` is not on your PATH."
    major = re.search(r"v(\d+)\.", (await programs.run(["node", "--version"])).output)
    if major and int(major[1]) < adapter_of(name).oldest_node:
        return f"{needed}, and you have Node.js {major[1]}."
    return None


async def install_adapter(name: str, folder: Path, programs: Programs) -> Path:
    """Returns its program. It goes into a folder of Loopd's, since npm's global one may belong to root."""
    package = adapter_of(name).package
    folder = folder / name
    npm = ["npm", "install", "--prefix", str(folder), "--save-exact", "--no-audit", "--no-fund"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal("install_failed", f"{folder} can't be made: {error.strerror}.") from None
    ran = await programs.run([*npm, "--loglevel", "error", package], folder=folder, seconds=_PATIENCE_SECONDS)
    program = folder / "node_modules/.bin" / KNOWN_AGENTS[name].command[0]
    if ran.code != 0 or not program.exists():
        raise Refusal("install_failed", f"npm could not install {package}: {ran.complaint}")
    return program
