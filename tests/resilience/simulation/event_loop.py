"""An asyncio loop that jumps to its next timer instead of waiting, and repeats itself exactly."""

import asyncio
import itertools

# Every pass takes a moment, as on a real clock; else rounding could leave a deadline for ever just ahead.
_TICK = 1e-6


class Stuck(Exception):
    pass


class _Task(asyncio.Task):
    """Sets of tasks would otherwise be ordered by address."""

    def __init__(self, coroutine, *, loop, **options):
        self._number = next(loop.task_numbers)
        super().__init__(coroutine, loop=loop, **options)

    def __hash__(self):
        return self._number


class JumpingLoop(asyncio.BaseEventLoop):
    def __init__(self, most_passes):
        super().__init__()
        self.task_numbers = itertools.count()
        self.passes_left = most_passes
        self._now = 0.0
        self._selector = self
        self.set_task_factory(lambda loop, coroutine, **options: _Task(coroutine, loop=loop, **options))

    def time(self):
        return self._now

    def select(self, timeout):
        self.passes_left -= 1
        if timeout is None or self.passes_left < 0:
            raise Stuck(
                "everything waits, with no timer set" if timeout is None else "it never comes to rest"
            )
        self._now += timeout + _TICK

    def run_in_executor(self, executor, function, *args):
        future = self.create_future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass
