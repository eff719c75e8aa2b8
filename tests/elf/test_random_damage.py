"""However an input is damaged, the linker links it or says why not. It never crashes."""

import random

import pytest

pytestmark = pytest.mark.ligate_only

SOURCE = """
    extern "C" int puts(const char *);
    thread_local int mine = 3;
    inline int next() { static int count; return ++count; }
    extern "C" int value() { try { puts("text"); } catch (int) { return 1; } return next() + mine; }
"""
TABLES = (".symtab", ".dynsym", ".dynamic", ".rel", ".group", ".eh_frame", ".gnu.version", ".note")


def tables_of(elf_file):
    """The byte ranges that a linker interprets. Damage elsewhere is only copied to the output."""
    header = elf_file.elf.header
    ranges = [range(64), *[range(header.e_shoff, header.e_shoff + header.e_shnum * header.e_shentsize)] * 4]
    for section in elf_file.elf.iter_sections():
        if section.name.startswith(TABLES):
            ranges.append(range(section["sh_offset"], section["sh_offset"] + section["sh_size"]))
    return [each for each in ranges if each]


def make_input(toolchain, form):
    """An intact input, and the ranges in it that are worth damaging."""
    protection = "-mbranch-protection=standard" if toolchain.target == "aarch64" else "-fcf-protection"
    flags = "-g", "-O1", "-fPIC", "-fno-inline", protection
    member = toolchain.open(toolchain.cxx(SOURCE, *flags, name="a_member_with_a_long_name"))
    if form == "object":
        return member.bytes, tables_of(member)
    if form == "archive":
        data = toolchain.archive(member).read_bytes()
        start = data.index(member.bytes)
        inside = [range(start + each.start, start + each.stop) for each in tables_of(member)]
        return data, [range(start)] * len(inside) + inside
    library = toolchain.using(linker="bfd").shared(member, "-Wl,--default-symver")
    return library.bytes, tables_of(library)


def damage(chance, data, ranges):
    if chance.random() < 0.2:
        return data[: chance.randrange(len(data))]
    damaged = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        damaged[chance.choice(chance.choice(ranges))] = chance.choice(
            [0, 1, 0x7F, 0xFF, chance.randrange(256)]
        )
    return bytes(damaged)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("target", "form"),
    [
        *(("x86-64", form) for form in ("object", "archive", "shared object")),
        ("i386", "object"),
        ("aarch64", "object"),
    ],
)
@pytest.mark.host_only
def test_damaged_input_links_or_gives_a_clear_error(toolchain, form, seed):
    chance = random.Random(seed)
    data, ranges = make_input(toolchain, form)
    user = toolchain.c("int value(void); int use(void) { return value(); }", "-fPIC")
    options = ["-shared", "--eh-frame-hdr", *(["--gc-sections"] if seed % 2 else [])]
    options += ["--fix-cortex-a53-843419", "--fix-cortex-a53-835769"] * (toolchain.target == "aarch64")
    toolchain.ld(*options, user, toolchain.write("intact", data)).check()
    for attempt in range(25):
        damaged = toolchain.write(f"attempt{attempt}", damage(chance, data, ranges))
        # A damaged size or alignment can ask for an enormous output: do not let it fill the disk.
        result = toolchain.run("prlimit", "--fsize=100000000", toolchain.linker_path, *options, user, damaged)
        assert result.status in (0, 1), result
        assert "Traceback" not in result.stderr, result
        assert result.status == 0 or "ld.ligate: error: " in result.stderr, result
