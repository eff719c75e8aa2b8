"""The debug map: symbols that lead dsymutil and lldb to the DWARF, which stays in the objects.

For each object with debug information, a run of *stabs* names its source (N_SO), the object itself and when
it was changed (N_OSO), and where its functions (N_FUN) and static variables (N_STSYM) ended up. A global
variable (N_GSYM) is found by its name. An object that `-r` made has such runs in place of DWARF, and they
are carried over.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.threads import Pool
    from ligate.macho.debug_map.stabs import DebugMap
    from ligate.macho.program import Program


def debug_map(program: "Program", pool: "Pool", shares_names: bool = False) -> "DebugMap | None":
    """Call this once the other symbols are chosen."""
    has_dwarf = any(kind.name == b"__debug_info" for kind in program.sections.kinds)
    if program.settings.strips_debug or not (
        has_dwarf or program.settings.ast_paths or program.files.any_has_stabs()
    ):
        return None
    from ligate.macho.debug_map.stabs import DebugMap

    return DebugMap(program.symbols, program.atoms, shares_names, pool)
