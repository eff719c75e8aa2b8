"""What a Mac would run and `ligate dyld` cannot. A run and `--check` both ask here."""

from __future__ import annotations

from ligate.core.errors import LinkError, printable
from ligate.formats.macho import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.images import Image

GO_SECTIONS = (b"__gopclntab", b"__go_buildinfo")


def require_runnable(image: Image) -> None:
    with image:
        cause = _obstacle(image)
    if cause:
        raise LinkError(f"{printable(image.path)}: {cause}")


def _obstacle(image: Image) -> str:
    file = image.file
    if any(each.name in GO_SECTIONS for each in file.sections):
        return "it has Go's runtime, which needs more of macOS's threads and signals than Ligate provides"
    if file.type == abi.MH_EXECUTE and not file.find(abi.LC_MAIN):
        return "it starts by LC_UNIXTHREAD, and only LC_MAIN is supported"
    has_fixups = file.find(abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY, abi.LC_DYLD_CHAINED_FIXUPS)
    if not has_fixups and (tables := file.find(abi.LC_DYSYMTAB)):
        indirect, _, external, _, local = file.fields(tables, "52x5I")
        if indirect or external or local:
            return "it has the relocations of Mac OS X 10.5, which are not supported"
    return ""
