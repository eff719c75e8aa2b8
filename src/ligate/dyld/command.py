"""`ligate dyld`."""

from __future__ import annotations

import gc
import os
import sys

from ligate.core.errors import LinkError
from ligate.dyld.options import Options, UsageError, help_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Listener

USAGE = "ligate dyld [OPTION...] PROGRAM [ARGUMENT...]"
OPTIONS = {
    "--check": ("", "do not run it, but tell whether it would launch"),
    "--build-runtime": ("", "compile libc++, libc++abi and libunwind, for C++ and Rust programs"),
}
USAGE_ERROR, CANNOT_RUN = 2, 127
OLDEST_GLIBC = (2, 34)


def main(arguments: list[str]) -> int:
    options = parse(arguments, USAGE, OPTIONS, needs_program="--build-runtime" not in arguments)
    if isinstance(options, int):
        return options
    if "--build-runtime" in options.given:
        from ligate.dyld.runtime import build_runtime

        return build_runtime(options)
    if "--check" in options.given:
        from ligate.dyld.checking import check

        return check(options)
    return run(options)


def parse(
    arguments: list[str], usage: str, own: dict[str, tuple[str, str]], needs_program: bool = True
) -> Options | int:
    """The options, or else the status to exit with."""
    try:
        options = Options(arguments, own)
        if options.wants_help:
            print(help_text(usage, own))
            return 0
        if needs_program and not options.command:
            raise UsageError("name a program")
    except UsageError as error:
        print(f"usage: {usage}\nligate: error: {error}", file=sys.stderr)
        return USAGE_ERROR
    return options


def require_host() -> None:
    is_linux = sys.platform == "linux" and os.uname().machine == "x86_64"
    try:
        version = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (OSError, ValueError):
        version = ""
    if (
        not is_linux
        or tuple(map(int, version.rpartition(" ")[2].split(".")[:2] if version else ())) < OLDEST_GLIBC
    ):
        raise LinkError(
            "programs run only on x86-64 Linux with glibc 2.34 or later. --check --syslibroot works anywhere"
        )


def run(options: Options, listener: Listener | None = None) -> int:
    """It returns only if the program cannot start."""
    gc.disable()
    try:
        require_host()
        from ligate.dyld.loader import Loader
        from ligate.dyld.process import Process

        path, *arguments = options.command
        name = options.last("--argv0") if "--argv0" in options.given else path
        process = Process(Loader(path, options), [name, *arguments], listener)
        gc.freeze()
        gc.enable()
        process.launch()
    except LinkError as error:
        print(f"dyld[{os.getpid()}]: {error}", file=sys.stderr, flush=True)
    return CANNOT_RUN
