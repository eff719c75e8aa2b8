"""Shorten the end of the process.

At exit the system takes back every page on one core, and the command is not over until it has. In a large
link that is a tenth of the time, and so is worth sharing among the threads first. Freeing a large file takes
a while too, so the output that a link replaces is held open, to be freed beside the pages.
"""

import os
import sys

from ligate.core.memory import discard, stretches_in_use
from ligate.core.threads import Pool

STRETCH = 32 << 20
LARGE_FILE = 4 << 20


class Leftovers:
    """What a link holds to its end. A command tears it down, and a process that goes on closes it."""

    def __init__(self, pool: Pool, output: str) -> None:
        self._pool = pool
        self._old_output = -1
        try:
            if sys.platform == "linux" and os.lstat(output).st_size > LARGE_FILE:
                self._old_output = os.open(output, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            pass

    def close(self) -> None:
        self._pool.close()
        self._release_old_output()

    def tear_down(self) -> None:
        """Destroy all tables and inputs. Nothing but exiting may follow."""
        stretches = stretches_in_use(STRETCH)
        if self._pool.threads > 1 and sum(size for _, _, size in stretches) > STRETCH:
            self._pool.map(
                lambda job: discard(*job) if job else self._release_old_output(), [None, *stretches]
            )

    def _release_old_output(self) -> None:
        descriptor, self._old_output = self._old_output, -1
        if descriptor >= 0:
            os.close(descriptor)
