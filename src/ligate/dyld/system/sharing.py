"""Named semaphores and shared memory."""

from __future__ import annotations

import errno

from ligate.dyld.host.memory import checked, failure, libc, libc_word, not_null
from ligate.dyld.system.files import OPEN_FLAGS
from ligate.dyld.system.spawning import words_from
from ligate.dyld.system.table import Extra, Int, Long, String, VaList, call, host, variadic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

host("sem_wait sem_trywait sem_post sem_close sem_unlink shm_unlink", errno=True)


@call("@sem_open")
def _sem_open(process: Process, name: String, flags: Int, rest: VaList) -> Long:
    words = words_from(flags, rest)
    mode = value = 0
    if next(words) & OPEN_FLAGS.values["O_CREAT"][0]:
        mode, value = next(words) & 0xFFFF, next(words) & 0xFFFFFFFF
    return not_null(libc_word.sem_open(name, OPEN_FLAGS.flags_to_host(flags), mode, value))


variadic("sem_open", "@sem_open")


@call("sem_init sem_destroy sem_getvalue")
def _unnamed(process: Process) -> None:
    """macOS declares these, and they always fail there."""
    raise failure(errno.ENOSYS)


@call("shm_open")
def _shm_open(process: Process, name: String, flags: Int, mode: Extra) -> Int:
    return checked(libc.shm_open(name, OPEN_FLAGS.flags_to_host(flags), mode & 0xFFFF))
