"""However an input is damaged, the linker links it or says why not. It never crashes."""

import random
import struct

import pytest

pytestmark = pytest.mark.ligate_only

SOURCE = """
    extern "C" int puts(const char *);
    thread_local int mine = 3;
    const char *text = "text";
    int started = puts(text);
    inline int next() { static int count; return ++count; }
    extern "C" int value() { try { puts("text"); } catch (int) { return 1; } return next() + mine; }
    void unusual() { __asm(".cfi_escape 0"); try { value(); } catch (long) {} }
"""
USER = "int value(void); int use(void) { return value(); }"
INTERPRETED = ("__compact_unwind", "__eh_frame", "__debug_info", "__debug_abbrev", "__thread_vars")


def tables_of(image):
    """The byte ranges that a linker interprets. Damage elsewhere is only copied to the output."""
    sections = image.sections.values()
    contents_end = max(each.offset + each.size for each in sections)
    tables = image.segments["__LINKEDIT"]["fileoff"] if "__LINKEDIT" in image.segments else contents_end
    ranges = [range(32 + image.header.commands_size), range(tables, len(image.data))] * 3
    return ranges + [range(s.offset, s.offset + s.size) for s in sections if s.name.endswith(INTERPRETED)]


def make_input(mac, form):
    """An intact input, and the ranges in it that are worth damaging."""
    flags = "-g", "-O1", "-fno-inline", f"-fdebug-prefix-map={mac.directory}=/source"
    member = mac.open(mac.cxx(SOURCE, *flags, name="a_member_with_a_long_name"))
    if form == "object":
        return member.data, tables_of(member)
    if form == "dylib":
        library = mac.dylib(member, "-S")
        return library.data, tables_of(library)
    data = (mac.archive(member) if form == "archive" else mac.universal(member)).read_bytes()
    return data, [range(min(data.index(member.data), 400 if form == "archive" else 28))]


def damage(chance, data, ranges):
    if chance.random() < 0.15:
        return data[: chance.randrange(len(data))]
    damaged = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        value = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        damaged[chance.choice(chance.choice(ranges))] = value
    return bytes(damaged)


@pytest.mark.parametrize("option", ["-dylib", "-dylib -dead_strip", "-r"])
@pytest.mark.parametrize(
    ("arch", "form"),
    [
        ("x86_64", "object"),
        ("arm64", "object"),
        ("arm64", "archive"),
        ("arm64", "dylib"),
        ("arm64", "universal"),
    ],
)
def test_damaged_input_links_or_gives_a_clear_error(mac, form, option, request):
    chance = random.Random(option)
    data, ranges = make_input(mac, form)
    libraries = [] if option == "-r" else mac.system_libraries
    command = *mac.target_flags, *option.split(), mac.c(USER), *libraries
    if (form, option) != ("dylib", "-r"):
        mac.ld(*command, mac.write("intact", data)).check()
    for attempt in range(request.config.getoption("attempts") * (3 if form == "object" else 1)):
        damaged = mac.write(f"attempt{attempt}", damage(chance, data, ranges))
        # A damaged size or alignment can ask for an enormous output: do not let it fill the disk.
        result = mac.run("prlimit", "--fsize=100000000", mac.linker_path, *command, damaged)
        assert result.status in (0, 1), result
        assert "Traceback" not in result.stderr, result
        assert result.status == 0 or "ld64.ligate: error: " in result.stderr, result
        damaged.unlink()


def patched(image, offset, layout, value):
    data = bytearray(image.data)
    struct.pack_into(layout, data, offset, value)
    return bytes(data)


FIRST_SECTION = 32 + 72  # After the header and the segment's command.


def first_relocation(image):
    return struct.unpack_from("<I", image.data, FIRST_SECTION + 56)[0]


def first_symbol(image):
    return image.command("LC_SYMTAB")["symoff"]


FAULTS = {
    "truncated header": lambda image: image.data[:20],
    "truncated contents": lambda image: image.data[: len(image.data) // 2],
    "too many commands": lambda image: patched(image, 16, "<I", 1000),
    "command of no size": lambda image: patched(image, 36, "<I", 0),
    "section past the end": lambda image: patched(image, FIRST_SECTION + 48, "<I", 1 << 30),
    "huge alignment": lambda image: patched(image, FIRST_SECTION + 52, "<I", 60),
    "too many relocations": lambda image: patched(image, FIRST_SECTION + 60, "<I", 1 << 27),
    "relocation outside its section": lambda image: patched(image, first_relocation(image), "<I", 1 << 20),
    "relocation of no symbol": lambda image: patched(image, first_relocation(image) + 4, "<H", 999),
    "relocation of no type": lambda image: patched(image, first_relocation(image) + 7, "<B", 0xFD),
    "name outside the table": lambda image: patched(image, first_symbol(image), "<I", 1 << 20),
    "symbol in no section": lambda image: patched(image, first_symbol(image) + 5, "<B", 99),
    "symbol outside its section": lambda image: patched(image, first_symbol(image) + 8, "<Q", 1 << 20),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_damaged_object_is_named(mac, fault):
    intact = mac.open(mac.c("int abs(int); int main(void) { return abs(0); }", "-fno-builtin"))
    assert "damaged.o" in mac.link_error(mac.write("damaged.o", FAULTS[fault](intact)))


@pytest.mark.parametrize("content", [b"", b"\xcf\xfa", b"not an object\n"], ids=repr)
def test_file_of_no_known_kind_is_named(mac, content):
    assert "stranger.o" in mac.link_error(mac.write("stranger.o", content))
