"""`ligate ranlib`: write an archive's index anew."""

import time

from ligate.core.errors import LinkError
from ligate.core.options import flag, no_effect
from ligate.tools.ar.library import Library
from ligate.tools.ar.request import PLUGIN, Request
from ligate.tools.flags import Syntax
from ligate.tools.inputs import UNIVERSAL, Input
from ligate.tools.replacing import Pieces, replace_file, status_of
from ligate.tools.running import Run, run_tool

SYNTAX = Syntax(
    "ranlib [OPTION...] ARCHIVE...",
    "Write the index by which a linker finds the members that it needs.",
    [
        flag("-D", "is_deterministic", True, "Store zero as the index's time (default)"),
        flag("-U", "is_deterministic", False, "Store the present time"),
        no_effect("-t", "The whole index is written anew"),
        no_effect("-c", "Common symbols are always in the index"),
        no_effect("-a -s", "The index is in the members' order, and linkers accept any"),
        no_effect("-q -no_warning_for_no_symbols", "There are no such warnings"),
        PLUGIN,
    ],
    help="-h",
    version="-v -V",
)


def main(arguments: list[str]) -> int:
    return run_tool("ranlib", _ranlib, arguments)


def _ranlib(run: Run, arguments: list[str]) -> None:
    request = Request()
    paths = SYNTAX.parse(arguments, request)
    if not paths:
        raise LinkError("name an archive")
    for path in paths:
        run.attempt(Input(path), lambda source: write_index(source, request.is_deterministic))


def write_index(source: Input, is_deterministic: bool, format: str = "") -> None:
    def indexed(archive: Input) -> Pieces:
        library = Library.read(archive)
        return library.pack(
            True, 0 if is_deterministic else int(time.time()), "" if library.is_thin else format
        )

    if source.kind == UNIVERSAL:
        from ligate.formats.macho.universal_writing import repack_universal

        pieces = repack_universal(source.data, [indexed(each) for each in source.children()])
    else:
        pieces = indexed(source)
    replace_file(source.path, pieces, status_of(source.path))
