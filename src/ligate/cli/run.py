"""`ligate run`: start a command with Ligate as its linker, and end as the command ends."""

import argparse
import errno
import os
import resource
import shutil
import signal
import sys
import tempfile

from ligate.cli.ld import WITNESSES
from ligate.cli.redirection import prepend, redirect
from ligate.core.errors import printable

USAGE = "ligate run [--incremental] [--] COMMAND [ARGUMENT...]"
DESCRIPTION = "Run COMMAND so that gcc, clang, rustc, Go and a bare ld all link with Ligate."
OPTIONS = {"--incremental": ("", "give every ELF link --incremental")}

# A shell's statuses for a command that it cannot start.
NOT_EXECUTABLE = 126
NOT_FOUND = 127

RELAYED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
SI_KERNEL = 0x80


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ligate run", usage=USAGE, description=DESCRIPTION)
    for name, (_, text) in OPTIONS.items():
        parser.add_argument(name, action="store_true", help=text)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the command and its arguments")
    options = parser.parse_args(arguments)
    command = options.command
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        parser.error("name a command to run")
    return run(command, options.incremental)


def run(command: list[str], incremental: bool = False) -> int:
    environment = _original_environment()
    environment |= redirect(environment) | ({"LIGATE_INCREMENTAL": "1"} if incremental else {})
    with tempfile.NamedTemporaryFile(prefix="ligate-run-") as witness:
        environment[WITNESSES] = prepend(witness.name, environment.get(WITNESSES))
        try:
            status = _supervise(command, environment)
        except OSError as failure:
            print(f"ligate: error: cannot run {printable(command[0])}: {failure.strerror}", file=sys.stderr)
            return NOT_FOUND if failure.errno == errno.ENOENT else NOT_EXECUTABLE
        linked = os.fstat(witness.fileno()).st_size > 0
    if status < 0:
        _die_of(-status)
        return 128 - status
    if not linked:
        hint = "" if status else ": the build was up to date, needed no link, or chose another linker"
        print(f"ligate: warning: nothing was linked by Ligate{hint}", file=sys.stderr)
    return status


def _original_environment() -> dict[str, str]:
    """In the C locale, Python sets LC_CTYPE as it starts, which would change how tools read text."""
    environment = dict(os.environ)
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
    except OSError:
        return environment
    environment.pop("LC_CTYPE", None)
    return environment | dict(each.split("=", 1) for each in entries if each.startswith("LC_CTYPE="))


def _supervise(command: list[str], environment: dict[str, str]) -> int:
    """The command's exit status, or the negated signal that ended it."""
    awaited = {*RELAYED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS discards a signal that would be ignored
    child = _spawn(command, environment, signal.pthread_sigmask(signal.SIG_BLOCK, awaited))
    while True:
        number, is_from_terminal = _next_signal(awaited)
        if number == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        elif not is_from_terminal:
            # A terminal's Ctrl-C has reached the command already, and a second can cut its clean-up short.
            os.kill(child, number)


def _next_signal(awaited: set[signal.Signals]) -> tuple[int, bool]:
    """A signal, and whether a key sent it. macOS does not tell, so there a terminal is suspected."""
    if sys.platform == "darwin":
        number = signal.sigwait(awaited)
        return number, number in (signal.SIGINT, signal.SIGQUIT) and os.isatty(sys.stderr.fileno())
    received = signal.sigwaitinfo(awaited)
    return received.si_signo, received.si_code == SI_KERNEL and received.si_signo != signal.SIGHUP


def _spawn(command: list[str], environment: dict[str, str], mask: set[int | signal.Signals]) -> int:
    """Start the command as a shell would, with every open descriptor: make's job server needs them."""
    program = command[0] if "/" in command[0] else shutil.which(command[0], path=environment["PATH"])
    if program is None:
        raise FileNotFoundError(errno.ENOENT, "command not found")
    try:
        return os.posix_spawn(program, command, environment, setsigmask=mask, setsigdef=IGNORED_BY_PYTHON)
    except OSError as failure:
        if failure.errno != errno.ENOEXEC:
            raise
    return _spawn(["/bin/sh", program, *command[1:]], environment, mask)  # a script with no #! line


def _die_of(number: int) -> None:
    """A shell stops a loop only if the signal itself ended its child."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the command's core file.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)
