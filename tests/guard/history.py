"""Prints what `loopd guard` finds in repositories' last commits, each compared with its parent.

Usage: python tests/guard/history.py FOLDER... [--commits N] [--skip N] [--verify COMMAND] [--quiet]
"""

import argparse
import asyncio
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from loopd.local.guard_reports import as_text, counted
from loopd.verify.guard import Guard, Policy
from loopd.workspace.checkout import Checkout


def git_lines(folder, *args):
    return subprocess.run(
        ["git", *args], cwd=folder, check=True, capture_output=True, text=True, errors="replace"
    ).stdout.splitlines()


async def alarms(folder, options):
    """Yields each commit's name and findings. The repository may be bare."""
    which = ("--min-parents=1", "--no-merges", f"-{options.commits}", f"--skip={options.skip}")
    git_dir = Path(*git_lines(folder, "rev-parse", "--absolute-git-dir"))
    policy = Policy(
        [options.verify] if options.verify else [], has_worker=False, finds_commands=not options.verify
    )
    with tempfile.TemporaryDirectory() as state:
        checkout = Checkout(Path(state), git_dir, git_dir, Path(state))
        for title in git_lines(folder, "log", *which, "--format=%h %s"):
            commit = title.split()[0]
            findings = await Guard(checkout, f"{commit}^", policy).inspect(commit)
            yield title, counted(findings)


def tally(counts):
    return f"{counts['open']} with an open finding and {counts['any']} with any, of {counts['all']} commits"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--verify")
    parser.add_argument("--quiet", action="store_true")
    options = parser.parse_args()
    total = Counter()
    for folder in options.folders:
        counts = Counter()
        async for title, findings in alarms(folder.resolve(), options):
            is_open = any(each.status == "open" for each in findings)
            counts.update(all=1, any=bool(findings), open=is_open)
            if findings and not options.quiet:
                print(f"== {title}\n{as_text(findings, 'its parent')}")
        print(f"{folder}: {tally(counts)}", flush=True)
        total += counts
    print(f"In all: {tally(total)}")


if __name__ == "__main__":
    asyncio.run(main())
