"""Prints the guard's alarms over a repository's last commits, each compared with its parent.

Usage: python tests/guard/history.py [FOLDER] [--commits N] [--verify COMMAND]
"""

import argparse
import asyncio
import subprocess
import tempfile
from pathlib import Path

from loopd.verify.guard import Guard, Policy
from loopd.workspace.checkout import open_checkout


def git_lines(folder, *args):
    return subprocess.run(
        ["git", *args], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.splitlines()


async def alarms(folder, commits, verify):
    """Yields each commit's name and findings, oldest first."""
    log = git_lines(
        folder, "log", "--reverse", "--min-parents=1", "--no-merges", f"-{commits}", "--format=%h %s"
    )
    with tempfile.TemporaryDirectory() as state:
        checkout = await open_checkout(folder, Path(state))
        if checkout is None:
            raise SystemExit(f"{folder} is not in a git repository.")
        for title in log:
            commit = title.split()[0]
            before, after = git_lines(folder, "rev-parse", f"{commit}^^{{tree}}", f"{commit}^{{tree}}")
            yield title, await Guard(checkout, before, Policy([verify])).inspect(after)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--verify", default="make lint test")
    options = parser.parse_args()
    counts = []
    async for title, findings in alarms(options.folder.resolve(), options.commits, options.verify):
        counts.append(len(findings))
        if findings:
            print(title)
        for finding in findings:
            print(f"  {finding.kind} {finding.path}:{finding.line or ''} {finding.message}")
    print(f"{sum(counts)} alarms in {sum(map(bool, counts))} of {len(counts)} commits")


if __name__ == "__main__":
    asyncio.run(main())
