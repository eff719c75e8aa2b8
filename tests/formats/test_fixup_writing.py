"""Both encodings of fixups, and function starts, as LLVM reads them back."""

import itertools
import random
import re
import struct
from dataclasses import replace

import pytest
from macho_images import Image
from macho_listings import Fixup

from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import LinkError
from ligate.core.threads import Pool
from ligate.formats.macho import abi, fixup_abi
from ligate.formats.macho.chain_writing import ChainWriter, misplaced_pointers
from ligate.formats.macho.fixup_tables import BIND, LAZY_BIND, REBASE, WEAK_BIND, Fixups, Imports
from ligate.formats.macho.opcode_writing import OpcodeWriter, encode_function_starts

DATA = Image.base + Image.size
LIBRARIES = {0: "this-image", -1: "main-executable", -2: "flat-namespace", -3: "weak"}


def fixups_of(rows):
    """A row is an address, an import, an addend and flags."""
    table = Fixups(len(rows))
    for row, fields in enumerate(rows):
        table.address[row], table.imported[row], table.addend[row], table.flags[row] = fields
    return table


def imports_of(rows):
    """A row is a name, an ordinal and whether it is weak."""
    table = Imports(memoryview("".join(row[0] for row in rows).encode()), len(rows))
    start = 0
    for row, (name, table.ordinal[row], table.is_weak[row]) in enumerate(rows):
        table.start[row], table.length[row] = start, len(name)
        start += len(name)
    return table


def random_imports(chance, ordinals):
    names = [f"_{chance.randrange(99)}{'x' * chance.randrange(200)}_{row}" for row in range(30)]
    return [(name, chance.choice(ordinals), chance.random() < 0.3) for name in names]


def random_rows(chance, steps, addends, kinds):
    """Runs of evenly spaced, like pointers, through both data segments and up to their ends."""
    rows, address = [], DATA
    while address < DATA + 2 * Image.size:
        step, flags = chance.choice(steps), chance.choice(kinds)
        target = (-1, 0) if flags == REBASE else (chance.randrange(25), chance.choice(addends))
        for _ in range(chance.choice([1, 1, 2, 3, 4, 15, 16, 17]) if step < 1000 else 1):
            if address < DATA + 2 * Image.size and address % 4096 <= 4088:
                rows.append((address, *target, flags))
            address += step
    return rows


def bound(imports, row, addend, **more):
    name, ordinal, is_weak = imports[row]
    fields = {"library": LIBRARIES.get(ordinal, f"lib{ordinal}"), "weak_import": is_weak} | more
    return Fixup(None, name, addend, **fields)


@pytest.mark.parametrize("seed", range(6))
def test_opcodes_say_what_the_table_does(tmp_path, seed):
    chance, image = random.Random(seed), Image(tmp_path, libraries=200)
    imports = random_imports(chance, [0, -1, -2, 1, 15, 16, 200])
    kinds = [REBASE, REBASE, BIND, BIND | WEAK_BIND, REBASE | WEAK_BIND]
    rows = random_rows(chance, [8, 8, 9, 16, 24, 128, 136, 2000], [0, 0, 8, -70, 1 << 40], kinds)
    writer = OpcodeWriter(fixups_of(rows), imports_of(imports), image.segments)
    streams = writer.rebases(), writer.binds(), writer.weak_binds(ints_of([29, 27]), Pool(1)), b"", b""
    assert all(len(each) % 8 == 0 for each in streams)
    file = image.finish(abi.LC_DYLD_INFO_ONLY, *streams)
    expected = {}
    for address, row, addend, flags in rows:
        if flags & BIND:
            expected[address] = bound(imports, row, addend, coalesced=bool(flags & WEAK_BIND))
        else:
            expected[address] = Fixup(0, imports[row][0] if row >= 0 else "", addend, coalesced=row >= 0)
    assert file.fixups == expected
    weak = file.objdump("--weak-bind")
    names = re.findall(r" (_\d\S+)$", weak, re.M)
    assert names == sorted(names)
    assert set(re.findall(r"strong +(\S+)", weak)) == {imports[27][0], imports[29][0]}


def test_each_lazy_entry_stands_alone_at_its_offset(tmp_path):
    image, imports = Image(tmp_path, 20), [("_a", 20, False), ("_unused", 1, False), ("_b", 20, True)]
    rows = [(DATA + 8, 2, 0, REBASE | LAZY_BIND), (DATA + 16, 0, 0, REBASE | LAZY_BIND)]
    stream, offsets = OpcodeWriter(fixups_of(rows), imports_of(imports), image.segments).lazy_binds()
    assert bytes(stream[offsets[2] : offsets[0]]) == b"\x71\x08\x20\x14\x41_b\0\x90\0"
    alone = image.finish(abi.LC_DYLD_INFO_ONLY, b"", b"", b"", stream[offsets[0] :], b"")
    assert alone.fixups == {DATA + 16: bound(imports, 0, 0, lazy=True)}


def test_streams_with_nothing_to_say_are_empty():
    writer = OpcodeWriter(fixups_of([]), imports_of([("_a", 1, False)]), [(0, 4096)])
    streams = (
        writer.rebases(),
        writer.binds(),
        writer.weak_binds(ints_of([]), Pool(1)),
        writer.lazy_binds()[0],
    )
    assert [len(each) for each in streams] == [0, 0, 0, 0]


def test_opcodes_cannot_reach_a_seventeenth_segment():
    segments = [(4096 * index, 4096) for index in range(17)]
    with pytest.raises(LinkError, match="first 16 segments"):
        OpcodeWriter(fixups_of([(16 * 4096, -1, 0, REBASE)]), imports_of([]), segments).rebases()


def wide_import(contents, entry):
    """A dyld_chained_import_addend64's name and whether it is weak. LLVM 19 reads the wrong bits for both."""
    entries, names = struct.unpack_from("<2I", contents, 8)
    flags, offset = struct.unpack_from("<2xHI", contents, entries + 16 * entry)
    return {"symbol": contents[names + offset :].partition(b"\0")[0].decode(), "weak_import": flags == 1}


def with_wide_names(file, contents):
    return {
        at: replace(fixup, **wide_import(contents, file.integer(at, 3))) if fixup.value is None else fixup
        for at, fixup in file.fixups.items()
    }


@pytest.mark.parametrize(
    ("import_format", "ordinal", "addend"),
    [(1, 240, 255), (2, 2, 256), (2, 2, -(2**31)), (3, 2, 2**31), (3, 241, 0)],
)
@pytest.mark.parametrize(("pointer_format", "page_size"), [(2, 4096), (6, 16384)])
def test_chains_say_what_the_table_does(tmp_path, import_format, ordinal, addend, pointer_format, page_size):
    chance, image = random.Random(ordinal + addend), Image(tmp_path, libraries=241)
    imports = random_imports(chance, [0, -1, -2, -3, 1, ordinal])
    rows = random_rows(chance, [8, 8, 8, 12, 16, 136, 9000], [0, 1, addend], [REBASE, BIND])
    fixups = fixups_of(rows)
    assert not len(misplaced_pointers(fixups, page_size))
    expected = {}
    for address, row, extra, _ in rows:
        target = image.base + chance.randrange(1 << 30) + (chance.choice([0, 0x80]) << 56)
        struct.pack_into("<Q", image.body, address - image.base, target)
        is_coalesced = row >= 0 and imports[row][1] == -3
        expected[address] = bound(imports, row, extra, coalesced=is_coalesced) if row >= 0 else Fixup(target)
    writer = ChainWriter(fixups, imports_of(imports), image.segments, image.base, page_size, pointer_format)
    cuts = [0, *sorted(row[0] - image.base for row in chance.sample(rows, 9)), len(image.body)]
    for start, end in itertools.pairwise(cuts):
        writer.encode(memoryview(image.body)[start:end], image.base + start)
    file = image.finish(abi.LC_DYLD_CHAINED_FIXUPS, writer.contents)
    assert (with_wide_names(file, writer.contents) if import_format == 3 else file.fixups) == expected
    assert f"imports_format = {import_format} " in file.objdump("--chained-fixups")
    for address, *_ in rows:
        step = file.integer(address) >> fixup_abi.NEXT_SHIFT & fixup_abi.NEXT_MASK
        assert (address + 4 * step) // page_size == address // page_size


def test_names_beyond_8_mib_take_the_widest_imports(tmp_path):
    image, imports = Image(tmp_path), [("_" * (1 << 23), 1, False), ("_b", 1, False)]
    fixups = fixups_of([(DATA, 0, 0, BIND), (DATA + 8, 1, 0, BIND)])
    contents = ChainWriter(fixups, imports_of(imports), image.segments, image.base, 4096, 2).contents
    assert struct.unpack_from("<2I", contents, 16) == (2, fixup_abi.DYLD_CHAINED_IMPORT_ADDEND64)
    assert wide_import(contents, 1)["symbol"] == "_b"


def test_pointers_that_no_chain_can_hold_are_found():
    addresses = [0, 10, 24, 28, 40, 4092, 4104, 8184]
    assert list(misplaced_pointers(fixups_of([(each, -1, 0, 0) for each in addresses]), 4096)) == [1, 3, 5]


@pytest.mark.parametrize("target", [Image.base - 1, Image.base + (1 << 36)])
def test_a_target_that_a_chain_cannot_hold_is_an_error(target):
    writer = ChainWriter(fixups_of([(DATA, -1, 0, 0)]), imports_of([]), [(DATA, 4096)], Image.base, 4096, 6)
    with pytest.raises(LinkError, match="pointer at 0x100010000 leads too far"):
        writer.encode(memoryview(bytearray(struct.pack("<Q", target))), DATA)


def test_function_starts_drop_repeats(tmp_path):
    image = Image(tmp_path)
    addresses = [image.base + offset for offset in (0x4000, 0x4000, 0x407F, 0x40FF, 0xF000)]
    table = encode_function_starts(column_of(addresses), image.base)
    assert image.finish(abi.LC_FUNCTION_STARTS, table).function_starts == addresses[1:]
