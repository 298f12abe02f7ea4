"""A loop on a warm server, against a shell `while` loop with the same worker and verify command."""

import subprocess

from benchmarks.plumbing import Client, report, scratch_loopd, sizes, timed, titles
from tests.support.repos import make_repo


def race(loopd, tasks, who, **options):
    worker, verify = "sleep 1; echo done >> done.txt", f'test "$(wc -l < done.txt)" -ge {tasks}'
    make_repo(loopd.repo, {"done.txt": ""} | {f"src/{number}.py": "pass\n" for number in range(200)})
    client = Client(loopd)
    client.call("loopd_status")
    ours = client.finish_loop(worker=worker, verify_command=verify, tasks=titles(tasks), **options)
    (loopd.repo / "done.txt").write_text("")
    script = ["sh", "-c", 'while ! sh -c "$0"; do sh -c "$1"; done', verify, worker]
    shell = timed(lambda: subprocess.run(script, cwd=loopd.repo, env=loopd.env, check=True))
    report(f"{tasks} tasks with {who}", ours, "while loop", shell, 1.10)


def main():
    tasks = sizes(__doc__, tasks=30).tasks
    with scratch_loopd() as loopd:
        race(loopd, tasks, "a 1 s worker")


if __name__ == "__main__":
    main()
