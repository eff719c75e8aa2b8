"""Mergeable strings and constants are stored once, and every reference follows."""

import pytest
from toolchain import both_compilers, dynamic_kinds


@both_compilers
@dynamic_kinds
@pytest.mark.parametrize(("prefix", "encoding"), [("", "ascii"), ("u", "utf-16-le"), ("U", "utf-32-le")])
def test_equal_strings_are_stored_once(toolchain, prefix, encoding):
    literal = f'{prefix}"said twice"'
    program = toolchain.link(
        toolchain.c(f'const void *padding = {prefix}"padding", *stored = {literal};', "-O2"),
        toolchain.c(f"const void *returned(void) {{ return {literal}; }}", "-O2"),
        toolchain.c("extern void *stored, *returned(void); int main() { return stored == returned(); }"),
    )
    assert program.run().status == 1
    assert program.bytes.count("said twice".encode(encoding)) == 1


@pytest.mark.parametrize("size", [4, 8, 16, 32])
def test_equal_constants_are_stored_once_and_stay_aligned(toolchain, size):
    def pool(name, first):
        return toolchain.asm(f"""
            .section .rodata.cst{size},"aM",@progbits,{size}
            .balign {size}
            .fill {size}, 1, {first}
            .Lshared: .fill {size}, 1, 0xa7
            .data
            .globl {name}; {name}: .dc.a .Lshared
        """)

    main = toolchain.c(f"""
        extern unsigned char *left, *right;
        int main() {{ return left == right && (long)left % {size} == 0 ? left[{size} - 1] : 1; }}
    """)
    assert toolchain.link(main, pool("left", 1), pool("right", 2)).run().status == 0xA7


def strings(body):
    return f'.section .rodata.str1.1,"aMS",@progbits,1\n{body}\n.data\n'


def print_table(toolchain):
    return toolchain.c("""
        #include <stdio.h>
        extern char *table[];
        int main() { for (char **entry = table; *entry; entry++) printf("[%s]", *entry); }
    """)


def test_references_into_the_middle_of_a_merged_string_follow_it(toolchain):
    earlier = toolchain.asm(strings('.asciz "second"; .asciz "other"; .asciz "first"'))
    user = toolchain.asm(
        strings('.asciz "first"; .globl named; named: .asciz "second"; .Lempty: .asciz ""')
        + ".globl table; table: .dc.a .rodata.str1.1 + 2, .rodata.str1.1 + 9, named, named + 1, .Lempty, 0"
    )
    assert toolchain.link(print_table(toolchain), earlier, user).output() == "[rst][ond][second][econd][]"


@pytest.mark.host_only
def test_addend_of_a_named_symbol_does_not_choose_the_piece(toolchain):
    # The instruction's addend of -4 points into the string before, which moves elsewhere.
    earlier = toolchain.asm(strings('.asciz "before"; .asciz "between"'))
    user = toolchain.asm(
        strings('.asciz "before"; .Lwanted: .asciz "wanted"')
        + ".text; .globl text; text: lea .Lwanted(%rip), %rax; ret"
    )
    main = toolchain.c("int puts(const char *); char *text(void); int main() { puts(text()); }")
    assert toolchain.link(main, earlier, user).output() == "wanted\n"


def test_merged_string_keeps_the_strictest_alignment_asked_for(toolchain):
    def aligned(alignment, label):
        return toolchain.asm(f"""
            .section .rodata.str1.{alignment},"aMS",@progbits,1
            .balign {alignment}; .asciz "odd{alignment}"
            .balign {alignment}; .globl {label}; {label}: .asciz "text"
        """)

    program = toolchain.link(toolchain.c("int main() {}"), aligned(1, "loose"), aligned(32, "strict"))
    assert program.symbols["strict"].value % 32 == 0
    assert program.read(program.symbols["strict"].value, 5) == b"text\0"
    assert program.read(program.symbols["loose"].value, 5) == b"text\0"


def test_thousands_of_strings_all_survive_merging(toolchain):
    words = [f"<{number}:{'x' * (number % 40)}>" for number in range(5000)]
    earlier = toolchain.asm(strings("\n".join(f'.asciz "{word}"' for word in words[::-2])))
    user = toolchain.asm(
        strings("\n".join(f'.L{number}: .asciz "{word}"' for number, word in enumerate(words)))
        + ".globl table; table:\n"
        + "".join(f".dc.a .L{number}\n" for number in range(len(words)))
        + ".dc.a 0"
    )
    program = toolchain.link(print_table(toolchain), earlier, user)
    assert program.output() == "".join(f"[{word}]" for word in words)
    assert program.bytes.count(words[-1].encode()) == 1


def test_equal_data_that_is_not_mergeable_stays_apart(toolchain):
    program = toolchain.link(
        toolchain.c('const char left[] = "same";'),
        toolchain.c('const char right[] = "same";'),
        toolchain.c("extern char left[], right[]; char *a = left, *b = right; int main() { return a != b; }"),
    )
    assert program.run().status == 1


def test_debug_strings_are_stored_once(toolchain):
    header = "struct type_in_both_units { int field; };"
    program = toolchain.link(
        toolchain.c(header + "struct type_in_both_units first; int main() {}", "-g"),
        toolchain.c(header + "struct type_in_both_units second;", "-g"),
    )
    assert program.sections[".debug_str"].data().count(b"type_in_both_units") == 1


def test_references_deep_into_long_strings_follow_them(toolchain):
    words = [
        "".join(f"{length}.{place}," for place in range(length))[:length] for length in (63, 64, 65, 300)
    ]
    listed = [f'.asciz "{word}"' for word in words]
    earlier = toolchain.asm(strings("\n".join(listed[::-1])))
    joined = "\0".join(words) + "\0"
    table = "".join(f".dc.a .rodata.str1.1 + {offset}\n" for offset in range(len(joined)))
    user = toolchain.asm(strings("\n".join(listed)) + f".globl table; table:\n{table}.dc.a 0")
    expected = "".join(f"[{joined[offset:].partition(chr(0))[0]}]" for offset in range(len(joined)))
    assert toolchain.link(print_table(toolchain), earlier, user).output() == expected


def test_runs_of_references_to_two_merged_sections_keep_their_own_targets(toolchain):
    listed = {name: [f"{name}{number:03}" for number in range(300)] for name in "ab"}
    source = "".join(
        f'.section .rodata.{name}, "aMS", @progbits, 1\n' + "".join(f'.asciz "{word}"\n' for word in words)
        for name, words in listed.items()
    )
    runs = [("a", 300), ("b", 1), ("a", 1), ("b", 256), ("a", 257), ("b", 2)]
    picks = [(name, step * 7 % 300) for name, length in runs for step in range(length)]
    table = "".join(f".dc.a .rodata.{name} + {5 * number}\n" for name, number in picks)
    earlier = toolchain.asm(strings("\n".join(f'.asciz "{word}"' for word in listed["b"][::-2])))
    user = toolchain.asm(f"{source}.data\n.globl table; table:\n{table}.dc.a 0")
    expected = "".join(f"[{listed[name][number]}]" for name, number in picks)
    assert toolchain.link(print_table(toolchain), earlier, user).output() == expected
