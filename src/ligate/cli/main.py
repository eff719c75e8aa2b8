"""`ligate`, which hands its arguments to a command. Only that command is imported."""

import os
import sys

from ligate import __version__
from ligate.core.errors import LinkError, printable
from ligate.importer import load_command

USAGE_ERROR = 2
SHELL_VARIABLES = "LIGATE_SHELL_VARIABLES"

# Each module has `main(arguments) -> status`.
COMMANDS = {
    "run": ("ligate.cli.run", "run a build with Ligate as its linker: ligate run -- make"),
    "ld-dir": ("ligate.cli.ld_dir", 'print a folder that holds ld, for gcc -B"$(ligate ld-dir)"'),
    "clean": ("ligate.cli.clean", "remove the state that --incremental keeps"),
    "nm": ("ligate.tools.nm.command", "list symbols"),
    "objdump": ("ligate.tools.objdump.command", "show sections, symbols, relocations, fixups and code"),
    "dyld_info": ("ligate.tools.dyld_info.command", "show what dyld reads of a Mach-O file"),
    "readelf": ("ligate.tools.readelf.command", "show the headers and tables of ELF files"),
    "ar": ("ligate.tools.ar.command", "make, change, list and unpack archives"),
    "ranlib": ("ligate.tools.ar.ranlib", "write the index of an archive"),
    "strip": ("ligate.tools.strip.command", "remove symbols and debug information"),
    "why": ("ligate.explain.why.command", "say why a link has a symbol, a member or a library"),
    "report": ("ligate.explain.report.command", "show a link's sizes and steps, or what grew between two"),
    "audit": ("ligate.tools.audit.command", "find clashes and waste among a program's libraries"),
    "exports": ("ligate.tools.exports.command", "list and hide the exports that no client uses"),
    "dyld": ("ligate.dyld.command", "run a macOS program, or check that it would launch"),
    "dyld_usage": ("ligate.dyld.usage", "run a macOS program, and show the timeline of its launch"),
    "completion": ("ligate.cli.completion", "print a script that completes options in bash, fish or zsh"),
    "manual": ("ligate.cli.manual", "write the manual pages"),
}


def main() -> int:
    name, *arguments = _tool_in_name(sys.argv[0]) + sys.argv[1:] or [""]
    if name == "--version":
        print(f"Ligate {__version__}")
        return 0
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name not in COMMANDS:
        complaint = f"unknown command: {printable(name)}" if name else "name a command"
        print(f"{_usage()}\nligate: error: {complaint}", file=sys.stderr)
        return USAGE_ERROR
    if os.getenv(SHELL_VARIABLES) is not None:
        _restore_environment()
    module = COMMANDS[name][0]
    try:
        status: int = load_command(module).main(arguments)
    except (LinkError, OSError) as failure:
        print(f"ligate: error: {failure}", file=sys.stderr)
        return 1
    if module.startswith("ligate.tools."):
        # A tool has written everything, and the system frees memory faster than Python does.
        os._exit(status)
    return status


def _restore_environment() -> None:
    """Undo what the shell that ran bin/ligate did to it. That script lists the original entries."""
    for variable in ("OLDPWD", "PWD", "SHLVL", "_"):
        os.environ.pop(variable, None)
    for entry in bytes.fromhex(os.environ.pop(SHELL_VARIABLES)).split(b"\0"):
        name, equals, value = entry.partition(b"=")
        if name and equals:
            os.environb[name] = value


def _tool_in_name(program: str) -> list[str]:
    """A link named `ar` or `ligate-ar` stands for `ligate ar`: CMake takes a tool as one word."""
    name = os.path.basename(program).rpartition("-")[2]
    return [name] if name in COMMANDS and COMMANDS[name][0].startswith("ligate.tools.") else []


def _usage() -> str:
    lines = [f"  {name:12}{summary}" for name, (_, summary) in COMMANDS.items()]
    return "\n".join(["usage: ligate [--version] COMMAND [ARGUMENT...]\n\ncommands:", *lines])
