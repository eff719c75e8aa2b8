"""Exports tries: the writer against the reader, and both against LLVM's."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macho_images import Image, rendered

from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import BadInput
from ligate.core.sorting import sort_strings
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.trie import Exports, Trie
from ligate.formats.macho.trie_writing import ExportList, TrieWriter

REEXPORT, RESOLVER = abi.EXPORT_SYMBOL_FLAGS_REEXPORT, abi.EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER


def written(exports, threads=1):
    """`exports` maps a name to what `Trie.find` gives: flags, value, resolver and imported name."""
    data, starts, others = bytearray(b"\0"), [], []
    for name, (_, _, resolver, imported) in exports.items():
        starts.append(len(data))
        others.append(len(data) + len(name) if imported else resolver)
        data += name + imported + b"\0"
    names = memoryview(data), column_of(starts), ints_of([len(name) for name in exports])
    flags, values = ([each[field] for each in exports.values()] for field in (0, 1))
    table = ExportList(*names, ints_of(flags), column_of(values), column_of(others))
    pool = Pool(threads)
    writer = TrieWriter(table, *sort_strings(*names, ints_of(list(range(len(exports)))), pool), pool)
    pool.close()
    assert writer.size % 8 == 0
    return rendered(writer.parts(), writer.size)


def read(data):
    found = Trie(memoryview(data)).exports()
    return {
        found.name(row): (
            found.flags[row],
            found.value[row],
            found.other[row] if found.flags[row] & RESOLVER else 0,
            found.imported_name(row),
        )
        for row in range(found.count)
    }


names = st.lists(st.sampled_from([b"_", b"a", b"\xff", b"x" * 70]), min_size=1, max_size=5).map(b"".join)
numbers = st.integers(-(2**63), 2**63 - 1)
entries = st.one_of(
    st.tuples(st.sampled_from([0, 1, 2, 4]), numbers, st.just(0), st.just(b"")),
    st.tuples(st.just(RESOLVER), numbers, numbers, st.just(b"")),
    st.tuples(st.just(REEXPORT), st.integers(1, 300), st.just(0), names | st.just(b"")),
)


@given(st.dictionaries(names, entries, max_size=40), names)
def test_what_is_written_is_read_and_found(exports, other):
    data = written(exports)
    assert read(data) == exports
    for name in [*exports, other, b""]:
        assert Trie(memoryview(data)).find(name) == exports.get(name)


def test_a_fork_can_have_a_branch_for_every_byte():
    exports = {b"_" + bytes([byte]): (0, byte, 0, b"") for byte in range(1, 256)}
    assert read(written(exports)) == exports


def test_a_deep_trie_needs_no_recursion():
    exports = {b"a" * length: (0, length, 0, b"") for length in range(1, 2000)}
    assert read(written(exports)) == exports


def test_an_empty_name_is_left_out():
    assert read(written({b"": (0, 1, 0, b""), b"_a": (0, 2, 0, b"")})) == {b"_a": (0, 2, 0, b"")}
    assert written({b"": (0, 1, 0, b"")}) == b""


def test_llvm_reads_a_trie_of_several_parts_and_in_the_same_order(tmp_path):
    chance = random.Random(2)
    exports = {b"_f%d" % chance.randrange(10**5): (0, 8 * number, 0, b"") for number in range(60000)}
    exports |= {b"_g": (REEXPORT, 1, 0, b"_puts"), b"_h": (4, 16, 0, b"")}
    data = written(exports, threads=3)
    assert data == written(exports)
    image = Image(tmp_path)
    listed = image.finish(abi.LC_DYLD_EXPORTS_TRIE, data).exports
    assert [name.encode() for name in listed] == list(read(data))
    assert listed.pop("_g").source == "_puts from lib1"
    assert listed["_h"].flags == {"weak_def"}
    del exports[b"_g"]
    addresses = {name.encode(): each.address - image.base for name, each in listed.items()}
    assert addresses == {name: each[1] for name, each in exports.items()}


def test_another_linkers_trie_is_read(mac):
    library = mac.using(linker="lld").library("int a, ab, abc, b; __attribute__((weak)) int abd;")
    found = read(MachO(memoryview(library.data)).exports_trie())
    expected = [(name.encode(), each.address) for name, each in library.exports.items()]
    assert [(name, each[1]) for name, each in found.items()] == expected
    assert found[b"_abd"][0] == abi.EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION


SHARED_NODES = b"".join(b"\0\2a\0%cb\0%c" % (at, at) for at in range(8, 128, 8)) + b"\2\0\0\0"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\0\1a\0\0", "has a loop"),
        (SHARED_NODES, "has a loop"),
        (b"\0\1a\0\x7f", "lies outside"),
        (b"\0\1abc", "name in the exports trie does not end"),
        (b"\0\1a\0\x80", "number in the exports trie does not end"),
        (b"\x09\0\0\0", "runs past the end"),
        (b"\1\0\0", "number in the exports trie does not end"),
    ],
)
def test_damage_is_named(data, cause):
    with pytest.raises(BadInput, match=cause) as failure:
        Trie(memoryview(data), 77).exports()
    assert failure.value.position == 77


def test_random_damage_is_read_or_refused():
    exports = {b"_a": (0, 1, 0, b""), b"_ab": (REEXPORT, 1, 0, b"_x"), b"_ac": (RESOLVER, 300, 400, b"")}
    chance, refused = random.Random(3), 0
    for _ in range(2000):
        data = bytearray(written(exports))
        data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 0x7F, 0x80, 0xFF])
        try:
            Trie(memoryview(data)).find(b"_ac")
            read(data)
        except BadInput:
            refused += 1
    assert 0 < refused < 2000


def read_in_branches(data, wanted):
    """Each branch is read into the rows that the one before it left."""
    trie, room, found = Trie(memoryview(data)), Exports(memoryview(data), 0, 0), []
    for branch in trie.branches(wanted):
        room = trie.exports_in(branch, room)
        found += rows_of(room)
    assert trie.bytes_read <= len(data)
    return found


def rows_of(found):
    return [
        (found.name(row), found.flags[row], found.value[row], found.other[row]) for row in range(found.count)
    ]


@given(st.dictionaries(names, entries, max_size=40), st.integers(0, 50))
def test_branches_hold_the_exports_in_order(exports, wanted):
    data = written(exports)
    assert read_in_branches(data, wanted) == rows_of(Trie(memoryview(data)).exports())


@pytest.mark.parametrize("data", [b"\0\1a\0\0", SHARED_NODES])
def test_branches_of_a_loop_are_refused(data):
    with pytest.raises(BadInput, match="has a loop"):
        read_in_branches(data, 8)
