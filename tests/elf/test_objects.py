"""Unusual but valid object files."""

import pytest


@pytest.mark.parametrize("flags", [[], ["--gc-sections"]], ids=["all", "gc"])
def test_object_may_have_more_sections_than_the_header_can_count(toolchain, flags):
    # From 0xff00 on, indexes collide with SHN_ABS, SHN_COMMON and the rest, and move to .symtab_shndx.
    count = 66_000
    cells = "".join(f'.section .data.cell{n},"aw"; cell{n}: .long {n}\n' for n in range(count))
    chosen = [0, *range(0xFEF0, 0x10010), count - 1]
    table = "".join(f".dc.a cell{n}, {n}\n" for n in chosen)
    big = toolchain.using(compiler="clang").asm(
        f'{cells}.globl table, cell{count - 1}\n.section .data.table,"aw"\ntable:\n{table}'
    )
    main = toolchain.c(f"""
        extern struct {{ int *cell; long value; }} table[];
        extern int cell{count - 1};
        int main() {{
            for (int i = 0; i < {len(chosen)}; i++)
                if (*table[i].cell != table[i].value) return 1;
            return cell{count - 1} == {count - 1} ? 7 : 2;
        }}
    """)
    assert toolchain.ld_link(toolchain.start(), main, big, *flags).run().status == 7


def test_empty_object_adds_nothing(toolchain):
    assert toolchain.link(toolchain.c(""), toolchain.c("int main() { return 7; }")).run().status == 7


@pytest.mark.host_only
def test_object_without_a_symbol_table_is_accepted(toolchain):
    stripped = toolchain.c("int unused = 1;")
    toolchain.run("strip", stripped).check()
    assert toolchain.link(stripped, toolchain.c("int main() { return 7; }")).run().status == 7


def test_object_made_by_a_relocatable_link_is_accepted(toolchain):
    header = "inline int next() { static int count; return ++count; }"
    first = toolchain.cxx(header + "void fail() { throw next(); }", "-g")
    second = toolchain.cxx(
        header + "void fail(); int main() { try { fail(); } catch (int) { return next(); } }"
    )
    toolchain.using(linker="bfd").ld("-r", first, second, "-o", "both.o").check()
    assert toolchain.link("both.o").run().status == 2


def test_input_is_recognised_by_its_content_and_not_its_name(toolchain):
    main = toolchain.c("int seven(void); int main() { return seven(); }").rename(toolchain.directory / "a.so")
    archive = toolchain.archive(toolchain.c("int seven(void) { return 7; }"), name="archive.o")
    assert toolchain.ld_link(toolchain.start(), main, archive).run().status == 7


def test_symbol_names_may_be_long_or_not_ascii(toolchain):
    long_name = "x" * 70_000
    program = toolchain.link(
        toolchain.c(f"extern int größe, {long_name}; int main() {{ return größe + {long_name}; }}"),
        toolchain.archive(toolchain.c("int größe = 3;"), toolchain.c(f"int {long_name} = 4;")),
    )
    assert program.run().status == 7


def test_names_that_differ_in_one_byte_are_different_symbols(toolchain):
    # Names are hashed and compared a word at a time: vary every position, at every length.
    names = ["a" * i + "b" + "a" * (length - i - 1) for length in range(1, 27) for i in range(length)]
    definitions = toolchain.c("".join(f"int {name} = {n};" for n, name in enumerate(names)))
    checks = "".join(f"{{ extern int {name}; if ({name} != {n}) return 1; }}" for n, name in enumerate(names))
    assert toolchain.link(toolchain.c(f"int main() {{ {checks} return 7; }}"), definitions).run().status == 7


def test_more_inputs_than_open_files_are_allowed(toolchain):
    weak = toolchain.c("__attribute__((weak)) int main() { return 7; }").read_bytes()
    copies = [toolchain.write(f"copy{number}.o", weak) for number in range(300)]
    toolchain.run("prlimit", "--nofile=64", toolchain.linker_path, toolchain.start(), *copies).check()
    assert toolchain.open("a.out").run().status == 7
