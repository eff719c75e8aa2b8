"""`.gnu.version`, with the versions that the output defines and those that it needs from libraries."""

from struct import pack

from ligate.core.buffers import new_ints
from ligate.core.errors import LinkError
from ligate.core.native import Ints, MutableBytes, i64, store16
from ligate.core.parts import partial_writer
from ligate.elf import symbols as sym
from ligate.elf.libraries import Library
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.dynamic_symbols import DynamicSymbols, hash_version
from ligate.elf.versions import FIRST_VERSION, Version
from ligate.formats.elf import abi
from ligate.formats.elf.writing import StringTable

VERDEF_SIZE, VERDAUX_SIZE, VERNEED_SIZE, VERNAUX_SIZE = 20, 8, 16, 16


def define_version_tables(
    catalog: Catalog,
    symbols: Symbols,
    dynamic_symbols: DynamicSymbols,
    libraries: dict[int, Library],
    defined: list[Version],
    own_name: bytes,
    strings: StringTable,
) -> list[tuple[int, bytes | int]]:
    """Return the entries for `.dynamic`, where a section's name stands for its address."""
    needed: dict[tuple[int, int], int] = {}  # the output's index, by library and the library's index
    indices: Ints = new_ints(len(dynamic_symbols.rows))
    for item in range(len(indices)):
        row = dynamic_symbols.rows[item]
        file, version = symbols.file[row], symbols.version[row]
        if symbols.files.is_library(file) and symbols.section[row] != sym.BOUNDARY:
            is_versioned = version >= FIRST_VERSION and version in libraries[file].versions
            version = (
                needed.setdefault((file, version), FIRST_VERSION + len(defined) + len(needed))
                if is_versioned
                else 0
            )
        indices[item] = version or abi.VER_NDX_GLOBAL
    if FIRST_VERSION + len(defined) + len(needed) > abi.VERSYM_HIDDEN:
        raise LinkError("the output has more than 32,766 symbol versions")

    entries: list[tuple[int, bytes | int]] = []
    if defined:
        catalog.define_bytes(b".gnu.version_d", _definitions([Version(own_name, []), *defined], strings))
        catalog.link(b".gnu.version_d", b".dynstr", len(defined) + 1)
        entries += [(abi.DT_VERDEF, b".gnu.version_d"), (abi.DT_VERDEFNUM, len(defined) + 1)]
    if needed:
        by_library = catalog.needed_versions
        for (library_file, theirs), ours in sorted(needed.items()):
            library = libraries[library_file]
            by_library.setdefault(library.soname, []).append((library.versions[theirs], ours))
        if catalog.has_packed_relocations:
            _require_relr(by_library, FIRST_VERSION + len(defined) + len(needed))
        catalog.define_bytes(b".gnu.version_r", requirements(by_library, strings))
        catalog.link(b".gnu.version_r", b".dynstr", len(by_library))
        entries += [(abi.DT_VERNEED, b".gnu.version_r"), (abi.DT_VERNEEDNUM, len(by_library))]
    if entries:
        writer = partial_writer(_write_indices, dynamic_symbols.in_order(indices))
        catalog.define(b".gnu.version", 2 * (len(indices) + 1), writer)
        catalog.link(b".gnu.version", b".dynsym")
        entries.append((abi.DT_VERSYM, b".gnu.version"))
    return entries


def _require_relr(by_library: dict[bytes, list[tuple[bytes, int]]], index: int) -> None:
    """A glibc that would ignore packed relocations lacks this version, and so refuses the file."""
    for soname, versions in by_library.items():
        if soname.startswith(b"libc.so.") and any(name.startswith(b"GLIBC_2.") for name, _ in versions):
            versions.append((b"GLIBC_ABI_DT_RELR", index))
            return


def _write_indices(out: MutableBytes, indices: Ints) -> None:
    index: i64
    for index in range(len(indices)):
        store16(out, 2 * (index + 1), indices[index])


def _definitions(versions: list[Version], strings: StringTable) -> bytes:
    """The first version is the file itself. Each lists its own name, and then its parents'."""
    records = []
    for index, version in enumerate(versions, abi.VER_NDX_GLOBAL):
        names = [version.name, *version.parents]
        flags = abi.VER_FLG_BASE if index == abi.VER_NDX_GLOBAL else 0
        step = VERDEF_SIZE + VERDAUX_SIZE * len(names) if index < len(versions) else 0
        records.append(
            pack("<HHHHIII", 1, flags, index, len(names), hash_version(names[0]), VERDEF_SIZE, step)
        )
        for count, name in enumerate(names, 1):
            records.append(pack("<II", strings.add(name), VERDAUX_SIZE if count < len(names) else 0))
    return b"".join(records)


def requirements(by_library: dict[bytes, list[tuple[bytes, int]]], strings: StringTable) -> bytes:
    records = []
    for position, (soname, versions) in enumerate(by_library.items(), 1):
        step = VERNEED_SIZE + VERNAUX_SIZE * len(versions) if position < len(by_library) else 0
        records.append(pack("<HHIII", 1, len(versions), strings.add(soname), VERNEED_SIZE, step))
        for count, (name, index) in enumerate(versions, 1):
            step = VERNAUX_SIZE if count < len(versions) else 0
            records.append(pack("<IHHII", hash_version(name), 0, index, strings.add(name), step))
    return b"".join(records)
