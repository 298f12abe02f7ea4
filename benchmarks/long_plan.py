"""An iteration of a long plan with notes against one of 100 tasks, while a client follows every card."""

from benchmarks.plumbing import Treadmill, report, scratch_loopd, sizes
from tests.support.repos import make_repo

SHORT = 100
TASKS_PER_NOTE = 10


def milliseconds(tasks, iterations):
    with scratch_loopd() as loopd:
        make_repo(loopd.repo, {"latest.txt": ""})
        treadmill = Treadmill(loopd, tasks)
        for number in range(tasks // TASKS_PER_NOTE if tasks > SHORT else 0):
            loopd.ok("add_note", text=f"Module {number} keeps its old name as an alias.")
        return treadmill.seconds_each(iterations) * 1000


def main():
    options = sizes(__doc__, tasks=10_000, iterations=80, rounds=2)
    lengths = (SHORT, options.tasks // 10, options.tasks)
    rounds = [[milliseconds(tasks, options.iterations) for tasks in lengths] for _ in range(options.rounds)]
    short, *longer = map(min, zip(*rounds, strict=True))
    for tasks, each in zip(lengths[1:], longer, strict=True):
        report(f"An iteration, {tasks:,} tasks", each, f"{SHORT} tasks", short, 1.5, "ms")


if __name__ == "__main__":
    main()
