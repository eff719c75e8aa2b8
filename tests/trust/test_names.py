"""Mangled names that are nested too deeply, or spell too much. See docs/promises.md."""

import string

import pytest

from trust.conftest import CAPS, SHARED

pytestmark = pytest.mark.ligate_only


@pytest.mark.parametrize("length", [8180, 1_000_000])
@pytest.mark.parametrize("unit", ["Z", "P", "F", "1AI", "J"])
def test_deeply_nested_name_is_reported(folder, unit, length):
    start = {"Z": "_Z", "J": "_Z1fI"}.get(unit, "_Z1f")
    folder.write("name", f"--require-defined {start}{unit * (length // len(unit))}i")
    assert folder.error(f"{SHARED} @name", CAPS)


def test_deeply_nested_name_is_listed(folder):
    name = "_Z1f" + "P" * 1_000_000 + "i"
    folder.write("name", f"--defsym {name}=member")
    folder.write("script", '{ global: extern "C++" { f*; }; _Z*; };')
    folder.run(f"{SHARED} @name --version-script script -Map map --cref", CAPS).check()
    assert name.encode() in folder.read("map")
    for tool in ("nm -C", "nm -C --json", "objdump -tC", "readelf -sWC"):
        assert name in folder.run(f"ligate {tool} a.out", CAPS).check().stdout


def cxx_bomb(levels, leaf="a"):
    """Each parameter is a function that takes the one before it twice."""
    ids = ["", *DIGITS[:36], *(f"1{each}" for each in DIGITS[:36])]
    return f"_Z1f{len(leaf)}{leaf}" + "".join(f"FvS{each}_S{each}_E" for each in map(str.upper, ids[:levels]))


def rust_bomb(levels):
    """Each argument is a pair of the one before it, which it names by position."""
    name, previous = "INvC1a1fTuuE", len("INvC1a1f")
    for _ in range(levels):
        reference = f"B{DIGITS[(previous - 1) // 62]}{DIGITS[(previous - 1) % 62]}_"
        name, previous = f"{name}T{reference * 2}E", len(name)
    return f"_R{name}E"


DIGITS = string.digits + string.ascii_letters
BOMBS = {
    "C++": [cxx_bomb(44)],
    "C++ with a long identifier": [cxx_bomb(44, "a" * 500)],
    "many lesser ones": [cxx_bomb(16, f"a{number}") for number in range(2000)],
    "Rust": [rust_bomb(44)],
    "Swift": [
        "$sSiSg"
        + "".join(f"_A{each}tSg" for each in [*DIGITS[36:], "_", *(f"{n}_" for n in range(14))])
        + "N"
    ],
}
TOO_MUCH = "a mangled name spells too much to demangle: "


def with_names(folder, names):
    folder.write("names.s", "".join(f'.globl "{name}"\n"{name}": ret\n' for name in names))
    folder.run("/usr/bin/env as names.s -o names.o").check()


@pytest.mark.parametrize("names", BOMBS.values(), ids=BOMBS)
@pytest.mark.parametrize("tool", ["nm -C", "objdump -tC"], ids=["GNU", "LLVM"])
def test_names_built_to_explode_stop_a_tool(folder, names, tool):
    with_names(folder, names)
    assert TOO_MUCH + names[0][:4] in folder.error(f"ligate {tool} names.o", CAPS)


@pytest.mark.parametrize("cause", ["names.o", "-Map map", "--version-script script"])
def test_name_built_to_explode_stops_a_link_only_if_it_must_be_spelled(folder, cause):
    with_names(folder, BOMBS["C++"])
    folder.write("script", '{ global: extern "C++" { f*; }; };')
    folder.run(f"{SHARED} names.o", CAPS).check()
    before = folder.read("a.out")
    assert TOO_MUCH in folder.error(f"{SHARED} names.o {cause}", CAPS)
    assert folder.read("a.out") == before


def test_names_that_each_take_a_while_and_spell_nothing_stop_a_tool(folder):
    """The parameters are the expansion of an empty pack, which LLVM spells and then takes back."""
    pattern = cxx_bomb(19).removeprefix("_Z1f1aFvS_S_E")
    with_names(folder, [f"_Z5f{number:04}IJEEvDpFv1a{pattern}T_E" for number in range(2000)])
    assert TOO_MUCH in folder.error("ligate objdump -tC names.o", CAPS)


def test_name_built_to_explode_stops_a_helper_process_too(folder):
    with_names(
        folder, [*(f"_Z6f{number:05}v" for number in range(40_000)), cxx_bomb(44).replace("1f", "7z123456")]
    )
    assert folder.error("ligate nm -C names.o", CAPS).count(TOO_MUCH) == 1


@pytest.mark.parametrize("tool", ["nm -C", "objdump -tC"], ids=["GNU", "LLVM"])
def test_names_of_a_megabyte_are_spelled(folder, tool):
    with_names(folder, [cxx_bomb(15, "a"), cxx_bomb(15, "b"), "_Z1gv"])
    *long, short = folder.run(f"ligate {tool} names.o", CAPS).check().stdout.splitlines()[-3:]
    assert [len(each) > 500_000 for each in long] == [True, True] and short.endswith(" g()")
