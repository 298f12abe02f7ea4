"""The serial loop with every worker and verify command in the sandbox, against the bare shell loop."""

from benchmarks.plumbing import scratch_loopd, sizes
from benchmarks.serial_loop import race
from tests.support.sandbox import with_bubblewrap


def main():
    tasks = sizes(__doc__, tasks=30).tasks
    with scratch_loopd() as loopd:
        with_bubblewrap(loopd)
        race(loopd, tasks, "a sandboxed 1 s worker", sandbox=True)


if __name__ == "__main__":
    main()
