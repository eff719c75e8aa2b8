"""`ligate dyld_info` shows what the sources and the link put in a file."""

import json
import re
import struct

import pytest
from mac_toolchain import both_encodings, every_format
from symbol_samples import build_samples
from toolchain import LIGATE

import ligate
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.tools.dyld_info.objc import class_names


@pytest.fixture
def samples(tmp_path_factory):
    return build_samples(tmp_path_factory)


def rows(text):
    return [line.split() for line in text.splitlines()[2:]]


def addresses(samples, path):
    lines = samples.run("llvm-nm-19", "-UP", path).stdout.decode().splitlines()
    return {name: int(address, 16) for name, _, address, _ in map(str.split, lines)}


def test_the_default_is_platform_segments_and_libraries(samples):
    text = samples.ligate("dyld_info", "arm64/chains.dylib")
    assert text == samples.ligate("dyld_info", "-dependents", "-segments", "-platform", "arm64/chains.dylib")
    assert text.startswith("arm64/chains.dylib [arm64]:\n    -platform:\n")
    found = rows(text)
    assert ["macOS", "13.0", "14.0"] in found and ["0x00000000", "__TEXT", "16KB", "r.x"] in found
    assert ["weak-link", "/Library/Frameworks/Tables.framework/Versions/A/Tables"] in found
    assert ["re-export", "/opt/lib/libinner_debug.2.dylib"] in found
    assert found[-2:] == [["-rpaths:"], ["@loader_path/lib"]]


def test_every_architecture_is_shown_unless_one_is_named(samples):
    def shown(*flags):
        return sorted(
            re.findall(r"\[(\w+)\]:", samples.ligate("dyld_info", "-uuid", *flags, "both/chains.dylib"))
        )

    assert (shown(), shown("-arch", "arm64")) == (["arm64", "x86_64"], ["arm64"])


def test_the_uuid_is_the_load_commands(samples):
    ((uuid,),) = rows(samples.ligate("dyld_info", "-uuid", "arm64/chains"))
    assert f"uuid {uuid}\n" in samples.run("llvm-objdump-19", "-p", "arm64/chains").stdout.decode()


@every_format
def test_exports_initializers_and_function_starts_are_offsets_from_the_header(samples, arch, encoding):
    path = f"{arch}/{encoding}"
    symbols = addresses(samples, path)
    offsets = {name: f"0x{address - symbols['__mh_execute_header']:08X}" for name, address in symbols.items()}
    exports = rows(samples.ligate("dyld_info", "-exports", path))
    assert [offsets["_main"], "_main"] in exports
    assert [offsets["_weak_data"], "_weak_data", "[weak-def]"] in exports
    assert [offsets["_per_thread"], "_per_thread", "[per-thread]"] in exports
    assert not any("_hidden" in row for row in exports)
    assert rows(samples.ligate("dyld_info", "-inits", path)) == [[offsets["_prepare"], "_prepare"]]
    functions = sorted([offsets[name], name] for name in ("_main", "_prepare", "_weak_function"))
    assert rows(samples.ligate("dyld_info", "-function_starts", path)) == functions


@every_format
def test_fixups_and_imports_give_their_targets(samples, arch, encoding):
    path = f"{arch}/{encoding}"
    symbols = {name: f"0x{address:08X}" for name, address in addresses(samples, path).items()}
    fixups = rows(samples.ligate("dyld_info", "-fixups", path))
    assert ["__DATA", "__data", symbols["_to_counter"], "rebase", symbols["_counter"]] in fixups
    assert [
        "__DATA",
        "__data",
        symbols["_inside_table"],
        "bind",
        "Tables/_table+0xc",
        "[weak-import]",
    ] in fixups
    assert ["lazy-bind" if encoding == "opcodes" else "bind", "libSystem/_puts"] in [
        row[3:] for row in fixups
    ]
    imports = samples.ligate("dyld_info", "-imports", path)
    assert " _puts  (from libSystem)\n" in imports
    assert " _absent [weak-import]  (from <flat-namespace>)\n" in imports


def test_chain_starts_are_those_of_llvm_objdump(samples):
    found = samples.ligate("dyld_info", "-fixup_chains", "arm64/chains")
    expected = samples.run("llvm-objdump-19", "-m", "--chained-fixups", "arm64/chains").stdout.decode()
    ours = re.findall(r"(?:segment_offset|start\[ ?\d+\]): +(\w+)", found)
    theirs = re.findall(r"(?:segment_offset|page_start\[\d+\]) = (\w+)", expected)
    assert ours and [int(each, 0) for each in ours] == [int(each, 0) for each in theirs]


def test_opcodes_are_listed_with_their_operands(samples):
    text = samples.ligate("dyld_info", "-opcodes", "arm64/opcodes")
    assert "rebase opcodes:\n            0x0000 REBASE_OPCODE_SET_TYPE_IMM(1)\n" in text
    for opcode in (
        "SET_ADDEND_SLEB(12)",
        "SET_DYLIB_SPECIAL_IMM(-2)",
        "SET_SYMBOL_TRAILING_FLAGS_IMM(1, _table)",
    ):
        assert f" BIND_OPCODE_{opcode}\n" in text
    assert "no lazy bind opcodes" in samples.ligate("dyld_info", "-opcodes", "arm64/chains")


@both_encodings
def test_load_methods_are_found_without_symbols(mac):
    source = mac.objc("""
        __attribute__((objc_root_class)) @interface NSObject @end
        __attribute__((objc_root_class)) @interface Shape @end
        @implementation Shape + (void)other {} + (void)load {} @end
        @implementation NSObject (Extra) + (void)load {} @end
    """)
    lld = mac.using(linker="lld")
    named, stripped = lld.dylib(source), lld.dylib(source, "-x")
    symbols = [line.split(" ", 2) for line in mac.run("llvm-nm-19", "-n", named).stdout.splitlines()]
    expected = [
        f"0x{int(address, 16):08X}  {name}" for address, _, name in symbols if name.endswith(" load]")
    ]
    found = mac.run(LIGATE, "dyld_info", "-inits", stripped).check().stdout.splitlines()[2:]
    assert len(expected) == 2 and [line.strip() for line in found] == expected
    assert class_names(ligate.open(stripped)) == ["Shape"]


def test_a_load_method_is_found_in_a_list_of_distances(mac):
    source = mac.asm("""
        .text; .globl _code; nop; _code: ret
        .cstring; name: .asciz "Extra"; selector: .asciz "load"
        .const; .p2align 3; methods: .long 0x8000000c, 1, reference - ., 0, _code - .
        .data; .p2align 3; reference: .quad selector
        category: .quad name, _OBJC_CLASS_$_NSObject, 0, methods, 0, 0
        .section __DATA,__objc_nlcatlist; .quad category
    """)
    library = mac.using(linker="lld").dylib(source, "-lobjc", "-no_objc_category_merging")
    ((offset, *_),) = rows(mac.run(LIGATE, "dyld_info", "-inits", library).check().stdout)
    assert int(offset, 16) == library.exports["_code"].address


def test_validation_is_silent_unless_something_is_wrong(samples, tmp_path):
    assert samples.ligate("dyld_info", "-validate_only", "arm64/chains", "x86_64/opcodes", "both/a.o") == ""
    data = bytearray((samples.folder / "arm64/chains").read_bytes())
    struct.pack_into("<I", data, data.index(b"__TEXT\0") + 52, 7)  # initprot
    (tmp_path / "bad").write_bytes(data)
    result = samples.run(LIGATE, "dyld_info", "-validate_only", tmp_path / "bad")
    assert (result.returncode, result.stdout) == (1, b"") and b"/bad: " in result.stderr
    assert b"__TEXT" in result.stderr
    assert "rwx" in samples.ligate("dyld_info", "-no_validate", tmp_path / "bad")


def test_json_has_every_report(samples):
    flags = "-platform -uuid -segments -linked_dylibs -inits -exports -imports -fixups -fixup_chains -opcodes"
    chains, opcodes = json.loads(
        samples.ligate(
            "dyld_info", "--json", "-function_starts", *flags.split(), "arm64/chains", "x86_64/opcodes"
        )
    )
    assert chains["platforms"] == [{"name": "macOS", "minimum": "13.0", "sdk": "14.0"}]
    assert [each["name"] for each in opcodes["inits"]] == ["_prepare"]
    assert chains["fixup_chains"][0]["segment"] == "__DATA_CONST" and not opcodes["fixup_chains"]
    assert opcodes["opcodes"]["rebase"][0] == {
        "offset": 0,
        "opcode": "REBASE_OPCODE_SET_TYPE_IMM",
        "operands": [1],
    }
    for record in (chains, opcodes):
        assert {"_puts", "_table"} <= {each["symbol"] for each in record["fixups"]}
        assert record["faults"] == [] and len(record["uuid"]) == 36


@pytest.mark.parametrize(
    ("flags", "attributes"),
    [
        (0, []),
        (abi.DYLIB_USE_WEAK_LINK, ["weak-link"]),
        (abi.DYLIB_USE_REEXPORT, ["re-export"]),
        (abi.DYLIB_USE_UPWARD, ["upward"]),
        (abi.DYLIB_USE_WEAK_LINK | abi.DYLIB_USE_REEXPORT, ["weak-link", "re-export"]),
        (abi.DYLIB_USE_UPWARD | abi.DYLIB_USE_WEAK_LINK, ["upward", "weak-link"]),
        (abi.DYLIB_USE_UPWARD | abi.DYLIB_USE_REEXPORT, ["upward", "re-export"]),
    ],
)
def test_the_flags_of_a_dylib_use_command_are_heeded(samples, tmp_path, flags, attributes):
    """From macOS 15 on, flags say how a library is used, and they can be combined."""
    data, name = bytearray((samples.folder / "arm64/chains.dylib").read_bytes()), b"/libused.dylib\0"
    place = MachO(memoryview(data)).find(abi.LC_LOAD_WEAK_DYLIB)
    kind = abi.LC_LOAD_WEAK_DYLIB if flags & abi.DYLIB_USE_WEAK_LINK else abi.LC_LOAD_DYLIB
    fields = kind, place.size, abi.DYLIB_USE_SIZE, abi.DYLIB_USE_MARKER, 0, 0, flags, name
    struct.pack_into(f"<7I{len(name)}s", data, place.offset, *fields)
    path = tmp_path / "user.dylib"
    path.write_bytes(data)

    (library,) = [each for each in ligate.open(path).libraries if each.name == "/libused.dylib"]
    found = {"upward": library.is_upward, "weak-link": library.is_weak, "re-export": library.is_reexported}
    assert list(filter(found.get, found)) == attributes
    assert [*attributes, "/libused.dylib"] in rows(samples.ligate("dyld_info", "-dependents", path))
