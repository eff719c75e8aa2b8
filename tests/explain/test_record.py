"""The record itself: it agrees with the output, is the same every time, and is refused when damaged."""

import json
import random
import struct
import sys
from pathlib import Path

import pytest
import xxhash
from elf.test_determinism import LINK_FROM_SOURCE, copy_python_source

from explain.explaining import RECORD, both_formats, why
from ligate.core.buffers import column_of, ints_of
from ligate.core.errors import LinkError
from ligate.core.threads import Pool
from ligate.explain.record import codes, storage
from ligate.explain.record.graph import Digraph, Dominators
from ligate.explain.record.reading import Record
from ligate.explain.record.tables import TABLES
from ligate.explain.why import command, words

pytestmark = pytest.mark.ligate_only

VERSION_1 = Path(__file__).with_name("version-1.explain")  # never to be made again: see the test
COUNTS = {
    "inputs": 3,
    "files": 5,
    "kinds": 32,
    "nodes": 50,
    "edges": 2,
    "roots": 28,
    "symbols": 4,
    "mentions": 8,
    "outputs": 29,
    "segments": 4,
    "samples": 2,
    "relocations": 2,
}
PROGRAM = """
    #include <stdio.h>
    #include <stdexcept>
    #include <string>
    thread_local int depth = 1;
    const char *names[] = {"one", "two"};
    int unused() { return puts("unused"); }
    int main(int count, char **) {
        try { throw std::runtime_error(std::string(names[count]) + "!"); }
        catch (const std::exception &failure) { return puts(failure.what()) * 0 + depth; }
    }
"""
SMALL = (
    'int puts(const char *), count = 3, *pointer = &count; int main(void) { puts("hi"); return *pointer; }'
)


def check_against_output(linker, program):
    record = Record(linker.path)
    assert int(record.facts["size"]) == program.path.stat().st_size
    relocations = list(record.sampled_relocations())
    assert record.file_name(record.nodes.file[relocations[0].node]) == "own.o"
    assert any(each.before != each.after for each in relocations)
    for sample, node in enumerate(record.samples.node):
        after = record.samples.after[sample]
        assert program.read(record.nodes.address[node], len(after)) == after, record.section_name(node)

    names = [record.symbols.name[row] for row in range(record.symbols.count)]
    puts = names.index(linker.spelled("puts").encode())
    assert record.first_users[puts] == record.chain_to_imports([puts])[-2].node

    # What the chains reach is what the link kept.
    for node, fate in enumerate(record.nodes.fate):
        if fate in (codes.KEPT, codes.FOLDED, codes.COLLECTED):
            assert (record.parents[node] >= 0) == (fate != codes.COLLECTED), record.section_name(node)
        if fate == codes.KEPT and record.nodes.size[node]:
            output = record.nodes.output[node]
            start = record.nodes.address[node] - record.outputs.address[output]
            assert 0 <= start <= record.outputs.size[output] - record.nodes.size[node]
    return record


@pytest.mark.parametrize("target", ["x86-64", "aarch64", "i386"])
def test_elf_record_agrees_with_the_output(elf):
    program = elf.link(elf.cxx(PROGRAM, name="own"), "-static-libstdc++", elf.collect, "-Wl,--icf=safe")
    record = check_against_output(elf, program)
    for row in range(record.outputs.count):
        if size := record.outputs.size[row]:
            section = program.sections[record.outputs.name[row].decode()]
            assert (section["sh_addr"], section["sh_size"]) == (record.outputs.address[row], size)
    assert int(record.facts["entry"], 16) == program.symbols["_start"].value
    loads = [row for row in range(record.segments.count) if record.segments.name[row] == b"LOAD"]
    places = [(each["p_vaddr"], each["p_memsz"]) for each in program.segments("PT_LOAD")]
    assert [(record.segments.address[row], record.segments.size[row]) for row in loads] == places


@pytest.mark.parametrize(
    ("arch", "encoding"), [("x86_64", "chains"), ("arm64", "chains"), ("x86_64", "opcodes")]
)
def test_macho_record_agrees_with_the_output(macho):
    program = macho.link(macho.c(SMALL + "int unused(void) { return 1; }", name="own"), macho.collect)
    record = check_against_output(macho, program)
    outputs = {
        record.outputs.name[row].decode(): size for row, size in enumerate(record.outputs.size) if size
    }
    assert outputs == {name: section.size for name, section in program.sections.items()}
    assert int(record.facts["entry"], 16) == program.address("_main")
    assert {"through a stub", "directly"} <= {each.method for each in record.sampled_relocations()}


@both_formats
def test_a_record_changes_nothing_in_the_output(linker):
    inputs = linker.c(SMALL), linker.collect
    plain = linker.tools.link(*inputs, name="program").path.read_bytes()
    assert linker.link(*inputs).path.read_bytes() == plain


def test_elf_record_is_the_same_on_any_number_of_threads(elf):
    arguments = elf.tools.ld_arguments(
        elf.cxx(PROGRAM), "-static", "-Wl,--whole-archive,-l:libstdc++.a,--no-whole-archive"
    )
    for count in "125":
        elf.tools.ld(*arguments, f"--threads={count}", f"--explain={count}", PYTHONHASHSEED=count).check()
    assert len({(elf.tools.directory / count).read_bytes() for count in "125"}) == 1


def test_uncompiled_source_writes_the_same_record(elf):
    source = elf.c("int cells[9]; int unused(void) { return 1; } int main(void) { return cells[1]; }")
    arguments = elf.tools.start(), elf.tools.archive(source), "--gc-sections"
    copy_python_source(elf.tools.directory / "source")
    elf.tools.run(sys.executable, "-c", LINK_FROM_SOURCE, *arguments, "--explain=uncompiled").check()
    elf.tools.ld(*arguments, f"--explain={RECORD}").check()
    assert (elf.tools.directory / "uncompiled").read_bytes() == Path(elf.path).read_bytes()
    ask = LINK_FROM_SOURCE.replace("ligate.link(", "from ligate.explain.why.command import main; main(")
    names = "main", "c*s", "*.a"
    assert elf.tools.run(sys.executable, "-c", ask, RECORD, *names).check().stdout == elf.text(*names)


def test_macho_record_is_the_same_on_any_number_of_threads(macho):
    def source(file):
        lines = [
            f".globl _w{n}\n.weak_definition _w{n}\n_w{n}: .quad _w{n * 7 % 20000}" for n in range(20000)
        ]
        return "\n".join([".data\n.p2align 3", f".globl _only{file}\n_only{file}: .quad 0", *lines])

    objects = [macho.tools.asm(source(file)) for file in range(3)]
    inputs, records = [macho.tools.main(), *objects, macho.tools.archive(*objects)], set()
    for count in "125":
        macho.link(*inputs, "-threads", count)
        records.add(Path(macho.path).read_bytes())
    assert len(records) == 1


@both_formats
def test_a_record_never_replaces_an_input_and_an_unwritable_one_leaves_no_output(linker):
    source = linker.c(SMALL, name="own")
    before = source.read_bytes()
    for path, cause in [("own.o", "would overwrite own.o"), ("no/record", "cannot write no/record")]:
        option = ["-explain", path] if linker.is_macho else [f"-Wl,--explain={path}"]
        assert cause in linker.tools.link_error(source, *option)
    assert source.read_bytes() == before


@both_formats
def test_an_option_that_takes_an_input_for_its_value_leaves_it_alone(linker):
    main, other = linker.c(SMALL, name="own"), linker.c("int spare;", name="spare")
    before = other.read_bytes()
    for option in ["-explain"] if linker.is_macho else ["-Wl,--explain", "-Wl,--why-extract"]:
        assert "which is another kind of file" in linker.tools.link_error(option, other, main)
    option = ["-map", "spare.o"] if linker.is_macho else ["-Wl,-Map=spare.o"]
    assert "would overwrite" in linker.tools.link_error(main, other, *option)
    assert other.read_bytes() == before


def test_version_1_always_opens_whole(toolchain):
    """It was made once, by an ELF link of main.o and libtiny.a. Later releases must read it as it is."""
    record = Record(str(VERSION_1))
    assert {name: getattr(record, name).count for name in TABLES if name != "facts"} == COUNTS
    assert (record.facts["format"], record.facts["collects"]) == ("ELF", "yes")
    call = next(record.sampled_relocations())
    assert (call.type, record.symbol_name(call.symbol), call.before) == ("R_X86_64_PLT32", "area", bytes(4))
    distance = record.symbols.address[call.symbol] - (record.nodes.address[call.node] + call.offset + 4)
    assert call.after == distance.to_bytes(4, "little")

    names = "table", "area", "spare", "unused.o"
    answers = json.loads(why(toolchain, "--json", *names, record=VERSION_1).check().stdout)["answers"]
    table, area, spare, unused = (each["matches"][0] for each in answers)
    assert [step["symbol"] for step in table["chain"]] == ["_start", "area", "table"]
    assert [step["file"] for step in table["loaded"]] == ["main.o", "libtiny.a(area.o)", "libtiny.a(table.o)"]
    assert (table["size"], table["export_reason"]) == (400, "no-loader")
    assert area["bytes"] == area["size"] + 400
    assert [each["rule"] for each in area["definitions"]] == [None, "already-defined"]
    assert (spare["fate"], unused["fate"]) == ("collected", "not-extracted")


def refusal(toolchain, contents):
    result = why(toolchain, "area", record=toolchain.write("bad.explain", contents))
    assert (result.status, result.stdout) == (1, "")
    assert result.stderr.startswith("ligate: error: bad.explain: ")
    return result.stderr


def test_other_files_are_refused_by_name_and_cause(toolchain):
    good = VERSION_1.read_bytes()
    assert "not the record of a link" in refusal(toolchain, b"")
    assert "not the record of a link" in refusal(toolchain, b"\x7fELF" + bytes(100))
    assert "has version 2" in refusal(toolchain, good[:8] + b"\2" + good[9:])
    assert "truncated" in refusal(toolchain, good[:12])
    assert f"truncated: it has 7,000 of its {len(good):,} bytes" in refusal(toolchain, good[:7000])
    assert "follow its end" in refusal(toolchain, good + b"\n")
    assert "symbols.name.text does not match its checksum" in refusal(
        toolchain, good.replace(b"spare", b"spore")
    )
    assert "cannot open nowhere" in why(toolchain, "area", record="nowhere").stderr
    assert "cannot open ." in why(toolchain, "area", record=".").stderr


def contents_of(path):
    tables = storage.read_tables(path)
    return {
        (name, field): [getattr(table, field)[row] for row in range(table.count)]
        for name, table in tables.items()
        for field in table.fields()
    }


def test_any_changed_byte_is_refused_or_is_padding(tmp_path):
    good, expected, path = VERSION_1.read_bytes(), contents_of(str(VERSION_1)), tmp_path / RECORD
    for place in random.Random(1).sample(range(len(good)), 600):
        path.write_bytes(good[:place] + bytes([good[place] ^ 0x41]) + good[place + 1 :])
        try:
            assert contents_of(str(path)) == expected
        except LinkError as failure:
            assert str(failure).startswith(str(path))


def test_wrong_values_under_right_checksums_are_refused_or_answered(tmp_path, capfd):
    """As a faulty writer would leave them. No question may end in a traceback, or never end."""
    chance, path, outcomes = random.Random(2), str(tmp_path / RECORD), set()
    for _ in range(250):
        tables = storage.read_tables(str(VERSION_1))
        for _ in range(2):
            table = chance.choice(list(tables.values()))
            column = getattr(table, chance.choice(list(table.fields())))
            column = column if isinstance(column, memoryview) else column.data
            bits = 8 * memoryview(column).itemsize
            values = (
                [0, 1, 2, 3, 5, 200]
                if bits == 8
                else [-1, 0, 1, 2, 3, 5, 9, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]
            )
            if len(column) and not isinstance(table, TABLES["facts"]):
                memoryview(column.base if hasattr(column, "base") else column)[
                    chance.randrange(len(column))
                ] = chance.choice(values)
        storage.write_tables(path, tables, Pool(1))
        try:
            outcomes.add(command.main([path, "--all", "*", "*.o", "*.a"]))
            list(Record(path).sampled_relocations())
        except LinkError as failure:
            assert "damaged" in str(failure)
            outcomes.add("refused")
    assert {0, "refused"} <= outcomes


def test_the_container_is_as_documented():
    """An independent reader, written from docs/explain-format.md."""
    data = VERSION_1.read_bytes()
    signature, version, count, size = struct.unpack_from("<8sIIQ", data)
    assert (signature, version, size) == (b"\x89LIGATE\n", 1, len(data))
    end = 24 + 64 * count
    assert data[end : end + 8] == xxhash.xxh3_64_digest(data[:end])
    page = (Path(__file__).parents[2] / "docs/explain-format.md").read_text()
    for name, width, offset, rows, checksum in struct.iter_unpack("<32sQQQ8s", data[24:end]):
        digests = xxhash.xxh3_64_digest(data[offset : offset + width * rows]) if rows else b""
        assert checksum == xxhash.xxh3_64_digest(digests)
        table, column = name.rstrip(b"\0").decode().split(".")[:2]
        row = next(line for line in page.splitlines() if line.startswith(f"| `{table}` "))
        assert f"`{column}`" in row
    for names in (
        codes.FILE_FATES,
        codes.NODE_FATES,
        codes.ROOT_REASONS,
        codes.MENTION_KINDS,
        codes.EXPORT_REASONS,
    ):
        assert f"| {', '.join(names)} |" in page


def test_every_code_has_its_words():
    assert list(words.ROOTS) == codes.ROOT_REASONS
    assert list(words.FILE_FATES) == codes.FILE_FATES
    assert list(words.EXPORTS) == codes.EXPORT_REASONS
    assert set(words.MENTIONS) == {name for name in codes.MENTION_KINDS if "reference" not in name}


@pytest.mark.parametrize("seed", range(4))
def test_a_node_dominates_exactly_what_is_lost_without_it(seed):
    chance = random.Random(seed)
    for _ in range(40):
        count = chance.randrange(2, 40)
        successors = [[chance.randrange(-1, count) for _ in range(chance.randrange(4))] for _ in range(count)]
        first = [sum(map(len, successors[:node])) for node in range(count + 1)]
        graph = Digraph(column_of(first), ints_of([each for own in successors for each in own]), 0)
        totals = Dominators(graph).totals(column_of([1 << node for node in range(count)]))

        def reached(without, successors=successors):
            seen = pending = {0} - {without}
            while pending:
                pending = {each for node in pending for each in successors[node]} - seen - {-1, without}
                seen = seen | pending
            return seen

        for node in range(count):
            assert totals[node] == sum(1 << each for each in reached(None) - reached(node))
