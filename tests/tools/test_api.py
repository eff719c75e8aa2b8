"""`ligate.open` tells the same things in the same way for both formats."""

import os
import re
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from symbol_samples import build_samples

import ligate
from ligate.tools.api import BadFile

OBJECTS = ["x86-64/a.o", "i386/a.o", "aarch64/a.o", "arm64/a.o", "x86_64/a.o"]
LIBRARIES = [
    "x86-64/liba.so",
    "i386/liba.so",
    "aarch64/liba.so",
    "arm64/chains.dylib",
    "x86_64/opcodes.dylib",
]
PROGRAMS = ["x86-64/program", "i386/program", "aarch64/program", "arm64/opcodes", "x86_64/chains"]


@pytest.fixture
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory)


def by_name(binary, symbols):
    """Under their names in C."""
    prefix = "_" * (binary.format == "macho")
    return {each.name.removeprefix(prefix): each for each in symbols if each.kind != "debug"}


@pytest.mark.parametrize("path", OBJECTS)
def test_an_objects_symbols_have_kinds_bindings_and_sizes(samples, path):
    binary = ligate.open(samples.folder / path)
    symbols = by_name(binary, binary.symbols)
    facts = {name: (each.kind, each.binding, each.visibility, each.place) for name, each in symbols.items()}
    assert binary.kind == "object"
    assert facts["main"] == ("function", "global", "default", "section")
    assert facts["weak_function"] == ("function", "weak", "default", "section")
    assert facts["counter"] == ("object", "local", "default", "section")
    assert facts["hidden"] == ("object", "global", "hidden", "section")
    assert facts["per_thread"] == ("tls", "global", "default", "section")
    assert facts["common_block"] == ("object", "global", "default", "common")
    assert facts["absent"] == ("unknown", "weak", "default", "undefined")
    assert (symbols["common_block"].size, symbols["constant"].size) == (16, 4)
    constant = symbols["constant"]
    at = constant.address - constant.section.address
    assert (constant.section.kind, binary.contents(constant.section)[at]) == ("constant", 7)
    assert {"puts", "table", "absent"} <= by_name(binary, binary.imports).keys()
    exports = by_name(binary, binary.exports).keys()
    assert {"main", "hidden", "common_block"} <= exports and not {"counter", "puts"} & exports


@pytest.mark.parametrize("path", OBJECTS)
def test_an_objects_relocations_name_their_symbols(samples, path):
    binary = ligate.open(samples.folder / path)
    symbols = by_name(binary, binary.symbols)
    main = symbols["main"]
    (call,) = [each for each in binary.relocations if each.symbol == symbols["puts"]]
    assert (call.kind, call.section) == ("static", main.section) and re.search(
        "PLT32|CALL26|BRANCH", call.type
    )
    assert 0 < call.address + main.section.address - main.address < main.size


@pytest.mark.parametrize("path", LIBRARIES)
def test_a_library_tells_its_name_needs_and_exports(samples, path):
    binary = ligate.open(samples.folder / path)
    is_elf = binary.format == "elf"
    assert (binary.kind, binary.entry) == ("library", None)
    assert binary.name == ("liba.so" if is_elf else f"@loader_path/{Path(path).name}")
    assert list(binary.rpaths) == (["/one", "$ORIGIN/two"] if is_elf else ["@loader_path/lib"])
    imports, exports = by_name(binary, binary.imports), by_name(binary, binary.exports)
    assert imports["puts"].library == ("libc.so.6" if is_elf else "/usr/lib/libSystem.B.dylib")
    assert imports["table"].library in [each.name for each in binary.libraries]
    assert (imports["absent"].library, imports["absent"].binding) == (None, "weak")
    assert not imports.keys() & exports.keys() and "hidden" not in exports
    symbols = by_name(binary, binary.symbols)
    for name in ("main", "weak_data", "per_thread"):
        assert exports[name] == symbols[name]
    assert exports["absolute"][1:] == symbols["absolute"][1:] and exports["absolute"].address == 0x1234
    assert "shapes::area(shapes::Box<shapes::Box<int>*>*, double)" in [
        each.demangled for each in binary.exports
    ]


@pytest.mark.parametrize("path", LIBRARIES)
def test_a_librarys_fixups_are_rebases_and_binds(samples, path):
    binary = ligate.open(samples.folder / path)
    symbols, fixups = by_name(binary, binary.symbols), {each.address: each for each in binary.relocations}
    rebase, bind = fixups[symbols["to_counter"].address], fixups[symbols["inside_table"].address]
    assert (rebase.kind, rebase.symbol, rebase.section) == ("rebase", None, symbols["to_counter"].section)
    assert (bind.kind, bind.symbol) == ("bind", by_name(binary, binary.imports)["table"])
    expected = (None, None) if binary.architecture == "i386" else (symbols["counter"].address, 12)
    assert (rebase.addend, bind.addend) == expected


@pytest.mark.parametrize("path", PROGRAMS + LIBRARIES)
def test_initializers_and_segments(samples, path):
    binary = ligate.open(samples.folder / path)
    prepare = by_name(binary, binary.symbols)["prepare"].address
    assert prepare in binary.initializers and len(binary.identifier) >= 16
    holders = [each for each in binary.segments if 0 <= prepare - each.address < each.size]
    assert [each.protection for each in holders] == ["r-x"]


@pytest.mark.parametrize("path", PROGRAMS)
def test_a_program_has_an_entry_and_a_loader(samples, path):
    binary = ligate.open(samples.folder / path)
    start = by_name(binary, binary.symbols)["_start" if binary.format == "elf" else "main"]
    assert (binary.kind, binary.entry, binary.name) == ("executable", start.address, None)
    assert re.search("ld-linux|/usr/lib/dyld", binary.interpreter)


def test_versions_are_on_symbols_files_and_libraries(samples):
    library = ligate.open(samples.folder / "x86-64/libv.so")
    exports = sorted((each.name, each.version, each.is_default_version) for each in library.exports)
    assert exports == [("get", "V1", False), ("get", "V2", True), ("table", "V1", True)]
    assert list(library.versions) == ["V1", "V2"]
    user = ligate.open(samples.folder / "x86-64/liba.so")
    assert (user.libraries[0].name, user.libraries[0].versions, user.passes_on_rpaths) == (
        "libv.so",
        ("V1",),
        False,
    )


def test_macho_libraries_have_attributes_and_aliases_have_targets(samples):
    libraries = ligate.open(samples.folder / "arm64/chains.dylib").libraries
    assert libraries[0].is_weak and any(each.is_reexported for each in libraries)
    (alias,) = ligate.open(samples.folder / "arm64/alias.o").exports
    assert (alias.name, alias.place, alias.alias_of) == ("_alias", "alias", "_elsewhere")


def test_symbols_are_those_that_pyelftools_reads(samples):
    path = samples.folder / "aarch64/liba.so"
    with path.open("rb") as file:
        table = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())[1:]
    expected = [(each.name, each["st_value"], each["st_size"]) for each in table if each.name]
    assert [
        each[:3] for each in ligate.open(path).symbols if each.name and each.kind != "section"
    ] == expected


def test_tables_are_sequences_and_names_keep_their_bytes(toolchain):
    source = b"".join(b'"s\xff%d": .quad other%d\n' % (index, index) for index in range(5000))
    toolchain.run("as", toolchain.write("a.s", b".data\n" + source), "-o", "a.o").check()
    binary = ligate.open(toolchain.directory / "a.o")
    for table in (binary.symbols, binary.relocations):
        whole = list(table)
        assert len(whole) == len(table) >= 5000
        assert (table[-1], table[2040:2060], table[::-999]) == (whole[-1], whole[2040:2060], whole[::-999])
        with pytest.raises(IndexError):
            table[len(table)]
    assert os.fsencode(binary.symbols[0].name) == b"s\xff0"


def test_a_file_without_sections_or_symbols_still_has_its_exports(samples, tmp_path):
    samples.run("llvm-strip-19", "--strip-sections", "x86-64/liba.so", "-o", tmp_path / "bare.so")
    bare, whole = ligate.open(tmp_path / "bare.so"), ligate.open(samples.folder / "x86-64/liba.so")
    assert not bare.sections and len(bare.relocations) == len(whole.relocations)
    assert [each[:6] for each in bare.exports] == [each[:6] for each in whole.exports]
    assert {each.place for each in bare.exports if each.name == "main"} == {"section"}


@pytest.mark.parametrize("path", ["x86-64/lib.a", "both/lib.a"])
def test_an_archive_joins_its_members(samples, path):
    archive = ligate.open(samples.folder / path)
    assert archive.kind == "archive" and [each.member for each in archive.members][::3] == ["a.o", "empty.o"]
    assert len(archive.symbols) == sum(len(each.symbols) for each in archive.members)
    assert "puts" in by_name(archive, archive.imports) and "main" in by_name(archive, archive.exports)
    assert archive.contents(archive.sections[0]) == archive.members[0].contents(
        archive.members[0].sections[0]
    )


def test_a_part_of_a_universal_file_is_chosen_by_name(samples):
    for name in ("arm64", "x86_64"):
        binary = ligate.open(samples.folder / "both/chains.dylib", architecture=name)
        assert (binary.architecture, sorted(binary.architectures)) == (name, ["arm64", "x86_64"])
    for path in ("both/a.o", "arm64/a.o"):
        with pytest.raises(BadFile, match="it has no architecture ppc"):
            ligate.open(samples.folder / path, architecture="ppc")


def test_failures_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        ligate.open(tmp_path / "absent")
    (tmp_path / "text").write_text("hello")
    with pytest.raises(ligate.LinkError, match="/text: file format not recognized"):
        ligate.open(tmp_path / "text")


def test_an_open_file_holds_no_descriptor(samples):
    before = len(os.listdir("/proc/self/fd"))
    binaries = [ligate.open(samples.folder / "arm64/chains") for _ in range(20)]
    assert all(each.symbols for each in binaries) and len(os.listdir("/proc/self/fd")) == before


def test_the_examples_of_the_docs_run(samples, capsys):
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        for path in ("x86-64/liba.so", "arm64/chains.dylib"):
            exec(re.sub(r'"(libshapes\.so|program)"', repr(str(samples.folder / path)), example), {})
            assert capsys.readouterr().out
