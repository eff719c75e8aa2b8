"""Compact forms of relocations, in and out, and the options that steer relocation."""

import pytest
from toolchain import dynamic_kinds, every_target

CREL = "-Wa,--crel,--allow-experimental-crel"
PACK = "-Wl,-z,pack-relative-relocs"
HELLO = '#include <stdio.h>\nint main() { puts("hello"); }'

# Runs and gaps on both sides of the size of a bitmap, and pointers at odd and half-aligned addresses.
GAPS = [0] * 70 + [1, 29, 30, 31, 32, 61, 62, 63, 64, 125, 126, 127, 500, 0]
POINTERS = f"""
    static int values[{len(GAPS)}];
    struct {{ {" ".join(f"long gap{n}[{gap}]; int *p{n};" for n, gap in enumerate(GAPS))} }}
        table = {{ {", ".join(f".p{n} = values + {n}" for n in range(len(GAPS)))} }};
    struct __attribute__((packed, aligned(8))) {{ char a; int *odd; char b; int *even; }}
        packed = {{1, values, 2, values + 1}};
    int main() {{
        {" ".join(f"if (table.p{n} != values + {n}) return 1;" for n in range(len(GAPS)))}
        return packed.odd == values && packed.even == values + 1 && !table.gap82[499] ? 7 : 2;
    }}
"""


def relative_count(program):
    return sum(name == "RELATIVE" for name, _ in program.relocations)


@every_target
@pytest.mark.parametrize("kind", ["pie", "static-pie"])
@pytest.mark.differs_in("bfd", "lld", reason="one packs nothing on AArch64; the other fails on i386")
def test_packed_relocations_adjust_every_pointer(toolchain):
    program = toolchain.link(toolchain.c(POINTERS), PACK)
    assert program.run().status == 7
    assert relative_count(program) == 1  # the odd one
    assert program.tag_value("DT_RELRSZ") == program.sections[".relr.dyn"]["sh_size"]


def test_packed_table_lists_what_the_plain_one_would(toolchain):
    main = toolchain.c(POINTERS)

    def places(program):
        tables = [program.sections.get(name) for name in (".rela.dyn", ".rel.dyn", ".relr.dyn")]
        start = program.symbols["table"].value
        found = [each["r_offset"] - start for table in tables if table for each in table.iter_relocations()]
        return sorted(place for place in found if 0 <= place < program.symbols["table"].size)

    packed = toolchain.link(main, PACK)
    assert places(packed) == places(toolchain.link(main))
    assert packed.sections[".relr.dyn"]["sh_size"] <= 8 * 24


@pytest.mark.parametrize(
    "option", [PACK, pytest.param("-Wl,--pack-dyn-relocs=relr", marks=pytest.mark.ligate_only)]
)
def test_packed_relocations_ask_for_a_glibc_that_knows_them(toolchain, option):
    program = toolchain.link(toolchain.c(HELLO), option)
    assert program.output() == "hello\n"
    assert "GLIBC_ABI_DT_RELR" in program.needed_versions["libc.so.6"]


@pytest.mark.differs_in("lld", reason="it always asks")
def test_nothing_is_asked_for_when_nothing_is_packed(toolchain):
    program = toolchain.using(kind="no-pie").link(toolchain.c(HELLO), PACK)
    assert "GLIBC_ABI_DT_RELR" not in program.needed_versions["libc.so.6"]
    assert not program.tags("DT_RELR")


@every_target
@pytest.mark.parametrize("compiler", ["clang"])
@pytest.mark.differs_in("bfd", reason="it cannot read CREL")
def test_crel_input_gives_the_same_program(toolchain):
    source = """
        #include <cstdio>
        #include <stdexcept>
        thread_local int count = 3;
        static const char *words[] = {"one", "two", "three"};
        const char **before = words - 100000, **last = words + 2;
        int main() {
            try { throw std::range_error(*last); }
            catch (std::exception &e) { std::printf("%s %d", e.what(), count); }
        }
    """
    plain, compact = (
        toolchain.link(toolchain.cxx(source, "-g", *flags, name="main"), "-Wl,--gc-sections,--build-id=none")
        for flags in ([], [CREL])
    )
    assert b".crel.text" in (toolchain.directory / "main.o").read_bytes()
    assert compact.output() == "three 3"
    assert compact.bytes == plain.bytes


@pytest.mark.ligate_only
@pytest.mark.parametrize("compiler", ["clang"])
def test_crel_table_that_is_cut_short_is_an_error(toolchain):
    path = toolchain.c(HELLO, CREL, name="main")
    table, contents = toolchain.open(path).sections[".crel.text"], bytearray(path.read_bytes())
    contents[table["sh_offset"]] += 3 << 3  # three more entries
    path.write_bytes(contents)
    assert "main.o: damaged" in toolchain.link_error(path)


@pytest.mark.differs_in("bfd", reason="it has the options only for AArch64")
@pytest.mark.parametrize("applies", [True, False])
def test_words_that_the_loader_sets_are_filled_on_request(toolchain, applies):
    main = toolchain.c("int seven = 7, *pointer = &seven; int main() { return *pointer; }")
    program = toolchain.link(main, f"-Wl,--{'' if applies else 'no-'}apply-dynamic-relocs")
    assert program.run().status == 7
    pointer = program.symbols["pointer"]
    word = int.from_bytes(program.read(pointer.value, pointer.size), "little")
    assert word == program.symbols["seven"].value * (applies or toolchain.target == "i386")


@pytest.mark.ligate_only
@pytest.mark.parametrize(("target", "option"), [("i386", "-Wl,-z,rel"), ("x86-64", PACK)])
def test_words_that_hold_their_addends_are_always_filled(toolchain, option):
    assert toolchain.link(toolchain.c(POINTERS), option, "-Wl,--no-apply-dynamic-relocs").run().status == 7


@pytest.mark.ligate_only
def test_foreign_relocation_format_is_refused(toolchain):
    form = "rela" if toolchain.target == "i386" else "rel"
    assert f"-z {form} is not supported" in toolchain.link_error(toolchain.c(HELLO), f"-Wl,-z,{form}")


@pytest.mark.differs_in("bfd", reason="it makes a text relocation")
@dynamic_kinds
@pytest.mark.host_only
def test_nocopyreloc_refuses_code_that_needs_a_copy(toolchain):
    library = toolchain.library("int seven = 7;")
    source = "extern int seven; int main() { return seven; }"
    assert "seven" in toolchain.link_error(toolchain.c(source), library, "-Wl,-z,nocopyreloc")
    assert toolchain.link(toolchain.c(source, "-fPIC"), library, "-Wl,-z,nocopyreloc").run().status == 7


@pytest.mark.differs_in("lld", reason="this version lacks the keywords")
@pytest.mark.parametrize(
    ("keyword", "status"), [("dynamic-undefined-weak", 7), ("nodynamic-undefined-weak", 1)]
)
def test_undefined_weak_symbol_is_left_to_the_loader_on_request(toolchain, keyword, status):
    library = toolchain.library("int late(void) { return 7; }")
    main = toolchain.c("int late(void) __attribute__((weak)); int main() { return late ? late() : 1; }")
    assert toolchain.link(main, f"-Wl,-z,{keyword}").run(LD_PRELOAD=str(library.path)).status == status


@pytest.mark.differs_in("lld", reason="it knows few of these")
@pytest.mark.parametrize("target", ["x86-64", "i386"])
@pytest.mark.parametrize(
    "keywords", ["ibt", "shstk", "ibt shstk", "ibtplt", "x86-64-baseline x86-64-v2", "indirect-extern-access"]
)
def test_processor_keywords_give_the_properties_and_plt_that_gnu_ld_gives(toolchain, keywords):
    def promises(program):
        notes = toolchain.run("readelf", "-n", program).stdout.replace("Properties:", "")
        lines = {line.strip() for line in notes.splitlines() if "x86 " in line or "1_needed" in line}
        return lines, ".plt.sec" in program.sections

    inputs = toolchain.c(HELLO, "-fPIC"), *(f"-Wl,-z,{keyword}" for keyword in keywords.split())
    program = toolchain.link(*inputs)
    assert promises(program) == promises(toolchain.using(linker="bfd").link(*inputs))
    assert program.output() == "hello\n"


@pytest.mark.parametrize("level", ["none", "warning", "error"])
@pytest.mark.host_only
def test_cet_report_names_the_object_and_what_it_lacks(toolchain, level):
    ready = toolchain.c("int f;", "-fcf-protection=full", name="ready")
    half = toolchain.c("int g;", "-fcf-protection=branch", name="half")
    result = toolchain.ld("-shared", ready, half, "-z", f"cet-report={level}")
    assert result.status == (level == "error")
    assert ("half.o" in result.stderr and "SHSTK" in result.stderr) == (level != "none")
    assert "ready.o" not in result.stderr
    assert "IBT" not in result.stderr


@pytest.mark.differs_in("bfd", reason="it lacks the keyword")
@pytest.mark.host_only
def test_force_ibt_warns_of_an_object_that_is_not_ready(toolchain):
    assert (
        "plain.o"
        in toolchain.ld("-shared", toolchain.c("int f;", name="plain"), "-z", "force-ibt").check().stderr
    )
    assert "IBT" in toolchain.run("readelf", "-n", "a.out").stdout
