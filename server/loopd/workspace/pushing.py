"""Keeping workers from pushing. A worktree's HEAD holds files that the user never published."""

import re
from collections.abc import Mapping
from pathlib import Path

from loopd.workspace.checkout import Checkout
from loopd.workspace.git import split

GIT_SETTINGS_VARIABLE = "GIT_CONFIG_PARAMETERS"
"""One variable, unlike `GIT_CONFIG_KEY_0` and its kin, which agents strip as if they were secrets."""

_FILE = "loopd-no-push"
_NOWHERE = "workers-may-not-push://"


async def forbid_pushing(worktree: Checkout) -> None:
    """Writes the settings that `without_pushing` puts in force."""
    _, output, _ = await worktree.git.attempt("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$")
    lines = [f'[url "{_NOWHERE}"]', 'pushInsteadOf = ""']
    for name, _, url in (record.partition("\n") for record in split(output)):
        # Git applies only `insteadOf` to a remote's own push address.
        rule = "insteadOf" if name.endswith(".pushurl") else "pushInsteadOf"
        lines.append('{} = "{}"'.format(rule, re.sub(r'["\\\n]', r"\\\g<0>", url)))
    (worktree.git_dir / _FILE).write_text("\n".join([*lines, ""]), errors="surrogateescape")


def without_pushing(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    """Only this worktree is affected, so a project's tests can still push in repositories of their own."""
    try:
        link = (worktree / ".git").read_text(errors="surrogateescape")
    except OSError:
        return dict(env)
    git_dir = (worktree / link.removeprefix("gitdir:").strip()).resolve()
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(git_dir))
    setting = f"{_quoted(f'includeIf.gitdir:{pattern}.path')}={_quoted(str(git_dir / _FILE))}"
    return {**env, GIT_SETTINGS_VARIABLE: f"{env.get(GIT_SETTINGS_VARIABLE, '')} {setting}".strip()}


def _quoted(text: str) -> str:
    """Git reads only this one of the shell's ways to quote."""
    return "'" + text.replace("'", r"'\''") + "'"
