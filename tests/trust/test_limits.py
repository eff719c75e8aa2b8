"""A small file that stands for enormous work is refused, and a large one is not. See docs/promises.md."""

import struct
import sys
from pathlib import Path

import pytest
import zstandard
from commands import run_command

from ligate.formats.elf.image import Elf
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from trust.conftest import CAPS, DYLIB, SHARED

pytestmark = pytest.mark.ligate_only

# A command, the text by which one file includes another, and how deep that may go.
INCLUSIONS = {
    "response file": (f"{SHARED} @{{}}", "@{} ", 64),
    "ld64 response file": (f"{DYLIB} @{{}}", "@{} ", 64),
    "tool's response file": ("ligate nm x86_64-member.o @{}", "@{} ", 64),
    "INPUT": (f"{SHARED} {{}}", "INPUT({}) ", 64),
    "INCLUDE": (f"{SHARED} -T {{}}", "INCLUDE {} ", 17),
}
every_inclusion = pytest.mark.parametrize(("command", "text", "depth"), INCLUSIONS.values(), ids=INCLUSIONS)


def chain(folder, text, length, width=1):
    for level in range(1, length):
        folder.write(f"level{level}", text.format(f"level{level + 1}") * width)
    folder.write(f"level{length}", " ")
    return "level1"


@every_inclusion
def test_depth_of_inclusion(folder, command, text, depth):
    folder.run(command.format(chain(folder, text, depth)), CAPS).check()
    assert "without end" in folder.error(command.format(chain(folder, text, depth + 1)), CAPS)


@every_inclusion
def test_file_that_includes_itself(folder, command, text, depth):
    folder.write("loop", text.format("./loop") * 2)
    assert "loop" in folder.error(command.format("loop"), CAPS)


@every_inclusion
def test_files_that_each_include_the_next_many_times(folder, command, text, depth):
    folder.run(command.format(chain(folder, text, 3, 30)), CAPS).check()
    assert "too many times" in folder.error(command.format(chain(folder, text, 12, 30)), CAPS)


DEEP = 50_000
NESTED = {
    "parentheses": ("-T", "a = " + "(" * DEEP + "1" + ")" * DEEP + ";"),
    "signs": ("-T", "a = " + "~" * DEEP + "1;"),
    "sum": ("-T", "a = 1" + " + 1" * DEEP + ";"),
    "choices": ("-T", "a = " + "1 ? 1 : " * DEEP + "1;"),
    "functions": ("-T", "a = " + "ABSOLUTE(" * DEEP + "1" + ")" * DEEP + ";"),
    "assertions": ("-T", "a = " + "ASSERT(" * DEEP + "1" + ", x)" * DEEP + ";"),
    "sorting": ("-T", "SECTIONS { .a : { *(" + "SORT(" * DEEP + "a" + ")" * DEEP + ") } }"),
    "keeping": ("-T", "SECTIONS { .a : { " + "KEEP(" * DEEP + "*(a)" + ")" * DEEP + " } }"),
    "overlays": ("-T", "SECTIONS { " + "OVERLAY : { " * DEEP + "}" * DEEP + " }"),
    "languages": ("--version-script", "{ " + 'extern "C" { ' * DEEP + "a;" + " };" * DEEP + " };"),
    "listed languages": ("--dynamic-list", "{ " + 'extern "C" { ' * DEEP + "a;" + " };" * DEEP + " };"),
}


@pytest.mark.parametrize(("option", "text"), NESTED.values(), ids=NESTED)
def test_deep_nesting_in_a_script_is_refused(folder, option, text):
    folder.write("deep", text)
    assert "deep:1:" in folder.error(f"{SHARED} {option} deep", CAPS)


LONG = 2000  # Python's stack holds 1,000 calls
CHAINS = {
    "forward": "".join(f"s{n} = s{n + 1} + 20;" for n in range(100)) + "s100 = 0;",
    "backward": f"s{LONG} = 0;" + "".join(f"s{n} = s{n + 1} + 1;" for n in reversed(range(LONG))),
    "provided": f"PROVIDE(s{LONG} = 0);"
    + "".join(f"PROVIDE(s{n} = s{n + 1} + 1);" for n in range(LONG - 1, 0, -1))
    + "s0 = s1 + 1;",
    "parentheses": "s0 = " + "(" * 60 + str(LONG) + ")" * 60 + ";",
    "as needed": "INPUT(" + "AS_NEEDED(" * DEEP + ")" * DEEP + f") s0 = {LONG};",
}


@pytest.mark.parametrize("text", CHAINS.values(), ids=CHAINS)
def test_long_chain_in_a_script_is_followed(folder, text):
    folder.write("long", text)
    folder.run(f"{SHARED} -T long -o out", CAPS).check()
    assert f"{LONG:016x} A s0\n" in folder.run("ligate nm out").stdout


def test_long_script_that_never_settles_is_refused(folder):
    folder.write(
        "long", "".join(f"s{n} = {n};" for n in range(500)) + "SECTIONS { .a : { BYTE(0) . += SIZEOF(.a); } }"
    )
    assert "long: the linker script does not settle" in folder.error(f"{SHARED} -T long", CAPS)


def test_pattern_with_many_stars(folder):
    folder.write("stars", "{ global: " + "*a" * 200 + "b; };")
    folder.run(f"{SHARED} --defsym {'a' * 5000}=1 --version-script stars", CAPS).check()


@pytest.mark.parametrize(
    "command", [f"{SHARED} @", f"{SHARED} -T ", f"{DYLIB} -order_file ", "ligate report "]
)
def test_endless_file(folder, command):
    assert "/dev/zero" in folder.error(command + "/dev/zero", CAPS)


# Archives and universal files


def thin_archive(*names):
    return b"!<thin>\n" + b"".join(b"%-48b%-10d`\n" % (name.encode() + b"/", 8) for name in names)


@pytest.mark.parametrize(
    "command", [f"{SHARED} --whole-archive", f"{DYLIB} -all_load", "ligate nm", "ligate ar s"]
)
@pytest.mark.parametrize("last", ["thin0", "gnu.a"], ids=["cycle", "chain"])
def test_thin_archives_that_hold_each_other(folder, command, last):
    for level in range(7):
        folder.write(f"thin{level}", thin_archive(*[f"thin{level + 1}" if level < 6 else last] * 50))
    result = folder.run(f"{command} thin0", CAPS)
    assert result.status in (0, 1) and "Traceback" not in result.stderr, result
    assert "out of memory" not in result.stderr


def test_universal_files_whose_slices_are_one(folder):
    contents = folder.read("arm64-member.mo")
    for _ in range(7):
        slices = struct.pack(">5I", 0x100000C, 0, 8 + 20 * 20, len(contents), 0) * 20
        contents = b"\xca\xfe\xba\xbe" + struct.pack(">I", 20) + slices + contents
    folder.write("nest", contents)
    for command in ("ligate nm -arch all", "ligate strip", DYLIB):
        assert "nest: damaged: its arm64 part overlaps another" in folder.error(f"{command} nest", CAPS)


# Export tries and re-exports


def with_trie(folder, trie):
    data = bytearray(folder.read("arm64-library.dylib"))
    command = MachO(memoryview(bytes(data))).find(abi.LC_DYLD_EXPORTS_TRIE)
    struct.pack_into("<II", data, command.offset + 8, len(data), len(trie))
    folder.write("odd.dylib", bytes(data) + trie)


def node(*children, is_export=False):
    """Each offset takes three bytes."""
    edges = (
        b"%c\0%c%c%c" % (97 + n, at & 127 | 128, at >> 7 & 127 | 128, at >> 14)
        for n, at in enumerate(children)
    )
    return (b"\2\0\0" if is_export else b"\0") + bytes([len(children)]) + b"".join(edges)


TRIES = {
    "cycle": node(7) + node(0),
    "shared nodes": b"".join(node(12 * n, 12 * n) for n in range(1, 60)) + node(is_export=True),
    "an export at each step": b"".join(node(9 * n, is_export=True) for n in range(1, 200_000))
    + node(is_export=True),
}


@pytest.mark.parametrize("trie", TRIES.values(), ids=TRIES)
def test_trie_that_stands_for_too_much(folder, trie):
    with_trie(folder, trie)
    for command in (DYLIB, "ligate objdump -m --exports-trie", "ligate dyld_info -no_validate -exports"):
        assert "odd.dylib: damaged" in folder.error(f"{command} odd.dylib", CAPS)


def stub(number, reexported):
    targets = "targets: [ arm64-macos ]"
    names = ", ".join(f"/opt/lib{each}.dylib" for each in reexported)
    return (
        f"--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: /opt/lib{number}.dylib\n"
        f"reexported-libraries:\n  - {targets}\n    libraries: [ {names} ]\n"
        f"exports:\n  - {targets}\n    symbols: [ _from{number} ]\n"
    )


def test_reexports_may_be_deep_shared_and_cyclic(folder):
    folder.write("ring.tbd", "".join(stub(n, [(n + 1) % LONG, (n + 2) % LONG]) for n in range(LONG)))
    folder.run(f"{DYLIB} ring.tbd -u _from{LONG - 1}", CAPS).check()


def test_long_chain_of_aliases(folder):
    folder.write("aliases", "".join(f"_a{n + 1} _a{n}\n" for n in range(LONG)) + f"_member _a{LONG}\n")
    folder.run(f"{DYLIB} -alias_list aliases -o out", CAPS).check()
    addresses = {
        line.split()[0] for line in folder.run("ligate nm -U out").stdout.splitlines() if " T " in line
    }
    assert len(addresses) == 1


# Compressed sections


def with_zeros(folder, size, claimed=None):
    """An object whose `.debug_abbrev` expands to `size` bytes."""
    data = bytearray(folder.read("zstd.o"))
    image = Elf(memoryview(bytes(data)))
    section = next(each for each in image.sections if each.name == b".debug_abbrev")
    frame = zstandard.compress(bytes(1 << 20))
    contents = struct.pack("<IIQQ", 2, 0, size if claimed is None else claimed, 1) + frame * (size >> 20)
    struct.pack_into("<QQ", data, image.header["e_shoff"] + 64 * section.index + 24, len(data), len(contents))
    folder.write("bomb.o", bytes(data) + contents)


def test_compression_bomb(folder):
    with_zeros(folder, 32 << 20)
    folder.run(f"{SHARED} bomb.o -o /dev/null", CAPS).check()
    with_zeros(folder, 4 << 30)
    assert "bomb.o: its compressed sections would expand" in folder.error(f"{SHARED} bomb.o", CAPS)
    assert "undefined symbol" in folder.error(
        f"{SHARED} -S -z defs bomb.o", CAPS
    )  # which seeks a line number
    with_zeros(folder, 4 << 30, claimed=100)
    assert "bomb.o: damaged: .debug_abbrev cannot be" in folder.error(f"{SHARED} bomb.o", CAPS)


# The machine's limits, and numbers


@pytest.mark.parametrize("megabytes", [300, 540, 1050])
def test_link_fits_any_limit_on_the_address_space(folder, megabytes):
    folder.run(SHARED, ["prlimit", f"--as={megabytes << 20}"]).check()


@pytest.mark.parametrize(
    ("format", "link"),
    [
        ("elf", "-static x86_64-plain.o"),
        ("elf", "-shared i386-rich.o"),
        ("macho", "-arch arm64 -platform_version macos 13.0 14.0 arm64-plain.mo libSystem.tbd"),
        ("macho", "-arch x86_64 -platform_version macos 11.0 14.0 x86_64-plain.mo libSystem.tbd"),
    ],
)
def test_extreme_numbers_in_options(folder, format, link):
    script = str(Path(__file__).with_name("extreme_numbers.py"))
    caps = *CAPS, f"--fsize={1 << 20}"
    result = run_command(folder.path, *caps, sys.executable, script, format, *link.split())
    tried = result.stdout.splitlines()
    assert result.status == 0, f"{tried[-1:]}\n{result.stderr[-900:]}"
    assert len(tried) > 50
