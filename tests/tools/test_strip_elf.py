"""What `ligate strip` leaves of an ELF file still links and runs."""

import os
import struct

import pytest
from toolchain import LIGATE, both_compilers, every_kind, every_target

PROGRAM = r"""
    #include <stdio.h>
    static int counter;
    __thread int per_thread = 40;
    __attribute__((noinline)) static int local(void) { return ++counter; }
    __attribute__((visibility("hidden"))) int hidden(void) { return local(); }
    int global(void) { return hidden() + per_thread; }
    int main(void) { local(); printf("%d\n", global()); }
"""
TEMPLATES = """
    template <class T> T twice(T value) { if (!value) throw 1; return value * 2; }
    static int local() { try { return twice(0); } catch (int thrown) { return thrown; } }
    int NAME() { return twice(10) + local(); }
"""


def strip(toolchain, *arguments):
    return toolchain.run(LIGATE, "strip", *arguments)


def stripped(toolchain, file, *options):
    name = f"stripped{next(toolchain.numbers)}{os.path.splitext(file)[1]}"
    assert strip(toolchain, *options, file, "-o", name).check().stderr == ""
    if not name.endswith(".a"):
        assert toolchain.run("readelf", "-aW", name).check().stderr == ""
        return toolchain.open(name)
    return name


def refusal(toolchain, file, *options):
    before = toolchain.open(file).bytes
    result = strip(toolchain, *options, file)
    assert (result.status, toolchain.open(file).bytes) == (1, before)
    return result.stderr


@every_target
@every_kind
def test_stripped_program_runs(toolchain):
    program = stripped(toolchain, toolchain.link(toolchain.c(PROGRAM, "-g")))
    assert program.output() == "42\n"
    assert not {".symtab", ".strtab", ".debug_info"} & set(program.section_names)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_same_sections_and_symbols_stay_as_with_gnu_strip(toolchain, linker):
    program = toolchain.using(linker=linker).link(toolchain.c(PROGRAM, "-g", "-Wa,-L"))
    for options in (
        *("-s", "-S", "-x", "-X", "--strip-unneeded", "-K local -K global", "-N local", "-R .comment"),
        *("-g --keep-file-symbols", "-w -K h* -K *al -K !local", "--keep-section=.debug_line"),
    ):
        toolchain.run("strip", *options.split(), program, "-o", "theirs").check()
        theirs, ours = toolchain.open("theirs"), stripped(toolchain, program, *options.split())
        assert sorted(ours.section_names) == sorted(theirs.section_names), options
        if ".symtab" in theirs.sections:
            assert ours.symbols == theirs.symbols, options
        assert ours.output() == "42\n"


def test_library_keeps_its_exports(toolchain):
    library = toolchain.shared(toolchain.c(PROGRAM.replace("main", "run"), "-g", "-fPIC"))
    strip(toolchain, library).check()
    assert toolchain.open(library).exports == library.exports
    program = toolchain.link(toolchain.c("int run(void); int main(void) { run(); }"), library, "-Wl,-rpath,.")
    assert program.output() == "42\n"


@every_target
@both_compilers
def test_objects_still_link_at_every_level(toolchain):
    flags = "-g3", "-ffunction-sections"
    first, second = (toolchain.cxx(TEMPLATES.replace("NAME", name), *flags) for name in ("first", "second"))
    main = toolchain.cxx("int first(), second(); int main() { return first() + second(); }")
    archive = toolchain.archive(second)
    for option in ("-s", "-S"):
        object = stripped(toolchain, first, option)
        assert not [name for name in object.section_names if "debug" in name]
        assert ("_ZL5localv" in object.symbols) == (option == "-S") or toolchain.target == "aarch64"
        program = toolchain.using(linker="bfd").link(main, object, stripped(toolchain, archive, option))
        assert program.run().status == 42
        assert ".debug_info" not in program.sections


@pytest.mark.parametrize("compiler", ["clang"])
def test_compact_relocations_and_significance_tables(toolchain):
    source = "static void a(void) {} static void b(void) {} void (*p)(void) = a, (*q)(void) = b;"
    flags = "-O", "-g", "-ffunction-sections", "-Wa,--crel,--allow-experimental-crel"
    object = stripped(toolchain, toolchain.c(source + "int main(void) { return p != q; }", *flags))
    assert ".rela.data" in object.sections
    assert toolchain.using(linker="lld").link(object, "-Wl,--icf=safe").run().status == 1


def test_intermediate_code_still_links(toolchain):
    archive = stripped(toolchain, toolchain.archive(toolchain.c(PROGRAM, "-g", "-flto")))
    assert toolchain.using(linker="bfd").link("-flto", archive).output() == "42\n"


def test_more_sections_than_a_symbol_can_number(toolchain):
    sections = "".join(f'.section .s{n}, "a"\n' for n in range(65300))
    source = toolchain.asm(f".section .debug_first\n{sections}.globl last; local: last: .long 7")
    strip(toolchain, source).check()
    table = toolchain.run("readelf", "-sSW", source).check().stdout
    index = next(line for line in table.splitlines() if line.endswith(" last")).split()[6]
    assert f"[{index}] .s65299 " in table
    assert " local" not in table


def test_emitted_relocations_go_only_with_everything_else(toolchain):
    program = toolchain.link(toolchain.c(PROGRAM, "-g"), "-Wl,--emit-relocs")
    assert ".rela.text" not in stripped(toolchain, program).sections
    for option in ("-S", "--strip-unneeded"):
        kept = stripped(toolchain, program, option)
        assert ".rela.debug_info" not in kept.sections
        assert "R_X86_64_PLT32" in next(
            line for line in toolchain.run("readelf", "-rW", kept).stdout.splitlines() if " global " in line
        )


def test_sections_between_segments_are_blanked_and_dynamic_symbols_follow(toolchain):
    source = toolchain.c("int a_secret_name(void); int answer = 42;", "-g", "-fPIC")
    library = toolchain.shared(source, name="libanswer.so")
    toolchain.run("patchelf", "--set-rpath", "/long" * 500, library).check()
    strip(toolchain, "-R", ".eh_frame", library).check()
    after = toolchain.open(library)
    assert after.dynamic_symbols["answer"].section == ".data"
    assert b"GNU C" not in after.bytes
    main = toolchain.c("extern int answer; int main(void) { return answer; }")
    assert toolchain.link(main, library, "-Wl,-rpath,.").run().status == 42


def test_debug_file_serves_the_stripped_program(toolchain):
    program = toolchain.link(toolchain.c(PROGRAM, "-g", name="source"), "-Wl,--build-id")
    strip(toolchain, "--only-keep-debug", program, "-o", "debug").check()
    debug = toolchain.open("debug")
    assert debug.sections[".text"]["sh_type"] == "SHT_NOBITS"
    assert debug.notes("NT_GNU_BUILD_ID")[0].n_desc == program.notes("NT_GNU_BUILD_ID")[0].n_desc
    strip(toolchain, program).check()
    toolchain.run("objcopy", "--add-gnu-debuglink=debug", program).check()
    assert "source.c" in toolchain.run("gdb", "-batch", "-ex", "info line local", program).check().stdout


def test_what_would_break_is_refused(toolchain):
    object = toolchain.c(PROGRAM)
    assert "cannot remove printf: a relocation" in refusal(toolchain, object, "-N", "printf")
    assert "cannot remove section .bss: a section that stays" in refusal(toolchain, object, "-R", ".bss")
    assert "cannot remove section .symtab: .rela.text depends" in refusal(toolchain, object, "-R", ".symtab")
    program = toolchain.link(object)
    assert "cannot remove section .dynstr" in refusal(toolchain, program, "-R", ".dynstr")
    assert "7 bytes follow its sections" in refusal(
        toolchain, toolchain.write("more", program.bytes + b"payload")
    )
    thin = toolchain.archive(object, thin=True)
    assert "strip its members" in strip(toolchain, thin).stderr


def test_archive_with_a_damaged_member_stays_as_it_was(toolchain):
    good = toolchain.c(PROGRAM, "-g")
    archive = toolchain.directory / "lib.a"
    toolchain.run("ar", "rcS", archive, good, toolchain.write("cut.o", good.read_bytes()[:300])).check()
    before = archive.read_bytes()
    result = strip(toolchain, archive, "absent", toolchain.write("text", "words"), good)
    assert result.stderr.splitlines() == [
        "ligate strip: error: lib.a: member cut.o: truncated: the section headers lie outside the file",
        "ligate strip: error: absent: No such file or directory",
        "ligate strip: error: text: file format not recognized",
    ]
    assert (result.status, archive.read_bytes()) == (1, before)
    assert ".debug_info" not in toolchain.open(good).sections


def test_file_is_replaced_whole_with_its_mode_through_its_link(toolchain):
    program = toolchain.link(toolchain.c(PROGRAM, "-g"))
    program.path.chmod(0o2751)
    os.utime(program, (1_000_000_000, 1_000_000_000))
    (toolchain.directory / "link").symlink_to(program.path.name)
    files = sorted(os.listdir(toolchain.directory))
    with program.path.open("rb") as reader:
        strip(toolchain, "-p", "link").check()
        assert reader.read() == program.bytes
    status = program.path.stat()
    assert (status.st_mode & 0o7777, status.st_mtime) == (0o2751, 1_000_000_000)
    assert status.st_size < len(program.bytes)
    assert sorted(os.listdir(toolchain.directory)) == files

    strip(toolchain, program).check()
    assert program.path.stat().st_ino == status.st_ino, "there was nothing more to remove"
    assert stripped(toolchain, program).path.stat().st_mode & 0o7777 == 0o751


def test_write_that_fails_leaves_the_file(toolchain):
    program = toolchain.link(toolchain.c(PROGRAM, "-g"))
    files = sorted(os.listdir(toolchain.directory))
    result = toolchain.run("sh", "-c", f"ulimit -f 1; exec {LIGATE} strip {program.path.name}")
    assert (result.status, "cannot write" in result.stderr) == (1, True)
    assert (program.path.read_bytes(), sorted(os.listdir(toolchain.directory))) == (program.bytes, files)


def test_lists_of_symbols(toolchain):
    program = toolchain.link(toolchain.c(PROGRAM))
    toolchain.write("names", b"\xef\xbb\xbflocal\r\n\r\n# a comment\r\n  global  # another\r\n")
    assert set(stripped(toolchain, program, "--keep-symbols=names").symbols) - {""} == {"local", "global"}
    assert set(program.symbols) - set(stripped(toolchain, program, "--strip-symbols=names").symbols) == {
        "local",
        "global",
    }


def test_libtool_recognizes_it(toolchain):
    assert "GNU strip" in strip(toolchain, "-V").check().stdout


def test_access_lists_and_other_attributes_stay(toolchain):
    """Without its list, this file would be the group's to write."""
    path = toolchain.link(toolchain.c(PROGRAM)).path
    entries = [(1, 7, -1), (2, 7, 1234), (4, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]  # a tag, rights and an id
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    attributes = {"user.origin": b"here", "system.posix_acl_access": access}
    for name, value in attributes.items():
        os.setxattr(path, name, value)
    size = path.stat().st_size
    strip(toolchain, path).check()
    assert path.stat().st_size < size
    assert {name: os.getxattr(path, name) for name in attributes} == attributes


def test_patterns_choose_the_symbols_that_they_do_in_gnu_strip(toolchain):
    names = ["a1", "a2", "ab", "b1", '"a*"', '"a[1]"']
    object = toolchain.asm("".join(f"{name}: nop\n" for name in names))
    for options in ("-N a* -N a[1]", "-w -N a[^1]", r"-w -N a\*", "-w -N !a2 -N a?", "-x -w -K *1 -K !b*"):
        toolchain.run("strip", *options.split(), object, "-o", "gnu.o").check()
        strip(toolchain, *options.split(), object, "-o", "ours.o").check()
        assert toolchain.run("nm", "ours.o").stdout == toolchain.run("nm", "gnu.o").stdout, options
