"""All that an iteration adds in a large repository, against one private-index `add -A` and `write-tree`."""

import os
import shutil
import statistics
import subprocess

from benchmarks.plumbing import Treadmill, report, scratch_loopd, sizes, timed
from tests.support.repos import git, make_repo

ROUNDS = 3
ITERATIONS = 10
TARGET_FILES = 50_000


def fill(root, files):
    make_repo(root, {"latest.txt": ""})
    for number in range(files):
        path = root / f"package{number // 50}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"value = {number}\n")
        os.utime(path, (1e9, 1e9))  # git reads a file again and again if it is as new as the index
    git(root, "add", "-A")
    git(root, "-c", "gc.auto=0", "commit", "-qm", "fill")


def plain_git(loopd, number):
    (loopd.repo / "latest.txt").write_text(f"edit {number}\n")
    env = loopd.env | {"GIT_INDEX_FILE": str(loopd.scratch / "index")}
    script = "git add -A && git write-tree >/dev/null"
    return timed(lambda: subprocess.run(script, shell=True, cwd=loopd.repo, env=env, check=True))


def compare(files):
    ours, theirs = [], []
    with scratch_loopd() as loopd:
        fill(loopd.repo, files)
        shutil.copy2(loopd.repo / ".git/index", loopd.scratch / "index")
        for turn in range(ROUNDS):
            treadmill = Treadmill(loopd, 100 + turn)
            ours.append(treadmill.seconds_each(ITERATIONS))
            treadmill.close()
            theirs.append(statistics.median(plain_git(loopd, number) for number in range(ITERATIONS)))
    target = 2.5 if files >= TARGET_FILES else None
    report(f"An iteration, {files:,} files", min(ours) * 1000, "git", min(theirs) * 1000, target, "ms")


def main():
    files = sizes(__doc__, files=TARGET_FILES).files
    compare(files // 10)
    compare(files)


if __name__ == "__main__":
    main()
