"""Wall-clock time, which stored wake-ups are in."""

import asyncio
import time

# asyncio's timers stand still while a laptop sleeps, so a long wait looks at the wall clock now and then.
_LONGEST_NAP_SECONDS = 30


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep_until(self, moment: float) -> None:
        while (left := moment - self.now()) > 0:
            await asyncio.sleep(min(left, _LONGEST_NAP_SECONDS))
