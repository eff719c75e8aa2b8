"""Offer the files that hold intermediate code to the plugins."""

from ligate.core.buffers import ints_of
from ligate.core.errors import LinkError
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.files import BITCODE, WHOLE_TABLE
from ligate.elf.lto.plugin import Claim, Plugin
from ligate.elf.naming import slim_objects
from ligate.elf.program import Program

GCC_ADVICE = "link with gcc and without -fno-lto, or compile without -flto"
LLVM_ADVICE = "link with clang -flto, or pass -plugin and the path of LLVMgold.so, or compile without -flto"


def claim_files(program: Program, pool: Pool) -> dict[int, Claim]:
    """Claims by file. A fat object that no plugin claims is linked as machine code."""
    files, inputs = program.files, program.files.inputs
    settings = inputs.settings
    bitcode, slim = files.with_code(BITCODE), slim_objects(program.symbols)
    offered = {*bitcode, *slim}
    if settings.plugins and settings.fat_lto_objects:
        offered.update(files.find_fat(ints_of(list(range(files.count))), WHOLE_TABLE, pool))

    claims: dict[int, Claim] = {}
    plugins = [Plugin(path, settings.options_for(path), inputs) for path in settings.plugins]
    for plugin in plugins:
        if unclaimed := sorted(offered - claims.keys()):
            claims |= plugin.survey(files, unclaimed)

    if settings.relocatable and not plugins:
        slim = []  # their sections pass through, for a later link's plugin
    errors = []
    reader = (
        f"{' and '.join(each.name for each in plugins)} cannot read it" if plugins else "no plugin was given"
    )
    for what, advice, holders in (
        ("LLVM bitcode", LLVM_ADVICE, bitcode),
        ("GCC's intermediate code", GCC_ADVICE, slim),
    ):
        unread = [file for file in holders if file not in claims]
        if unread and (claims or _may_be_needed(program, unread)):
            lines = [
                f"{files.describe(unread[0])}: {what} needs link-time optimization, and {reader}",
                advice,
            ]
            if len(unread) > 1:
                lines.insert(1, f"so does {files.describe(unread[1])}; {len(unread)} files in all")
            errors.append("\n>>> ".join(lines))
    if errors:
        raise LinkError(*errors)
    return dict(sorted(claims.items()))


def _may_be_needed(program: Program, unread: list[int]) -> bool:
    """Only its archive's index can show that the link would not load a member that no plugin reads."""
    files, symbols = program.files, program.symbols
    archives = {files.source(file).archive for file in unread}
    indices = {archive: archive.indexed_names() for archive in archives if archive}
    for file in unread:
        archive = files.source(file).archive
        if (
            not archive
            or not files.is_lazy[file]
            or archive.header[files.member[file]] not in indices[archive]
        ):
            return True
        for row in map(symbols.find, indices[archive][archive.header[files.member[file]]]):
            if row >= 0 and not files.is_lazy[symbols.file[row]] and symbols.section[row] >= 0:
                continue  # an object defines it
            if row >= 0 and (symbols.flags[row] & sym.USED or symbols.section[row] != sym.SHARED):
                return True
    return False
