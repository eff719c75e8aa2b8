"""The pointers that dyld writes, as chains and as opcodes."""

import re
import struct

import pytest
from mac_toolchain import both_architectures, every_format, opcodes_only

HELLO = 'int puts(const char *); int main(void) { puts("hello"); }'


def uses_chains(image):
    chains, opcodes = image.commands("LC_DYLD_CHAINED_FIXUPS"), image.commands("LC_DYLD_INFO_ONLY")
    assert len(chains) + len(opcodes) == 1
    assert len(image.commands("LC_DYLD_EXPORTS_TRIE")) == len(chains)
    return bool(chains)


@pytest.mark.differs_in("lld", reason="has its own defaults")
@pytest.mark.parametrize(
    ("arch", "version", "chains"),
    [("arm64", "11.0", False), ("arm64", "12.0", True), ("x86_64", "12.0", False), ("x86_64", "13.0", True)],
)
def test_deployment_target_chooses_the_encoding(mac, version, chains):
    target = "-arch", mac.arch, "-platform_version", "macos", version, "14.0", "-syslibroot", mac.sdk
    mac.ld(*target, mac.c(HELLO), "-lSystem").check()
    assert uses_chains(mac.open("a.out")) == chains


@every_format
def test_options_choose_the_other_encoding(mac):
    chains = mac.encoding != "chains"
    program = mac.link(mac.c(HELLO), "-fixup_chains" if chains else "-no_fixup_chains")
    assert uses_chains(program) == chains
    program.check_run("hello\n")


@opcodes_only
@both_architectures
def test_calls_bind_lazily_with_opcodes(mac):
    source = """
        int puts(const char *), atoi(const char *);
        int main(void) { puts("one"); puts("two"); return atoi("7"); }
    """
    program = mac.link(mac.c(source))
    lazy = {fixup.symbol: address for address, fixup in program.fixups.items() if fixup.lazy}
    assert set(lazy) == {"_puts", "_atoi"}
    for name, address in lazy.items():
        assert program.indirect_symbols[address] == name
        assert program.section_at(address).type == "S_LAZY_SYMBOL_POINTERS"
        assert program.section_at(program.integer(address)).name == "__TEXT,__stub_helper"
    assert program.imports["dyld_stub_binder"] == "libSystem"
    program.check_run("one\ntwo\n", 7)


@opcodes_only
@pytest.mark.differs_in("ld64", reason="does not set the flag that its manual promises")
@pytest.mark.differs_in("lld", reason="does not set the header's flag")
def test_bind_at_load_binds_nothing_lazily(mac):
    program = mac.link(mac.c(HELLO), "-bind_at_load")
    assert "BINDATLOAD" in program.header.flags
    assert "_puts from libSystem" in program.targets()
    assert not any(fixup.lazy for fixup in program.fixups.values())
    program.check_run("hello\n")


@both_architectures
def test_stub_and_address_share_a_got_slot_with_chains(mac):
    source = 'int puts(const char *); int main(void) { void *volatile at = puts; puts("hello"); return !at; }'
    program = mac.link(mac.c(source))
    assert program.targets() == ["_puts from libSystem"]
    assert list(program.indirect_symbols.values()) == ["_puts", "_puts"]
    assert not {"__TEXT,__stub_helper", "__DATA,__la_symbol_ptr"} & set(program.sections)
    program.check_run("hello\n")


@every_format
@pytest.mark.parametrize("addends", [(0, 1, 255), (256, -1, 1 << 24), (1 << 33, -(1 << 33), 8)], ids=str)
def test_import_takes_addends_of_any_size(mac, addends):
    library = mac.library("char anchor[8];", name="libanchor.dylib")
    pointers = ", ".join(f"anchor + {addend}L" for addend in addends)
    checks = " || ".join(f"pointers[{index}] - anchor != {addend}L" for index, addend in enumerate(addends))
    source = f"extern char anchor[]; char *pointers[] = {{{pointers}}}; int main() {{ return {checks}; }}"
    program = mac.link(mac.c(source), library)
    found = [program.fixups[program.address("_pointers") + 8 * index] for index in range(3)]
    assert [(each.symbol, each.library) for each in found] == [("_anchor", "libanchor")] * 3
    assert tuple(each.addend for each in found) == addends
    program.check_run()


@every_format
def test_top_byte_of_a_pointer_survives(mac):
    data = mac.asm(
        ".data\n.p2align 3\n.globl _tagged, _name\n_tagged: .quad _name + (1 << 63)\n_name: .quad 0"
    )
    source = "extern unsigned long tagged, name; int main() { return tagged != (long)&name + (1UL << 63); }"
    program = mac.link(mac.c(source), data)
    assert program.pointer("_tagged") == "_name | 0x80 << 56"
    program.check_run()


SCATTERED = """
    int puts(const char *);
    int target;
    void *table[20000] = {
        [0] = &target, [1] = puts, [511] = &target, [512] = puts, [2047] = &target, [2048] = &target,
        [4000] = puts, [10000 ... 13000] = &target, [19999] = puts,
    };
    int main(void) {
        int local = 0, imported = 0;
        for (int index = 0; index < 20000; index++)
            local += table[index] == &target, imported += table[index] == puts;
        return local != 3005 || imported != 4;
    }
"""


@every_format
def test_pointers_scattered_over_many_pages(mac):
    program = mac.link(mac.c(SCATTERED))
    targets = program.targets("__DATA,__data")
    assert (targets.count("_target"), targets.count("_puts from libSystem"), len(targets)) == (3005, 4, 3009)
    assert program.pointer("_table", 8 * 19999) == "_puts from libSystem"
    program.check_run()


@both_architectures
def test_no_chain_crosses_a_page(mac):
    program = mac.link(mac.c(SCATTERED))
    (page,) = {
        int(size, 16) for size in re.findall(r"page_size = (\w+)", program.objdump("--chained-fixups"))
    }
    assert page == (0x4000 if mac.arch == "arm64" else 0x1000)
    for address in program.fixups:
        step = 4 * (program.integer(address) >> 51 & 0xFFF)
        assert (address + step) // page == address // page


@every_format
@pytest.mark.differs_in("ld64", reason="gives up chains on x86-64, though they reach")
def test_pointers_at_multiples_of_four_bytes(mac):
    source = """
        int target;
        struct __attribute__((packed, aligned(8))) { int tag; void *first, *second; }
            record = {1, &target, &target};
        int main(void) { return record.first != &target || record.second != &target; }
    """
    program = mac.link(mac.c(source))
    assert (program.pointer("_record", 4), program.pointer("_record", 12)) == ("_target", "_target")
    program.check_run()


@pytest.mark.parametrize(
    "arch", ["x86_64", pytest.param("arm64", marks=pytest.mark.differs_in("ld64", reason="fails"))]
)
@pytest.mark.differs_in("lld", reason="fails")
def test_pointer_at_an_odd_address_turns_chains_off(mac):
    data = mac.asm(".data\n.p2align 3\n_record: .quad _main\n.byte 0\n.quad _main")
    program = mac.link(mac.main(), data)
    assert not uses_chains(program)
    assert program.pointer("_record", 9) == "_main"
    assert "align" in program.messages


@every_format
def test_fixups_in_several_segments(mac):
    source = """
        int target;
        int *const fixed = &target;
        __attribute__((section("__EMPTY,__numbers"))) int number = 3;
        __attribute__((section("__MINE,__pointers"))) int *mine = &target;
        int main(void) { return *(int *volatile *)&fixed != mine; }
    """
    program = mac.link(mac.c(source))
    assert program.symbols["_fixed"].section == "__DATA_CONST,__const"
    assert (program.pointer("_fixed"), program.pointer("_mine")) == ("_target", "_target")
    program.check_run()


@pytest.mark.parametrize("encoding", ["chains", "opcodes"])
def test_imports_from_more_libraries_than_a_short_ordinal_holds(mac):
    count = 245
    stubs = [mac.tbd(f"lib{index}.tbd", f"_name{index}") for index in range(count)]
    pointers = "".join(f".quad _name{index}\n" for index in range(count))
    image = mac.dylib(mac.asm(f".data\n.p2align 3\n_all:\n{pointers}"), *stubs)
    assert image.targets() == [f"_name{index} from lib{index}" for index in range(count)]
    assert image.imports["_name244"] == "lib244"


def test_chains_header_describes_every_segment(mac):
    program = mac.link(mac.main())
    start = program.command("LC_DYLD_CHAINED_FIXUPS")["dataoff"]
    version, starts, _, _, imports = struct.unpack_from("<5I", program.data, start)
    assert (version, imports) == (0, 0)
    assert struct.unpack_from("<I", program.data, start + starts) == (len(program.segments),)
