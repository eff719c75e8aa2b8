"""Equal strings and numbers are stored once."""

import struct

import pytest
from mac_toolchain import both_architectures


@both_architectures
def test_equal_strings_are_merged(mac):
    first = 'const char *a = "same", *b = "first"; const char *get(void) { return "same"; }'
    second = 'extern const char *a, *get(void); const char *c = "second", *d = "same", *tail = "same" + 2;'
    main = "int main(void) { return a != d || get() != d || *tail != 'm'; }"
    program = mac.link(mac.c(first), mac.c(second + main))
    assert sorted(program.contents("__TEXT,__cstring").split(b"\0")) == [b"", b"first", b"same", b"second"]
    assert [program.pointer(name) for name in ("_a", "_d", "_tail")] == ['"same"', '"same"', '"me"']
    program.check_run()


@both_architectures
def test_merged_string_keeps_the_strictest_alignment(mac):
    loose = mac.asm('.cstring\nLa: .asciz "x"\nLb: .asciz "same"\n.data\n.p2align 3\n_loose: .quad Lb, La')
    strict = mac.asm('.cstring\n.p2align 4\nLc: .asciz "same"\n.data\n.p2align 3\n_strict: .quad Lc')
    program = mac.link(mac.main(), loose, strict)
    assert program.fixups[program.address("_strict")].value % 16 == 0
    assert program.pointer("_strict") == program.pointer("_loose") == '"same"'


def test_empty_string_is_a_string(mac):
    program = mac.link(mac.main(), mac.c('char *a = "x", *b = "";'), mac.c('char *c = "", *d = "y";'))
    assert program.targets("__DATA,__data") == ['"x"', '""', '""', '"y"']


@both_architectures
def test_named_string_stays_reachable_by_its_name(mac):
    named = mac.asm('.cstring\n.asciz "before"\n.globl _name\n_name: .asciz "same"')
    source = 'extern char name[]; char *a = "same", *b = name; int main() { return *name != *a || *b != *a; }'
    program = mac.link(mac.c(source), named)
    assert program.string(program.exports["_name"].address) == "same"
    program.check_run()


@both_architectures
def test_equal_numbers_are_merged(mac):
    def literals(name, value):
        pools = "".join(
            f".literal{size}\n.p2align {size.bit_length() - 1}\n"
            f"Lown{size}: .fill {size // 4}, 4, {value}\nLsame{size}: .fill {size // 4}, 4, 0x5a5a5a5a\n"
            for size in (4, 8, 16)
        )
        pointers = "Lsame4, Lsame8, Lsame16, Lown4, Lown8, Lown16"
        return mac.asm(f"{pools}.data\n.p2align 3\n{name}: .quad {pointers}")

    program = mac.link(mac.main(), literals("_a", 1), literals("_b", 2))
    a, b = ([program.fixups[program.address(name) + 8 * i].value for i in range(6)] for name in ("_a", "_b"))
    assert a[:3] == b[:3]
    for addresses, value in (a, 1), (b, 2):
        for index, size in enumerate((4, 8, 16)):
            assert addresses[index] % size == addresses[3 + index] % size == 0
            assert program.read(addresses[index], size) == b"\x5a" * size
            assert program.read(addresses[3 + index], size) == struct.pack("<I", value) * (size // 4)


@both_architectures
def test_code_finds_its_merged_constants(mac):
    first = "double scale(double x) { return x * 1.0123456789 + 3.987654321; }"
    second = """
        typedef float four __attribute__((vector_size(16)));
        double scale(double);
        volatile double input = 1;
        volatile four vector = {1, 1, 1, 1};
        int main(void) { four sum = vector + (four){1, 2, 3, 4}; return scale(input) * 3.987654321 + sum[3]; }
    """
    mac.link(mac.c(first, "-O2"), mac.c(second, "-O2")).check_run(status=24)


@both_architectures
def test_dead_strip_drops_single_strings(mac):
    source = 'int puts(const char *); void unused() { puts("dropped"); } int main() { puts("kept"); }'
    program = mac.link(mac.c(source), "-dead_strip")
    assert program.contents("__TEXT,__cstring") == b"kept\0"
    program.check_run("kept\n")


@pytest.mark.differs_in("lld", reason="puts all strings in __cstring")
def test_strings_of_different_sections_stay_apart(mac):
    other = mac.asm('.section __TEXT,__mine,cstring_literals\nLa: .asciz "same"\n.data\n.p2align 3\n.quad La')
    program = mac.link(mac.main(), mac.c('char *text = "same";'), other)
    assert program.contents("__TEXT,__mine") == program.contents("__TEXT,__cstring") == b"same\0"
