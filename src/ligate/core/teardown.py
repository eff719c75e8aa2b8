"""Shorten the end of the process.

At exit the system takes back every page on one core, and the command is not over until it has. In a large
link that is a tenth of the time, and so is worth sharing among the threads first.
"""

from ligate.core.memory import discard, stretches_in_use
from ligate.core.output import OutputFile
from ligate.core.threads import Pool

STRETCH = 32 << 20


def tear_down() -> None:
    """Destroy all tables and inputs. Nothing but exiting may follow."""
    stretches = stretches_in_use(STRETCH)
    if Pool.latest and Pool.latest.threads > 1 and sum(size for _, _, size in stretches) > STRETCH:
        jobs = [None, *stretches]
        Pool.latest.map(lambda job: discard(*job) if job else OutputFile.drop_replaced(), jobs)
