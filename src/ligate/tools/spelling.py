"""Demangle a table's names in bulk.

A demangler takes about a microsecond a name, and holds the GIL or asks for it too often to share it. So a
large table is divided among processes.
"""

import os

from ligate.core.demangling import GnuSpelling, llvm_spelling, macho_spelling
from ligate.core.watchdog import start_timer
from ligate.tools.listing import Strings
from ligate.tools.tables import sort_by_mangling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.threads import Pool

GNU, LLVM, MACHO = "gnu", "llvm", "macho"  # the last is LLVM's, for names with a leading `_`
READELF = "readelf"  # GNU's, but only for a name that is mangled from end to end
NAMES_PER_PIECE = 256
NAMES_PER_PROCESS = 16384


def respell(names: Strings, rows: memoryview, style: str, pool: "Pool") -> None:
    """Replace the names of some rows by their spellings. Those of other rows are lost."""
    rows, cxx_count, mangled_count = sort_by_mangling(names, rows)
    if not mangled_count:
        return
    gnu = GnuSpelling() if style in (GNU, READELF) else None
    spell = gnu.spell if gnu else macho_spelling if style == MACHO else llvm_spelling

    def spell_whole(name: bytes) -> bytes:
        return name if name.startswith((b".", b"$_")) or name.find(b"@") > 0 else spell(name)

    spell_one = spell_whole if style == READELF else spell

    def spell_piece(first: int, last: int) -> bytes:
        mangled = names.joined(rows[first:last]).split(b"\0")
        return b"\0".join(gnu.spell_cxx(mangled) if gnu and last <= cxx_count else map(spell_one, mangled))

    def spell_share(share: range) -> list[bytes]:
        return [spell_piece(at, min(at + share.step, share.stop)) for at in share]

    count = max(1, min(pool.threads, mangled_count // NAMES_PER_PROCESS))
    cuts = [mangled_count * each // count for each in range(count + 1)]
    first, *rest = (range(cuts[each], cuts[each + 1], NAMES_PER_PIECE) for each in range(count))
    if rest:
        pool.close()  # a child would have none of its threads
    helpers = [_Helper(spell_share, share) for share in rest]
    pieces = spell_share(first)
    for helper in helpers:
        pieces += helper.result()
    names.replace(rows, [*pieces, names.joined(rows[mangled_count:])], False)


class _Helper:
    """Does some work in another process, or in this one if that fails for any reason."""

    def __init__(self, work: "Callable[[range], list[bytes]]", share: range) -> None:
        self._work, self._share = work, share
        self._reader, writer = os.pipe()
        try:
            self._process = os.fork()
        except OSError:
            self._process = -1
        if not self._process:
            try:
                os.close(self._reader)
                os.close(2)  # the parent will meet any error itself
                start_timer()
                with open(writer, "wb") as pipe:
                    pipe.write(b"\0".join(work(share)))
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writer)

    def result(self) -> list[bytes]:
        with open(self._reader, "rb", buffering=0) as pipe:
            text = pipe.readall()
        try:
            is_whole = self._process > 0 and not os.waitpid(self._process, 0)[1]
        except ChildProcessError:  # SIGCHLD is ignored, so its status is lost
            is_whole = False
        return [text] if is_whole else self._work(self._share)
