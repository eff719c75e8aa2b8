"""`-r`: the combined object must mean to any linker what its parts did."""

import pytest

any_final_linker = pytest.mark.parametrize("final", ["ligate", "bfd", "lld"])

SHARED_CODE = """
    #include <cstdio>
    #include <string>
    inline int next() { static int count; return ++count; }
    template <class T> struct Box { T value; Box(T v) : value(v) {} virtual ~Box() {} };
    extern thread_local int depth;
"""


def combine(toolchain, *arguments):
    return toolchain.ld_link("-r", *arguments, name=f"combined{next(toolchain.numbers)}.o")


@any_final_linker
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_combined_cxx_objects_still_work(toolchain, final):
    def part(source):
        return toolchain.cxx(SHARED_CODE + source, "-g", "-fPIC", "-ffunction-sections")

    first = part("""
        thread_local int depth = 4;
        static int early = printf("first ");
        void fail() { Box<std::string> box("thrown"); next(); throw box.value; }
    """)
    second = part("""
        static int early = printf("second ");
        void fail();
        void attempt() { Box<std::string> box("caught"); next();
            try { fail(); } catch (std::string &text) { printf("%s %s ", box.value.c_str(), text.c_str()); } }
    """)
    main = part(
        'void attempt(); int main() { Box<std::string> b(""); attempt(); printf("%d %d", next(), depth); }'
    )
    twice = combine(toolchain, combine(toolchain, first, second))
    program = toolchain.using(linker=final).link(main, twice, "-Wl,--gc-sections")
    assert program.output() == "first second caught thrown 3 4"
    listing = toolchain.run("gdb", "-batch", "-ex", "info line attempt", program).check().stdout
    assert f'of "{second.stem}.cc"' in listing


@any_final_linker
def test_symbols_keep_their_nature(toolchain, final):
    first = toolchain.c(
        """
        char common[4]; __attribute__((weak)) int weak = 1; extern int absent __attribute__((weak));
        __attribute__((visibility("hidden"))) int hidden = 2;
        static const char *text = "abc"; int third(void) { return text[2] + (&absent != 0); }
        """,
        "-fcommon",
    )
    second = toolchain.c('long long common[8]; const char *other = "xyz";', "-fcommon")
    combined = combine(toolchain, first, second)
    common = combined.symbols["common"]
    assert (common.section, common.size, common.value >= 8) == ("SHN_COMMON", 64, True)
    assert (combined.symbols["hidden"].binding, combined.symbols["hidden"].visibility) == (
        "STB_GLOBAL",
        "STV_HIDDEN",
    )
    main = toolchain.c("""
        int weak = 10, third(void); extern int hidden; extern const char *other;
        int main() { return weak + hidden + (third() == 'c') + (other[1] == 'y'); }
    """)
    assert toolchain.using(linker=final).link(main, combined).run().status == 14


def test_commons_can_be_given_their_room(toolchain):
    combined = combine(toolchain, "-d", toolchain.c("int common;", "-fcommon"))
    assert combined.symbols["common"].section == ".bss"


def test_archives_give_only_what_is_needed(toolchain):
    archive = toolchain.archive(toolchain.c("int used(void) { return 7; }"), toolchain.c("int spare;"))
    combined = combine(toolchain, toolchain.c("int used(void); int main() { return used(); }"), archive)
    assert "spare" not in combined.symbols
    assert toolchain.link(combined).run().status == 7


def test_symbol_versions_survive(toolchain):
    toolchain.write("script", "V1 {}; V2 {} V1;")
    source = (
        'int one() { return 1; } int two() { return 2; } __asm__(".symver one, f@V1; .symver two, f@@V2");'
    )
    library = toolchain.shared(
        combine(toolchain, toolchain.c(source, "-fPIC")), "-Wl,--version-script=script"
    )
    listing = toolchain.run("nm", "-D", library).check().stdout
    assert "f@V1" in listing and "f@@V2" in listing


def test_constructor_priorities_survive(toolchain):
    def constructor(priority):
        return toolchain.c(
            f"#include <stdio.h>\n__attribute__((constructor({priority})))"
            f'static void f() {{ printf("{priority} "); }}'
        )

    combined = combine(toolchain, constructor(300), constructor(101))
    assert toolchain.link(toolchain.c("int main() {}"), constructor(200), combined).output() == "101 200 300 "


@pytest.mark.host_only
def test_a_property_survives_only_if_every_part_has_it(toolchain):
    ready, other = (toolchain.c(f"int {name};", "-fcf-protection") for name in "ab")
    plain = toolchain.c("int c;", "-fcf-protection=none")

    def notes(*parts):
        return toolchain.run("readelf", "-n", combine(toolchain, *parts)).check().stdout

    assert "IBT" in notes(ready, other)
    assert "IBT" not in notes(ready, plain)


def test_metadata_still_goes_with_its_function(toolchain):
    def function(name):
        return f"""
            .section .text.{name},"ax",%progbits
            .globl {name}
            {name}: ret
            .section meta,"ao",%progbits,{name}
            .byte 1
        """

    combined = combine(toolchain, toolchain.asm(function("kept")), toolchain.asm(function("dropped")))
    program = toolchain.using(linker="lld").ld_link(combined, "--gc-sections", "-e", "kept")
    assert program.sections["meta"]["sh_size"] == 1


def test_garbage_collection_and_build_id(toolchain):
    code = toolchain.c("int main() { return 7; } int spare() { return 1; }", "-ffunction-sections")
    combined = combine(toolchain, code, "--gc-sections", "-u", "main", "--build-id")
    assert "spare" not in combined.symbols
    assert any(combined.sections[".note.gnu.build-id"].data()[16:])
    assert toolchain.link(combined).run().status == 7


def test_more_than_65279_sections(toolchain):
    count = 33_000
    source = "".join(
        f'.section .data.v{n},"awG",%progbits,g{n},comdat\n.globl v{n}\nv{n}: .long {n}\n'
        for n in range(count)
    )
    main = toolchain.c(f"extern int v{count - 1}; int main() {{ return v{count - 1} != {count - 1}; }}")
    toolchain.ld("-r", toolchain.asm(source), main, "-o", "many.o").check()
    assert toolchain.using(linker="lld").link("many.o").run().status == 0


def test_duplicates_and_shared_objects_are_refused(toolchain):
    assert "twice" in toolchain.ld_error("-r", toolchain.c("int twice = 1;"), toolchain.c("int twice = 2;"))
    assert "libx.so" in toolchain.ld_error(
        "-r", toolchain.c("int a;"), toolchain.library("int b;", name="libx.so")
    )


@pytest.mark.parametrize("kind", ["no-pie"])
@pytest.mark.needs_64_bits
def test_emitted_relocations_describe_the_linked_bytes(toolchain):
    code = toolchain.c(
        """
        static int local = 3; int global = 4; const char *text = "merged";
        int *pointers[] = {&local, &global};
        int main() { return *pointers[0] + *pointers[1] + (text[0] != 'm'); }
        """,
        "-O1",
    )
    program = toolchain.link(
        toolchain.c('const char *first = "other", *same = "merged";', "-O1"), code, "-Wl,-q"
    )
    assert program.run().status == 7
    table = program.sections[".rela.data"]
    assert program.elf.get_section(table["sh_info"]).name == ".data"
    symbols = program.elf.get_section(table["sh_link"])
    assert table.num_relocations() == 5
    for relocation in table.iter_relocations():
        value = symbols.get_symbol(relocation["r_info_sym"])["st_value"] + relocation["r_addend"]
        assert program.read(relocation["r_offset"], 8) == value.to_bytes(8, "little")


def test_script_sorts_discards_and_defines_as_for_a_kernel_module(toolchain):
    toolchain.write(
        "script",
        """
        SECTIONS {
            /DISCARD/ : { *(.discard) }
            table 0 : ALIGN(8) { first = .; *(SORT(entry+*)) BYTE(4) last = .; }
        }
        """,
    )
    entries = toolchain.asm(
        '.section "entry+b","a"\n.byte 2\n.section "entry+a","a"\n.byte 1\n.section .discard\n.byte 9'
    )
    main = toolchain.cxx("""
        extern char first[], last[];
        inline int digits(char *from) { return from == last ? 0 : *from + 5 * digits(from + 1); }
        int main() { return digits(first); }
    """)
    combined = combine(toolchain, "-T", "script", entries, main)
    assert ".discard" not in combined.sections
    assert combined.sections["table"]["sh_addralign"] == 8
    assert toolchain.using(linker="bfd").link(combined).run().status == 1 + 5 * 2 + 25 * 4


def test_defsym_can_name_a_place_in_a_section(toolchain):
    parts = (
        toolchain.c("int other(void) { return 1; }"),
        toolchain.c("int real(void) { return 7; }", "-ffunction-sections"),
    )
    assert toolchain.link(combine(toolchain, *parts, "--defsym=main=real")).run().status == 7


def test_output_may_not_replace_an_input(toolchain):
    code = toolchain.c("int a;")
    before = code.read_bytes()
    assert toolchain.ld("-r", code, toolchain.c("int b;"), "-o", code).status == 1
    assert code.read_bytes() == before


def test_intermediate_code_passes_through(toolchain):
    parts = [
        toolchain.c(source, "-flto")
        for source in ("int f(); int main() { return f(); }", "int f() { return 7; }")
    ]
    toolchain.drive("-flto", "-r", *parts, "-o", "combined.o").check()
    assert toolchain.link("-flto", "combined.o").run().status == 7
