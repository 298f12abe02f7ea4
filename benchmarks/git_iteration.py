"""The git work of one loop iteration, against one private-index `add -A` and `write-tree`.

Usage: python benchmarks/git_iteration.py [FILES]
"""

import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loopd.workspace.checkout import open_checkout

ROUNDS = 9
TARGET = 2.5
TARGET_FILES = 50_000


def shell(command, root, **env):
    subprocess.run(command, shell=True, cwd=root, env={**os.environ, **env}, check=True, capture_output=True)


async def measure(scratch, files):
    root = scratch / "repository"
    for number in range(files):
        path = root / f"package{number // 50}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
        os.utime(path, (1e9, 1e9))
    identity = "-c user.name=benchmark -c user.email=benchmark@example.invalid -c gc.auto=0"
    shell(f"git init && git add -A && git {identity} commit -m start", root, GIT_CONFIG_GLOBAL=os.devnull)
    shutil.copy2(root / ".git/index", scratch / "index")
    checkout = await open_checkout(root, scratch / "state")
    before = await checkout.snapshot()

    plain, iterations = [], []
    for number in range(ROUNDS):
        (root / "package0/module0.py").write_text(f"edit = {number}\n")
        start = time.perf_counter()
        after = await checkout.snapshot()
        await checkout.head()
        await checkout.changes(before.tree, after.tree)
        await checkout.keep({f"{number}/before": before.tree, f"{number}/after": after.tree})
        before = await checkout.snapshot()
        middle = time.perf_counter()
        shell("git add -A && git write-tree", root, GIT_INDEX_FILE=str(scratch / "index"))
        iterations.append(middle - start)
        plain.append(time.perf_counter() - middle)
    return statistics.median(iterations), statistics.median(plain)


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else TARGET_FILES
    with tempfile.TemporaryDirectory() as scratch:
        iteration, plain = asyncio.run(measure(Path(scratch), files))
    ratio = iteration / plain
    print(
        f"{files:,} files: iteration {iteration * 1000:.0f} ms, git {plain * 1000:.0f} ms, ratio {ratio:.2f}"
    )
    return files >= TARGET_FILES and ratio > TARGET


if __name__ == "__main__":
    sys.exit(main())
