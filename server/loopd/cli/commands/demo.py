"""A first run, on a sample project."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from loopd.cli.app import app
from loopd.cli.arming import arm, see_through
from loopd.cli.options import Agent, AsJson, Model
from loopd.cli.output import say
from loopd.client.places import ClientError

_SAMPLE = Path(__file__).parent.parent / "samples" / "demo"


def _scratch_repository() -> Path:
    if shutil.which("git") is None:
        raise ClientError("git_failed", "The demo needs git. Install it and try again.")
    folder = Path(tempfile.mkdtemp(prefix="loopd-demo-"))
    shutil.copytree(_SAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / ".gitignore").write_text("__pycache__/\n")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Loopd", "-c", "user.email=loopd@localhost"]
    for step in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-q", "-m", "A small library"]):
        subprocess.run([*git, *step], cwd=folder, env=env, check=True)
    return folder


@app.command(rich_help_panel="Set-up")
def demo(agent: Agent = None, model: Model = None, as_json: AsJson = False) -> None:
    """Try a loop on a sample project, in a scratch repository."""
    folder, python = _scratch_repository(), shlex.quote(sys.executable)
    os.chdir(folder)
    out = sys.stderr if as_json else sys.stdout
    say(f"The sample project is in {folder}.", file=out)
    if agent is None:
        say(
            "The worker is a script, not a model, so this spends nothing. --agent NAME uses an agent.",
            file=out,
        )
    say("A fixer goes first, then the worker, whose fixes become a rule for the rest.", file=out)
    armed = arm(
        goal="Remove the Python 2 habits from library/",
        verify_command=f"{python} tools/lint.py && {python} -m unittest -q",
        agent=agent,
        model=model,
        worker=None if agent else f"{python} tools/stand_in.py {{files}}",
        fix=f"{python} tools/codemod.py --only L003 {{files}}",
        learn=True,
    )
    see_through(armed, detach=False, as_json=as_json, elsewhere=folder)
