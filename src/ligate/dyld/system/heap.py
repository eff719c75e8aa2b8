"""The heap, and mappings. Every malloc zone is the host's one heap."""

from __future__ import annotations

import errno

from ligate.dyld.host.memory import (
    allocate,
    checked,
    failure,
    host_address,
    libc,
    libc_word,
    new_block,
    new_words,
    store,
)
from ligate.dyld.host.x86_64 import ARGUMENTS, EQUAL, RDI, RSI, X86
from ligate.dyld.system.table import Buffer, Int, Long, Pointer, String, Word, built, call, host
from ligate.dyld.system.translation import Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

ZONE_METHODS = ("size", "malloc", "calloc", "valloc", "free", "realloc")
ZONE = Layout(
    "malloc_zone_t",
    200,
    **{name: (16 + 8 * index, "Q") for index, name in enumerate(ZONE_METHODS)},
    zone_name=(72, "Q"),
)
MAP_FLAGS = Numbers(
    "mmap's flags",
    MAP_SHARED=(1, 1),
    MAP_PRIVATE=(2, 2),
    MAP_FIXED=(0x10, 0x10),
    MAP_NORESERVE=(0x40, 0x4000),
    MAP_NOCACHE=(0x400, 0, "0"),
    MAP_JIT=(0x800, 0, "0"),
    MAP_ANON=(0x1000, 0x20),
)
SYNC_FLAGS = Numbers("msync's flags", MS_ASYNC=(1, 1), MS_INVALIDATE=(2, 2), MS_SYNC=(0x10, 4))
ADVICE = Numbers(
    "madvise's advice",
    MADV_NORMAL=(0, 0),
    MADV_RANDOM=(1, 1),
    MADV_SEQUENTIAL=(2, 2),
    MADV_WILLNEED=(3, 3),
    MADV_DONTNEED=(4, 0, "MADV_NORMAL"),  # a hint on macOS, where Linux would discard the contents
    MADV_FREE=(5, 8),
)

host("malloc calloc free valloc aligned_alloc posix_memalign")
host("malloc_size", to="malloc_usable_size")
host("@malloc_zone_size", "Ignored", to="malloc_usable_size")
for _name in ("malloc", "calloc", "valloc", "free", "memalign"):
    host(f"malloc_zone_{_name}", "Ignored", to=_name)
host("mprotect munmap mlock munlock", "Buffer")


def _realloc(process: Process, dropped: int) -> int:
    """Size 0 gives a small block, where the host would free it and return null."""
    code = X86()
    code.move(RDI, ARGUMENTS[dropped])
    code.move(RSI, ARGUMENTS[dropped + 1])
    with code.when(RSI, EQUAL, 0):
        code.move(RSI, 1)
    code.jump(host_address("realloc"))
    return process.machine.for_guest(code.finish())


built("realloc")(lambda process: _realloc(process, 0))
built("malloc_zone_realloc")(lambda process: _realloc(process, 1))


@call("reallocf")
def _reallocf(process: Process, block: Pointer, size: Word) -> Pointer:
    if moved := libc_word.realloc(block, size or 1):
        return moved
    libc.free(block)
    raise failure(errno.ENOMEM)


@call("malloc_good_size")
def _malloc_good_size(process: Process, size: Word) -> Word:
    return size


@call("malloc_create_zone")
def _new_zone(process: Process) -> Pointer:
    zone = allocate(ZONE.size)
    entries = {name: f"malloc_zone_{name}" for name in ZONE_METHODS} | {"size": "@malloc_zone_size"}
    ZONE.write(zone, {name: process.system.address(entry) for name, entry in entries.items()})
    return zone


built("@default_zone")(_new_zone)


@call("malloc_default_zone")
def _default_zone(process: Process) -> Pointer:
    return process.system.address("@default_zone")


@call("malloc_set_zone_name")
def _set_zone_name(process: Process, zone: Pointer, name: String) -> None:
    store(zone + ZONE.offset("zone_name"), new_block(name) if name else 0)


@call("mmap")
def _mmap(
    process: Process, address: Buffer, size: Word, protection: Int, flags: Int, file: Int, offset: Long
) -> Long:
    return checked(libc_word.mmap(address, size, protection, MAP_FLAGS.flags_to_host(flags), file, offset))


@call("msync")
def _msync(process: Process, address: Pointer, size: Word, flags: Int) -> Int:
    return checked(libc.msync(address, size, SYNC_FLAGS.flags_to_host(flags)))


@call("madvise")
def _madvise(process: Process, address: Pointer, size: Word, advice: Int) -> Int:
    return checked(libc.madvise(address, size, ADVICE.to_host(advice)))


@call("sys_icache_invalidate __clear_cache")
def _invalidate(process: Process) -> None:
    process.machine.forget_code()


host("getpagesize")
built("vm_page_size")(lambda process: new_words([libc.getpagesize()]))
