"""exec and posix_spawn. The guest's file actions and attributes are pointers, here to the host's."""

from __future__ import annotations

import os
import sys

from ligate.dyld.host.memory import (
    allocate,
    checked,
    constant_string,
    host_address,
    libc,
    libc_word,
    load,
    new_words,
    returned,
    store,
    string_at,
    words_until_null,
)
from ligate.dyld.host.native import GP_OFFSET, OVERFLOW_AREA, SAVE_AREA, SAVED_INTEGERS
from ligate.dyld.system.files import OPEN_FLAGS
from ligate.dyld.system.signals import host_set
from ligate.dyld.system.table import Buffer, ErrorNumber, Int, Pointer, String, VaList, call, variadic
from ligate.dyld.system.translation import HostLayout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.dyld.process import Process

LAUNCHER = "from ligate.cli.main import main; raise SystemExit(main())"
HOST_ACTIONS, HOST_ATTRIBUTES = (
    HostLayout("posix_spawn_file_actions_t", 80),
    HostLayout("posix_spawnattr_t", 336),
)
SPAWN_FLAGS = Numbers(
    "posix_spawn's flags",
    POSIX_SPAWN_RESETIDS=(1, 1),
    POSIX_SPAWN_SETPGROUP=(2, 2),
    POSIX_SPAWN_SETSIGDEF=(4, 4),
    POSIX_SPAWN_SETSIGMASK=(8, 8),
)


def _is_macho(path: bytes) -> bool:
    from ligate.formats.macho.image import is_macho
    from ligate.formats.macho.universal import is_universal

    try:
        with open(path, "rb") as file:
            start = memoryview(file.read(8))
    except OSError:
        return False
    return is_macho(start) or is_universal(start)


def _command(
    process: Process, path: bytes, arguments: list[int], environment: int, searches: bool
) -> tuple[bytes, int, int]:
    """The host's path, arguments and environment. A Mach-O program runs in a loader of its own."""
    words = [string_at(each) for each in arguments]
    variables = [string_at(each) for each in words_until_null(environment)]
    if searches and b"/" not in path:
        folders = string_at(libc_word.getenv(b"PATH") or constant_string(b"/usr/bin:/bin")).split(b":")
        found = (os.path.join(folder or b".", path) for folder in folders)
        path = next((each for each in found if os.access(each, os.X_OK) and os.path.isfile(each)), path)
    if os.access(path, os.X_OK) and _is_macho(path):
        loader = [
            sys.executable,
            "-P",
            "-c",
            LAUNCHER,
            "dyld",
            *process.loader.options.inherited(),
            "--argv0",
        ]
        words = [*map(os.fsencode, loader), (words or [path])[0], b"--", path, *words[1:]]
        path = words[0]
    vectors = [new_words([*map(constant_string, each), 0]) for each in (words, variables)]
    return path, vectors[0], vectors[1]


def _execute(process: Process, path: bytes, arguments: list[int], environment: int, searches: bool) -> int:
    command = _command(process, path, arguments, environment, searches)
    return checked((libc.execvpe if searches else libc.execve)(*command))


@call("execve")
def _execve(process: Process, path: String, arguments: Pointer, environment: Pointer) -> Int:
    return _execute(process, path, words_until_null(arguments), environment, False)


def words_from(first: int, arguments: int) -> Iterator[int]:
    """`first`, and then the words of the host's va_list, without end."""
    yield first
    for offset in range(load(arguments + GP_OFFSET, 4), SAVED_INTEGERS, 8):
        yield load(load(arguments + SAVE_AREA) + offset)
    address = load(arguments + OVERFLOW_AREA)
    while True:
        yield load(address)
        address += 8


def _executor(suffix: str) -> None:
    @call(f"execv{suffix}")
    def with_vector(process: Process, path: String, arguments: Pointer) -> Int:
        return _execute(
            process, path, words_until_null(arguments), load(host_address("environ")), bool(suffix)
        )

    @call(f"@execl{suffix}")
    def with_list(process: Process, path: String, first: Pointer, rest: VaList) -> Int:
        return _execute(
            process,
            path,
            [*iter(words_from(first, rest).__next__, 0)],
            load(host_address("environ")),
            bool(suffix),
        )

    variadic(f"execl{suffix}", f"@execl{suffix}")


_executor("")
_executor("p")


@call("@execle")
def _execle(process: Process, path: String, first: Pointer, rest: VaList) -> Int:
    words = words_from(first, rest)
    arguments = [*iter(words.__next__, 0)]
    return _execute(process, path, arguments, next(words), False)


variadic("execle", "@execle")


def _spawner(name: str) -> None:
    @call(name)
    def spawn(
        process: Process,
        child: Buffer,
        path: String,
        actions: Pointer,
        attributes: Pointer,
        arguments: Pointer,
        environment: Pointer,
    ) -> ErrorNumber:
        environment = environment or load(host_address("environ"))
        path, *vectors = _command(process, path, words_until_null(arguments), environment, name.endswith("p"))
        settings = (each and load(each) for each in (actions, attributes))
        return returned(getattr(libc, name)(child, path, *settings, *vectors))


def _settings(prefix: str, layout: HostLayout) -> None:
    @call(f"{prefix}_init")
    def initialize(process: Process, holder: Pointer) -> ErrorNumber:
        store(holder, allocate(layout.size))
        return returned(getattr(libc, f"{prefix}_init")(load(holder)))

    @call(f"{prefix}_destroy")
    def destroy(process: Process, holder: Pointer) -> None:
        getattr(libc, f"{prefix}_destroy")(load(holder))
        libc.free(load(holder))


def _plain_setting(name: str) -> None:
    @call(name)
    def add(process: Process, holder: Pointer, first: Pointer, second: Pointer) -> ErrorNumber:
        return returned(getattr(libc, name)(load(holder), first, second))


def _signal_setting(name: str) -> None:
    @call(name)
    def add(process: Process, holder: Pointer, signals: Pointer) -> ErrorNumber:
        return returned(getattr(libc, name)(load(holder), host_set(load(signals, 4))))


_spawner("posix_spawn")
_spawner("posix_spawnp")
_settings("posix_spawn_file_actions", HOST_ACTIONS)
_settings("posix_spawnattr", HOST_ATTRIBUTES)
for _name in ("addclose", "adddup2", "addchdir_np", "addfchdir_np"):
    _plain_setting(f"posix_spawn_file_actions_{_name}")
_plain_setting("posix_spawnattr_setpgroup")
_signal_setting("posix_spawnattr_setsigmask")
_signal_setting("posix_spawnattr_setsigdefault")


@call("posix_spawn_file_actions_addopen")
def _add_open(
    process: Process, holder: Pointer, descriptor: Int, path: String, flags: Int, mode: Int
) -> ErrorNumber:
    flags = OPEN_FLAGS.flags_to_host(flags)
    return returned(
        libc.posix_spawn_file_actions_addopen(load(holder), descriptor, path, flags, mode & 0xFFFF)
    )


@call("posix_spawnattr_setflags")
def _set_flags(process: Process, holder: Pointer, flags: Int) -> ErrorNumber:
    return returned(libc.posix_spawnattr_setflags(load(holder), SPAWN_FLAGS.flags_to_host(flags & 0xFFFF)))
