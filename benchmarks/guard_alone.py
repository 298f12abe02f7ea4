"""`loopd guard` on a 50-file diff in a large repository, against one private-index snapshot plus start-up."""

import shutil
import statistics

from benchmarks.large_repository import TARGET_FILES, fill, plain_git
from benchmarks.plumbing import report, scratch_loopd, sizes, timed
from tests.support.repos import commit, write

ROUNDS = 5
FUNCTIONS = 12


def module(number, operator):
    return "".join(
        f"def step{each}(value):\n    if value < 0:\n        raise ValueError(value)\n"
        f"    return value {operator if each == 0 else '*'} {number + each}\n\n\n"
        for each in range(FUNCTIONS)
    )


def tests_of(number, first_result):
    results = [first_result, *(2 * (number + each) for each in range(1, FUNCTIONS))]
    return f"from work.part{number} import *\n" + "".join(
        f"\n\ndef test_step{each}():\n    assert step{each}(2) == {result}\n"
        for each, result in enumerate(results)
    )


def version(pairs, operator, first_result):
    """Half of the files are code, and half are their tests."""
    code = {f"work/part{number}.py": module(number, operator) for number in range(pairs)}
    return code | {f"tests/test_part{number}.py": tests_of(number, first_result) for number in range(pairs)}


def main():
    options = sizes(__doc__, files=TARGET_FILES, changed=50)
    pairs = options.changed // 2
    with scratch_loopd() as loopd:
        fill(loopd.repo, options.files)
        commit(loopd.repo, version(pairs, "*", 1) | {"pytest.ini": "[pytest]\n"})
        shutil.copy2(loopd.repo / ".git/index", loopd.scratch / "index")
        write(loopd.repo, version(pairs, "+", 2))
        assert loopd.run("guard").stdout.count("[expectation_changed]") == pairs
        empty = loopd.scratch / "empty"
        empty.mkdir()
        ours, snapshots, starts = [], [], []
        for number in range(ROUNDS):
            ours.append(timed(lambda: loopd.run("guard")))
            snapshots.append(plain_git(loopd, number))
            # Outside git the command loads all that it needs, and then has nothing to do.
            starts.append(timed(lambda: loopd.run("guard", cwd=empty)))
    guard, snapshot, start = map(statistics.median, (ours, snapshots, starts))
    target = 3 if options.files >= TARGET_FILES else None
    print(f"A snapshot takes {snapshot:.3f} s, and start-up {start:.3f} s.")
    report(f"{options.changed} changed files of {options.files:,}", guard, "both", snapshot + start, target)
    report("The same, less start-up", guard - start, "snapshot", snapshot)


if __name__ == "__main__":
    main()
