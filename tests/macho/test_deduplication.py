"""Identical functions whose addresses do not matter, which are the auto-hidden ones, become one."""

import pytest
from mac_toolchain import both_architectures

pytestmark = pytest.mark.differs_in("lld", reason="folds only under --icf")

INLINE = "__attribute__((noinline)) inline int"
TWINS = f"""
    volatile int input = 3;
    {INLINE} a() {{ return input * 2; }}
    {INLINE} b() {{ return input * 2; }}
    {INLINE} c() {{ return input * 5; }}
"""


def link(mac, source, *options):
    return mac.link(mac.cxx(f'extern "C" {{ {source} }}', "-O1"), *options)


def groups(image, *names):
    addresses = {image.address(f"_{name}") for name in names}
    return sorted("".join(name for name in names if image.address(f"_{name}") == at) for at in addresses)


@both_architectures
def test_identical_inline_functions_are_folded_by_default(mac):
    source = TWINS + "int main() { return a() + b() + c(); }"
    folded, whole = link(mac, source), link(mac, source, "-no_deduplicate")
    assert (groups(folded, *"abc"), groups(whole, *"abc")) == (["ab", "c"], ["a", "b", "c"])
    assert folded.sections["__TEXT,__text"].size < whole.sections["__TEXT,__text"].size
    assert len(folded.function_starts) == 3
    folded.check_run(status=27)


@both_architectures
def test_functions_whose_addresses_may_be_compared_stay_apart(mac):
    source = f"""{TWINS}
        int d() {{ return input * 2; }}
        __attribute__((noinline)) static int e() {{ return input * 2; }}
        int (*volatile pointers[])() = {{a, b, d, e}};
        int main() {{ return pointers[0] == pointers[1] || pointers[2] == pointers[3]; }}
    """
    program = link(mac, source)
    assert len({program.address("_a"), program.address("_b"), program.address("_d")}) == 3
    program.check_run()


@both_architectures
def test_callers_of_identical_functions_are_folded_and_others_are_not(mac):
    callers = "".join(f"{INLINE} {f}() {{ return {g}() + 1; }}" for f, g in zip("xyz", "abc", strict=True))
    program = link(mac, TWINS + callers + "int main() { return x() + y() + z(); }")
    assert groups(program, *"xyz") == ["xy", "z"]
    program.check_run(status=30)


@both_architectures
def test_same_code_with_other_data_or_imports_stays_apart(mac):
    source = f"""
        volatile int table[2] = {{1, 2}}, other = 4;
        int atoi(const char *), puts(const char *);
        {INLINE} a() {{ return table[0]; }}
        {INLINE} b() {{ return table[1]; }}
        {INLINE} c() {{ return other; }}
        {INLINE} d() {{ return atoi("8"); }}
        {INLINE} e() {{ return atoi("16"); }}
        {INLINE} f() {{ return puts("8"); }}
        int main() {{ f(); return a() + b() + c() + d() + e(); }}
    """
    program = mac.link(mac.cxx(f'extern "C" {{ {source} }}', "-O1", "-fno-builtin"))
    assert groups(program, *"abcdef") == list("abcdef")
    program.check_run("8\n", 31)


@both_architectures
def test_same_code_that_catches_other_types_stays_apart(mac):
    source = f"""
        __attribute__((noinline)) void fail() {{ throw 1; }}
        {INLINE} a() {{ try {{ fail(); }} catch (long) {{ return 1; }} return 0; }}
        {INLINE} b() {{ try {{ fail(); }} catch (int) {{ return 1; }} return 0; }}
        int main() {{ try {{ a(); }} catch (int) {{ return b(); }} return 9; }}
    """
    program = link(mac, source)
    assert groups(program, *"ab") == ["a", "b"]
    program.check_run(status=1)


def test_function_exported_by_name_stays_apart(mac):
    program = link(
        mac, TWINS + "int main() { return a() + b(); }", "-exported_symbol", "_a", "-exported_symbol", "_b"
    )
    assert groups(program, *"ab") == ["a", "b"]


def test_debug_information_of_folded_functions_verifies(mac):
    program = mac.link(mac.cxx(TWINS + "int main() { return a() + b() + c(); }", "-O1", "-g"))
    assert program.address("__Z1av") == program.address("__Z1bv")
    mac.run("dsymutil-19", "--flat", program, "-o", "symbols").check()
    mac.run("llvm-dwarfdump-19", "--verify", "symbols").check()
