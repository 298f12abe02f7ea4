"""Independent tasks of 3 s each, with one worker against three."""

from benchmarks.plumbing import Client, report, scratch_loopd, sizes, titles
from tests.support.repos import make_repo


def seconds(tasks, parallelism):
    with scratch_loopd() as loopd:
        make_repo(loopd.repo, {f"src/{number}.py": "pass\n" for number in range(200)})
        client = Client(loopd)
        client.call("loopd_status")
        return client.finish_loop(
            worker="sleep 3; echo done > $LOOPD_TASK_ID.done",
            verify_command=f'test "$(ls | grep -c done)" -ge {tasks}',
            tasks=titles(tasks),
            parallelism=parallelism,
        )


def main():
    tasks = sizes(__doc__, tasks=12).tasks
    report(f"{tasks} tasks, 1 worker", seconds(tasks, 1), "3 workers", seconds(tasks, 3), 2.8, at_least=True)


if __name__ == "__main__":
    main()
