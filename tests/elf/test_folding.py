"""Identical code folding, and the reports of what was removed."""

import re

import pytest
from toolchain import both_compilers, cross_targets, every_kind

from elf.test_debug_info import gdb

pytestmark = pytest.mark.differs_in("bfd", reason="it does not fold")

SEPARATE = "-O1", "-ffunction-sections", "-fdata-sections", "-fno-inline"
ALL, SAFE = "-Wl,--icf=all", "-Wl,--icf=safe"
TWINS = "int one(int x) { return x * 7 + 3; }\nint two(int x) { return x * 7 + 3; }\n"
CALLS = "int one(int), two(int); int main() { return one(1) + two(2); }"
COMPARES = "int one(int), two(int); int (*volatile p)(int) = one; int main() { return p == two; }"


def folded(program, first="one", second="two"):
    return program.symbols[first].value == program.symbols[second].value


def function(name, body, before=""):
    return f'.section .text.{name},"ax"\n{before}\n.globl {name}\n.type {name},@function\n{name}: {body}\n'


def link_functions(toolchain, source, *options):
    return toolchain.link(toolchain.c("int main() {}"), toolchain.asm(source), ALL, *options)


@every_kind
def test_identical_functions_are_folded_only_on_request(toolchain):
    inputs = toolchain.c(TWINS, *SEPARATE), toolchain.c(CALLS)
    program = toolchain.link(*inputs, ALL)
    assert folded(program)
    assert program.run().status == 27
    assert not folded(toolchain.link(*inputs, ALL, "-Wl,--icf=none"))


def test_mutually_recursive_functions_are_folded(toolchain):
    pair = """
        int odd{0}(int);
        int even{0}(int n) {{ return n ? odd{0}(n - 1) + 1 : 0; }}
        int odd{0}(int n) {{ return n ? even{0}(n - 1) + {1} : 0; }}
    """
    inputs = [toolchain.c(pair.format(name, step), *SEPARATE) for name, step in ("A2", "B2", "C3")]
    main = "int evenA(int), evenB(int), evenC(int); int main() { return evenA(2) + evenB(2) + evenC(2); }"
    program = toolchain.link(*inputs, toolchain.c(main), ALL)
    assert folded(program, "evenA", "evenB") and folded(program, "oddA", "oddB")
    assert not folded(program, "evenA", "evenC")
    assert program.run().status == 10


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("lea a(%rip), %rax", "lea b(%rip), %rax"),
        ("lea a(%rip), %rax", "lea a+1(%rip), %rax"),
        ("lea a(%rip), %rax", "lea c(%rip), %rax"),
        ("mov a@GOTPCREL+1(%rip), %rax", "mov b@GOTPCREL(%rip), %rax"),
        ("mov $a@SIZE, %eax", "mov $alias@SIZE, %eax"),
        ("call puts", "call abort"),
        (".cfi_startproc; ret; .cfi_endproc", "ret"),
        tuple(f".cfi_startproc; nop; .cfi_def_cfa_offset {size}; ret; .cfi_endproc" for size in (16, 24)),
        (".cfi_startproc; .cfi_signal_frame; ret; .cfi_endproc", ".cfi_startproc; ret; .cfi_endproc"),
        tuple(f".cfi_startproc; .cfi_personality 0x9b, {name}; ret; .cfi_endproc" for name in "ac"),
        tuple(f".cfi_startproc; .cfi_lsda 0x1b, {name}; ret; .cfi_endproc" for name in "ac"),
    ],
)
@pytest.mark.ligate_only
@pytest.mark.host_only
def test_functions_with_the_same_bytes_and_another_meaning_stay(toolchain, first, second):
    data = (
        ".data; .globl a, b, alias; a: alias: .byte 0; b: .quad 0; .size a, 1\n.section .data.c; c: .quad 0\n"
    )
    source = data + function("one", first) + function("two", second) + function("copy", first)
    program = link_functions(toolchain, source)
    assert folded(program, "one", "copy")
    assert not folded(program)


@both_compilers
def test_strings_are_compared_by_their_contents(toolchain):
    source = 'const char *pad{0}() {{ return "{0}"; }} const char *{0}() {{ return "{1}"; }}'
    texts = {"one": "same", "two": "same", "other": "else"}
    inputs = [toolchain.c(source.format(*each), *SEPARATE) for each in texts.items()]
    main = """#include <stdio.h>
        const char *one(), *two(), *other(); int main() { printf("%s %s %s", one(), two(), other()); }"""
    program = toolchain.link(*inputs, toolchain.c(main), ALL)
    assert folded(program)
    assert program.output() == "same same else"


@both_compilers
def test_functions_that_catch_different_types_stay_apart(toolchain):
    catcher = 'extern "C" int {}(void (*f)()) {{ try {{ f(); }} catch ({}) {{ return 1; }} return 0; }}\n'
    source = catcher.format("one", "int") + catcher.format("two", "long") + catcher.format("copy", "int")
    main = """
        extern "C" int one(void (*)()), two(void (*)()), copy(void (*)());
        int main() {
            int caught = one([] { throw 1; }) + copy([] { throw 1; }) + two([] { throw 1L; });
            try { two([] { throw 1; }); } catch (int) { caught += 10; }
            return caught;
        }"""
    program = toolchain.link(toolchain.cxx(source, *SEPARATE), toolchain.cxx(main), ALL)
    assert program.run().status == 13
    assert not folded(program)
    assert folded(program, "one", "copy") == (toolchain.linker == "ligate")


@pytest.mark.host_only
def test_copy_that_stays_takes_the_strictest_alignment(toolchain):
    program = link_functions(
        toolchain, function("one", "cld; ret") + function("two", "cld; ret", ".p2align 10")
    )
    assert folded(program)
    assert program.symbols["one"].value % 1024 == 0


def test_calls_to_preemptible_functions_are_not_the_same_call(toolchain):
    source = TWINS + "int first() { return one(1) + 1; } int second() { return two(1) + 1; }"
    code = toolchain.c(source, "-fPIC", *SEPARATE)
    library = toolchain.shared(code, ALL)
    main = "int first(), second(); int two(int x) { return 0; } int main() { return first() + second(); }"
    assert toolchain.link(toolchain.c(main), library).run().status == 12
    assert folded(toolchain.shared(code, ALL, "-Wl,-Bsymbolic"), "first", "second")


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_calls_to_an_ifunc_and_to_its_resolver_are_not_the_same_call(toolchain):
    resolver = function("resolver", "lea main(%rip), %rax; ret")
    resolver += ".globl chosen; .type chosen,@gnu_indirect_function; .set chosen, resolver\n"
    source = resolver + function("one", "jmp chosen") + function("two", "jmp resolver")
    assert not folded(link_functions(toolchain, source))


@pytest.mark.host_only
def test_elements_of_a_named_section_all_stay(toolchain):
    source = """
        __attribute__((section("items"), used)) static const int item = 5;
        __attribute__((section("hooks"), used)) static void hook(void) {}"""
    main = """
        extern const int __start_items[], __stop_items[]; extern char __start_hooks[], __stop_hooks[];
        int main() { return (__stop_items - __start_items) * 10 + (__stop_hooks - __start_hooks); }"""
    inputs = toolchain.c(source, "-O1"), toolchain.c(source, "-O1"), toolchain.c(main)
    assert toolchain.link(*inputs, ALL, "-Wl,--ignore-data-address-equality").run().status == 22


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("extra", "is_folded"),
    [
        ('.section patches,"aw"; .quad two', False),
        ('.section meta,"ao",@progbits,two; .byte 1', False),
        ('.section .sizes,"o",@progbits,one; .byte 1; .section .sizes,"o",@progbits,two; .byte 2', True),
    ],
)
@pytest.mark.host_only
def test_code_that_a_loaded_table_describes_stays(toolchain, extra, is_folded):
    program = link_functions(toolchain, function("one", "cld; ret") + function("two", "cld; ret") + extra)
    assert folded(program) == is_folded
    if is_folded:
        assert program.sections[".sizes"].data() == b"\1"


@pytest.mark.ligate_only
def test_sections_of_different_output_sections_stay_apart(toolchain):
    source = "".join(
        f'.section {section},"a"; .globl {name}; {name}: .quad 77\n'
        for section, name in [
            (".rodata.one", "one"),
            (".gcc_except_table.two", "two"),
            (".rodata.copy", "copy"),
        ]
    )
    program = link_functions(toolchain, source, "-Wl,--ignore-data-address-equality")
    assert folded(program, "one", "copy")
    assert not folded(program)


@both_compilers
def test_constants_keep_their_addresses_unless_told_otherwise(toolchain):
    data = "const int one[9] = {1}, two[9] = {1}; int left[9] = {1}, right[9] = {1};"
    main = "extern const int one[], two[]; const int *volatile p = one; int main() { return p == two; }"
    inputs = toolchain.c(data, *SEPARATE), toolchain.c(main, "-O1")
    assert toolchain.link(*inputs, ALL).run().status == 0
    program = toolchain.link(*inputs, ALL, "-Wl,--ignore-data-address-equality")
    assert program.run().status == 1
    assert not folded(program, "left", "right")


def test_keep_unique_spares_a_function(toolchain):
    inputs = toolchain.c(TWINS, *SEPARATE), toolchain.c(CALLS)
    assert not folded(toolchain.link(*inputs, ALL, "-Wl,--keep-unique=two"))
    assert "absent" in toolchain.drive(*inputs, ALL, "-Wl,--keep-unique=absent").check().stderr


@both_compilers
@pytest.mark.parametrize("kind", ["pie", "no-pie"])
def test_safe_folding_keeps_compared_addresses_distinct(toolchain):
    inputs = toolchain.c(TWINS, *SEPARATE), toolchain.c(COMPARES, "-O1")
    assert toolchain.link(*inputs, SAFE).run().status == 0
    if toolchain.linker == "ligate":
        assert toolchain.link(*inputs, SAFE, "-Wl,--ignore-function-address-equality").run().status == 1


@pytest.mark.differs_in("lld", reason="it folds nothing from objects without a table")
@pytest.mark.parametrize(
    ("compiler", "flag"), [("gcc", "-O1"), ("gcc", "static"), ("gcc", "-fno-plt"), ("clang", "-O1")]
)
@pytest.mark.host_only
def test_safe_folding_folds_functions_that_are_only_called(toolchain, flag):
    if flag == "static":
        source = TWINS.replace("int one", "static int one").replace("int two", "static int two")
        inputs = [
            toolchain.c(source + "int main(int n, char **v) { return one(n) + two(n + 1); }", *SEPARATE)
        ]
    else:
        inputs = [toolchain.c(TWINS, *SEPARATE), toolchain.c(CALLS, flag)]
    program = toolchain.link(*inputs, SAFE)
    assert folded(program)
    assert program.run().status == 27


def test_safe_folding_sees_an_address_that_needs_no_relocation(toolchain):
    source = "static void *self(void) {{ return self; }} void *{}(void) {{ return self(); }}"
    inputs = [toolchain.c(source.format(name), "-O0", "-ffunction-sections") for name in ("one", "two")]
    inputs.append(toolchain.c("void *one(), *two(); int main() { return one() == two(); }"))
    assert toolchain.link(*inputs, SAFE).run().status == 0
    assert toolchain.link(*inputs, ALL).run().status == 1


@both_compilers
def test_safe_folding_keeps_exported_functions_distinct(toolchain):
    library = toolchain.shared(toolchain.c(TWINS, "-fPIC", *SEPARATE), SAFE)
    assert toolchain.link(toolchain.c(COMPARES), library).run().status == 0


@pytest.mark.parametrize("compiler", ["clang"])
@pytest.mark.parametrize("tool", ["strip --strip-debug", "objcopy --strip-debug", "ld.bfd -r"])
@pytest.mark.host_only
def test_stale_significance_table_is_not_trusted(toolchain, tool):
    # The tool drops or adds symbols, so that the table's indices name others.
    source = TWINS + "int (*volatile p)(int) = one; int main() { return p == two; }"
    fresh = toolchain.c(source, "-g", *SEPARATE)
    output = ["stale.o"] if tool.startswith("objcopy") else ["-o", "stale.o"]
    toolchain.run(*tool.split(), fresh, *output).check()
    assert toolchain.open("stale.o").sections[".llvm_addrsig"]["sh_link"] == 0
    assert toolchain.link("stale.o", SAFE).run().status == 0


@pytest.mark.ligate_only
@pytest.mark.parametrize("compiler", ["clang"])
@pytest.mark.parametrize("byte", [0x7F, 0x80])
def test_damaged_significance_table_is_an_error(toolchain, byte):
    table = toolchain.open(toolchain.c(TWINS + COMPARES, name="bad"))
    contents, section = bytearray(table.bytes), table.sections[".llvm_addrsig"]
    contents[section["sh_offset"] + section["sh_size"] - 1] = byte
    assert "bad.o: damaged: .llvm_addrsig" in toolchain.link_error(
        toolchain.write("bad.o", bytes(contents)), SAFE
    )


@pytest.mark.parametrize(("compiler", "version"), [("gcc", 4), ("gcc", 5), ("clang", 4), ("clang", 5)])
@pytest.mark.host_only
def test_debug_information_describes_folded_code_once(toolchain, version):
    flags = f"-gdwarf-{version}", *SEPARATE
    source = TWINS + "int three(int x) { return x - 1; }\n"
    main = "int one(int), two(int), three(int); int main() { return two(1) + three(2); }"
    program = toolchain.link(toolchain.c(source, *flags, name="twins"), toolchain.c(main), ALL)
    dump = toolchain.run("llvm-dwarfdump-19", "--debug-info", program).check().stdout
    assert len(re.findall(rf"DW_AT_low_pc\s+\(0x0*{program.symbols['one'].value:x}\)", dump)) == 1
    session = gdb(toolchain, program, "break twins.c:2", "break three", "run", "continue")
    assert re.search(r"Breakpoint 1(\.\d)?, one \(x=1\).*Breakpoint 2, three \(x=2\)", session, re.DOTALL)


@pytest.mark.parametrize("kind", ["static"])
def test_folded_cxx_library_works_and_is_the_same_on_any_number_of_threads(toolchain):
    source = """
        #include <iostream>
        #include <sstream>
        int main() {
            try { std::stoi("x"); } catch (const std::invalid_argument &error) { std::cout << error.what(); }
            std::wostringstream out; out << 1.5; std::cout << out.str().size();
        }"""
    main = toolchain.cxx(source)
    plain = toolchain.link(main)
    one, many = (toolchain.link(main, ALL, f"-Wl,--threads={count}") for count in (1, 4))
    assert one.output() == toolchain.link(main, SAFE).output() == "stoi3"
    assert one.bytes == many.bytes
    assert one.sections[".text"]["sh_size"] < plain.sections[".text"]["sh_size"]


@cross_targets
@both_compilers
@pytest.mark.ligate_only
def test_other_targets_fold_calls_and_keep_addresses(toolchain):
    twins = toolchain.c(TWINS, "-g", *SEPARATE)
    program = toolchain.link(twins, toolchain.c(CALLS, "-O1"), SAFE)
    assert folded(program)
    assert program.run().status == 27
    assert toolchain.link(twins, toolchain.c(COMPARES), SAFE).run().status == 0


@pytest.mark.ligate_only
@pytest.mark.parametrize("target", ["aarch64"])
def test_second_halves_of_loads_from_different_got_entries_stay(toolchain):
    halves = {"one": "a", "two": "b", "copy": "a"}
    source = ".data; .globl a, b; a: b: .quad 0\n" + "".join(
        function(name, f"ldr x0, [x0, :got_lo12:{symbol}]; ret") for name, symbol in halves.items()
    )
    program = link_functions(toolchain, source)
    assert folded(program, "one", "copy")
    assert not folded(program)


@pytest.mark.parametrize("compiler", ["clang"])
def test_safe_folding_after_a_partial_link_keeps_addresses(toolchain):
    inputs = toolchain.c(TWINS, *SEPARATE), toolchain.using(compiler="gcc").c(COMPARES)
    toolchain.ld("-r", *inputs, "-o", "both.o").check()
    assert toolchain.link("both.o", SAFE).run().status == 0


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("patterns", "is_folded"),
    [("*(.text*)", True), ("*(.text.one) middle = .; *(.text*)", False), ("KEEP(*(.text*))", False)],
)
def test_folding_keeps_to_what_a_script_says(toolchain, patterns, is_folded):
    script = toolchain.write("layout.ld", f"SECTIONS {{ . = 0x400000; .text : {{ {patterns} }} }}")
    inputs = toolchain.start(), toolchain.c(TWINS, *SEPARATE), toolchain.c(CALLS)
    program = toolchain.ld_link(*inputs, "-T", script, "--icf=all")
    assert folded(program) == is_folded
    assert program.run().status == 27


def test_folding_works_with_an_order_of_symbols_and_kept_relocations(toolchain):
    order = toolchain.write("order", "two\nmain\n")
    options = ALL, f"-Wl,--symbol-ordering-file={order},--emit-relocs,-Map=map"
    program = toolchain.link(toolchain.c(CALLS, *SEPARATE), toolchain.c(TWINS, "-g", *SEPARATE), *options)
    assert folded(program)
    assert program.symbols["two"].value < program.symbols["main"].value
    assert program.run().status == 27


@pytest.mark.ligate_only
def test_folded_sections_are_listed(toolchain):
    inputs = toolchain.c(TWINS, *SEPARATE, name="twins"), toolchain.c(CALLS)
    listing = toolchain.drive(*inputs, ALL, "-Wl,--print-icf-sections").check().stdout
    assert listing == "kept twins.o:(.text.one)\n  folded twins.o:(.text.two)\n"
