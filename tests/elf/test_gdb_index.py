"""--gdb-index: gdb must use the index, and find through it all that it finds without."""

import random
import re
import struct

import pytest
from toolchain import both_compilers, every_target

from elf.test_debug_info import assert_debuggable, gdb, objects

pytestmark = pytest.mark.differs_in("bfd", reason="it makes no index")

INDEX = "-Wl,--gdb-index"
LIBRARY = """\
namespace outer {
enum class Colour { red, green };
enum Plain { first = 4 };
typedef long Length;
struct Shape { struct Corner { int x; } corner; static int made; int area(); };
int Shape::made = 8;
namespace { int secret = 9; int whisper() { return secret; } }
template <class T> T twice(T x) { return x + x; }
int Shape::area() { return twice(whisper()); }
template <class T> struct Box { T item; }; Box<unsigned long> box;
Colour colour; Plain plain; Length length;
}
static int local = 6;
int use() { return outer::Shape().area() + local; }
"""
QUESTIONS = [
    "print outer::Shape::made",
    "print outer::first",
    "print (int)outer::Colour::green",
    "print 'outer::(anonymous namespace)::secret'",
    "print local",
    "ptype outer::Shape::Corner",
    "whatis outer::Length",
    "print sizeof(outer::Box<unsigned long>)",
    "break outer::Shape::area",
    "break whisper",
    "break twice<int>",
]


def expanded_units(session):
    return set(re.findall(r"\{ symtab (\w+\.cc?) ", session))


def index_of(program):
    """The units' count, the ranges with their units, and the names with theirs."""
    index = program.sections[".gdb_index"].data()
    version, units, types, addresses, slots, pool = struct.unpack_from("<6I", index)
    assert version == 7
    names = {}
    for name, vector in struct.iter_unpack("<II", index[slots:pool]):
        if name:
            (count,) = struct.unpack_from("<I", index, pool + vector)
            words = struct.unpack_from(f"<{count}I", index, pool + vector + 4)
            names[index[pool + name : index.index(0, pool + name)].decode()] = set(words)
    return (types - units) // 16, list(struct.iter_unpack("<QQI", index[addresses:slots])), names


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    ("compiler", "flag"),
    [
        ("gcc", "-ggnu-pubnames"),
        ("clang", "-ggnu-pubnames"),
        ("gcc", "-gsplit-dwarf"),
        pytest.param("gcc", "-gdwarf64", marks=pytest.mark.ligate_only),
        pytest.param("clang", "-ffunction-sections", marks=pytest.mark.ligate_only),
    ],
)
@pytest.mark.host_only
def test_gdb_uses_the_index(toolchain, version, flag):
    program = toolchain.link(*objects(toolchain, f"-gdwarf-{version}", flag), INDEX)
    session = gdb(toolchain, program, "maint print objfiles", "print calls", "maint info symtabs")
    assert ".gdb_index: version 7" in session
    assert "$1 = 40" in session
    assert "area.c" in expanded_units(session)
    assert ".debug_gnu_pubnames" not in program.sections
    session = gdb(toolchain, program, "break area.c:5", "run", "backtrace", "print *shape")
    assert re.search(r"#1 .* in main \(\) at .*main\.c:5\n\$1 = {width = 6, height = 7}", session)


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-gdwarf-5"),
        ("gcc", "-gdwarf-4 -fdebug-types-section"),
        ("gcc", "-gdwarf-5 -ggnu-pubnames -fdebug-types-section"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gdwarf-5 -fdebug-types-section"),
    ],
)
def test_gdb_finds_cxx_names_as_it_does_without_the_index(toolchain, flags):
    inputs = toolchain.cxx(LIBRARY, *flags.split()), toolchain.cxx("int main() {}", *flags.split())
    plain, indexed = toolchain.link(*inputs), toolchain.link(*inputs, INDEX)
    assert ".gdb_index: version 7" in gdb(toolchain, indexed, "maint print objfiles")
    # Loading the file again forgets what the question before has made gdb read.
    answers = [
        gdb(
            toolchain,
            program,
            *(
                each
                for question in QUESTIONS
                for each in ("delete", "file", f"file {program.path}", question)
            ),
        )
        for program in (plain, indexed)
    ]
    assert answers[0] == answers[1]
    assert "= 8" in answers[1] and answers[1].count("Breakpoint") == 3


@pytest.mark.ligate_only
def test_two_compilers_spellings_of_a_name_share_one_entry(toolchain):
    source, flags = "template <class T> struct Box { T item; }; Box<long> %s;", ("-g", "-ggnu-pubnames")
    by_gcc = toolchain.using(compiler="gcc").cxx(source % "first", *flags)
    by_clang = toolchain.using(compiler="clang").cxx(source % "second" + "int main() {}", *flags)
    names = index_of(toolchain.link(by_gcc, by_clang, INDEX))[2]
    assert [name for name in names if name.startswith("Box<")] == ["Box<long>"]
    assert {word & 0xFFFFFF for word in names["Box<long>"]} == {0, 1}


@every_target
@both_compilers
@pytest.mark.parametrize("version", [4, 5])
def test_ranges_cover_the_code_that_is_left(toolchain, version):
    flags = f"-gdwarf-{version}", "-ggnu-pubnames", "-ffunction-sections"
    first = toolchain.c("int dead() { return 1; } int one() { return 2; } int two() { return 3; }", *flags)
    second = toolchain.c("int one(), two(); int main() { return one() + two(); }", *flags)
    program = toolchain.link(first, second, INDEX, "-Wl,--gc-sections")
    count, ranges, names = index_of(program)
    symbols = [(program.symbols[name], unit) for name, unit in [("one", 0), ("two", 0), ("main", 1)]]
    assert (count, ranges) == (2, [(each.value, each.value + each.size, unit) for each, unit in symbols])
    assert names["main"] == {0x30000001}  # a global function of unit 1


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_index_survives_compression_and_separation(toolchain):
    options = "-Wl,--compress-debug-sections=zlib,--separate-debug-file"
    inputs = objects(toolchain, "-g", "-gz", "-ggnu-pubnames")
    program = toolchain.link(*inputs, INDEX, options, name="program")
    assert "area" in index_of(toolchain.open("program.dbg"))[2]
    assert_debuggable(toolchain, program)


@pytest.mark.ligate_only
def test_index_is_the_same_on_any_number_of_threads(toolchain):
    source = "".join(f"static int v{number} __attribute__((used));" for number in range(9000))
    listed, unlisted = toolchain.c(source, "-g", "-ggnu-pubnames"), toolchain.c(source, "-g")
    inputs = toolchain.c("int main() {}"), *[listed, unlisted] * 10, INDEX
    one, many = (toolchain.link(*inputs, f"-Wl,--threads={count}") for count in (1, 4))
    assert one.bytes == many.bytes
    assert {word & 0xFFFFFF for word in index_of(one)[2]["v8999"]} == set(range(20))


def test_program_without_debug_information_gets_no_index(toolchain):
    assert ".gdb_index" not in toolchain.link(*objects(toolchain, "-g"), INDEX, "-Wl,-S").sections


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("-gsplit-dwarf -gno-pubnames -g", "-g", "compile it with -ggnu-pubnames"),
        ("-gdwarf-4 -fdebug-types-section", "-gdwarf-5 -fdebug-types-section", "both DWARF 4 and DWARF 5"),
    ],
)
@pytest.mark.parametrize("compiler", ["clang"])
def test_incomplete_index_is_not_made(toolchain, first, second, cause):
    inputs = (
        toolchain.cxx(LIBRARY, *first.split()),
        toolchain.cxx("struct S {} s; int main() {}", *second.split()),
    )
    assert cause in toolchain.drive(*inputs, INDEX, "-o", "program").check().stderr
    assert ".gdb_index" not in toolchain.open("program").sections


@pytest.mark.ligate_only
@pytest.mark.parametrize("flag", ["-gno-pubnames", "-ggnu-pubnames"])
def test_damaged_debug_information_is_survived_or_blamed_on_its_file(toolchain, flag):
    good = toolchain.open(toolchain.cxx(LIBRARY, "-g", flag))
    start = toolchain.asm(".globl _start; _start: nop")
    names = ".debug_info", ".debug_abbrev", ".debug_rnglists", ".debug_gnu_pubnames"
    sections = [good.sections[name] for name in names if name in good.sections]
    chance, failures = random.Random(3), 0
    for section in sections * 5:
        contents = bytearray(good.bytes)
        for _ in range(4):
            contents[section["sh_offset"] + chance.randrange(section["sh_size"])] = chance.randrange(256)
        result = toolchain.ld(start, toolchain.write("bad.o", bytes(contents)), "--gdb-index")
        assert result.status == 0 or "error: bad.o: damaged debug information" in result.stderr, result
        failures += result.status
    assert failures
