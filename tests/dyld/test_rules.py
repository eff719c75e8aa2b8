"""The rules by which dyld and the kernel refuse an image, and the SDK from which each holds."""

import struct

import pytest
from mac_toolchain import arm64_only, both_encodings, every_format, opcodes_only

from dyld.edits import change_at, command, contents, header, segment, table
from dyld.test_check import BUSY
from ligate.formats.macho import abi
from ligate.formats.macho.chains import Chains
from ligate.formats.macho.image import MachO
from ligate.formats.macho.platforms import parse_version, platform_number
from ligate.formats.macho.rules import SDK_15_4, SDK_26, release_of
from ligate.formats.macho.validation import violations

UNKNOWN = 0x7777  # A command that dyld passes over.
OLDEST, NEWEST = "10.9", "26.0"
CHAINS, OPCODES, SIGNATURE = abi.LC_DYLD_CHAINED_FIXUPS, abi.LC_DYLD_INFO_ONLY, abi.LC_CODE_SIGNATURE
DIRECTORY = 20  # Its offset in the signature.


def to(value):
    return lambda _: value


def plus(amount):
    return lambda value: value + amount


def breaches(sound, edit, sdk=NEWEST):
    data, image = bytearray(sound), MachO(memoryview(sound))
    command(abi.LC_BUILD_VERSION, 16, to(parse_version(sdk)))(data, image)
    edit(data, image)
    return violations(MachO(memoryview(data)))


def check_all(sound, rules, sdk=OLDEST):
    for phrase, edit in rules.items():
        assert any(phrase in each for each in breaches(sound, edit, sdk)), phrase


def busy(mac, *options):
    return mac.link(mac.c(BUSY), "-rpath", "/one", "-rpath", "/two", *options).data


def unending_name(data, image):
    path = image.find(abi.LC_RPATH)
    data[path.offset + 12 : path.offset + path.size] = b"x" * (path.size - 12)


ALWAYS = {
    "is unknown, and marked as required": command(abi.LC_UUID, 0, to(0x80007777)),
    "0x2 has 16 bytes, not 24": command(abi.LC_SOURCE_VERSION, 0, to(abi.LC_SYMTAB)),
    "0x32 has 32 bytes, not 40": command(abi.LC_BUILD_VERSION, 20, to(2)),
    "0x19 has": segment(b"__TEXT", 64, "<I", plus(-1)),
    "does not end": unending_name,
    "more than one LC_UUID": command(abi.LC_RPATH, 0, to(abi.LC_UUID)),
    "its platform, 99, is unknown": command(abi.LC_BUILD_VERSION, 8, to(99)),
    "names several platforms": command(abi.LC_SOURCE_VERSION, 0, to(abi.LC_VERSION_MIN_TVOS)),
    "DriverKit gives instead": command(abi.LC_BUILD_VERSION, 8, to(abi.PLATFORM_DRIVERKIT)),
    "both LC_MAIN and LC_UNIXTHREAD": command(abi.LC_RPATH, 0, to(abi.LC_UNIXTHREAD)),
    "has no LC_LOAD_DYLINKER": command(abi.LC_LOAD_DYLINKER, 0, to(UNKNOWN)),
    "entry point of LC_MAIN is not in an executable": command(abi.LC_MAIN, 8, to(1 << 24)),
    "the string table lies outside __LINKEDIT": command(abi.LC_SYMTAB, 20, plus(4096)),
    "the symbol table overlaps": command(abi.LC_SYMTAB, 12, plus(2)),
    "does not divide the symbol table": command(abi.LC_DYSYMTAB, 16, plus(1)),
    "does not divide the symbol table into": command(abi.LC_DYSYMTAB, 28, plus(-1)),
    "__DATA has fixups, and is not writable": segment(b"__DATA", 60, "<I", to(1)),
    "does not start with a segment __TEXT": segment(b"__TEXT", 8, "<16s", to(b"__CODE")),
    "__DATA has unknown permissions": segment(b"__DATA", 60, "<I", to(11)),
    "__TEXT and __DATA_CONST overlap in memory": segment(b"__TEXT", 32, "<Q", plus(0x4000)),
    "__PAGEZERO and __TEXT overlap in memory": segment(b"__PAGEZERO", 32, "<Q", plus(0x4000)),
    "overlap in the file": segment(b"__DATA", 40, "<Q", plus(-0x1000)),
    "no __PAGEZERO of at least 0x1000": segment(b"__PAGEZERO", 32, "<Q", to(0)),
    "__LINKEDIT does not start on a page": segment(b"__LINKEDIT", 24, "<Q", plus(8)),
    "__LINKEDIT runs past the end of the file": segment(b"__LINKEDIT", 48, "<Q", plus(1)),
}

# The last SDK that is spared and the first that is not, for an executable.
LATER = {
    "the symbol table is not aligned": ("10.13", "10.14", command(abi.LC_SYMTAB, 8, plus(4))),
    "the function starts is not aligned to 8": (
        "10.13",
        "10.14",
        command(abi.LC_FUNCTION_STARTS, 8, plus(4)),
    ),
    "__TEXT is not r-x": ("10.14", "10.15", segment(b"__TEXT", 60, "<I", to(7))),
    "claims to be in the shared cache": ("11.3", "12.0", header(24, plus(abi.MH_DYLIB_IN_CACHE))),
    "loads no library": ("15.2", "15.4", command(abi.LC_LOAD_DYLIB, 0, to(UNKNOWN))),
    "has no LC_UUID": ("15.5", "26.0", command(abi.LC_UUID, 0, to(UNKNOWN))),
    "duplicate LC_RPATH /one": ("15.5", "26.0", command(abi.LC_RPATH, 12, to(b"/one"), 1, "4s")),
    "duplicate segment __TEXT": ("15.5", "26.0", segment(b"__DATA", 8, "<16s", to(b"__TEXT"))),
    "__DATA_CONST lacks SG_READ_ONLY": ("15.5", "26.0", segment(b"__DATA_CONST", 68, "<I", to(0))),
    "__DATA is not rw-": ("15.5", "26.0", segment(b"__DATA", 60, "<I", to(7))),
    "__LINKEDIT is not r--": ("15.5", "26.0", segment(b"__LINKEDIT", 60, "<I", to(3))),
}


def check_later(sound, rules):
    for phrase, (spared, first, edit) in rules.items():
        found = [any(phrase in each for each in breaches(sound, edit, sdk)) for sdk in (spared, first)]
        assert found == [False, True], phrase


@both_encodings
def test_rules_for_every_sdk(mac):
    check_all(busy(mac), ALWAYS)


@both_encodings
def test_rules_that_spare_older_sdks(mac):
    check_later(busy(mac), LATER)


def test_library_answers_sooner_than_an_executable(mac):
    def swap_data_segments(data, image):
        first, second = (each.command for each in image.segments[1:3])
        data[first.offset : second.offset + second.size] = (
            data[second.offset :][: second.size] + data[first.offset :][: first.size]
        )

    rules = {
        "has no LC_UUID": ("11.3", "12.0", command(abi.LC_UUID, 0, to(UNKNOWN))),
        "__LINKEDIT is not r--": ("10.10", "10.11", segment(b"__LINKEDIT", 60, "<I", to(3))),
        "out of order in memory": ("10.14", "10.15", swap_data_segments),
        "out of order in the file": ("10.14", "10.15", swap_data_segments),
    }
    check_later(busy(mac, "-dylib"), rules)


@every_format
def test_linkers_output_keeps_the_newest_rules(mac):
    for kind in ("-execute", "-dylib", "-bundle"):
        data = busy(
            mac, kind, "-platform_version", "macos", "11.0" if mac.encoding == "opcodes" else "13.0", NEWEST
        )
        assert violations(MachO(memoryview(data))) == []


def test_what_dyld_lets_pass(mac):
    """Apple's tools refuse some of these."""
    sound = busy(mac)
    assert breaches(sound, lambda data, image: data.extend(b"more")) == []
    assert breaches(sound, command(abi.LC_BUILD_VERSION, 0, to(UNKNOWN))) == []
    assert breaches(sound, segment(b"__DATA", 60, "<I", to(7)), "15.0") == []  # With chains.


def test_library_for_the_shared_cache_needs_no_flag_on_its_constants(mac):
    def edit(data, image):
        segment(b"__DATA_CONST", 68, "<I", to(0))(data, image)
        command(abi.LC_FUNCTION_STARTS, 0, to(abi.LC_SEGMENT_SPLIT_INFO))(data, image)

    assert breaches(busy(mac, "-dylib"), edit) == []


@pytest.mark.parametrize(
    ("platform", "sdk", "release"),
    [
        ("ios", "18.4", SDK_15_4),
        ("watchos", "11.4", SDK_15_4),
        ("xros", "26", SDK_26),
        ("driverkit", "25", SDK_26),
    ],
)
def test_other_platforms_sdks_have_their_years(platform, sdk, release):
    version = struct.pack(
        "<6I", abi.LC_BUILD_VERSION, 24, platform_number(platform), 0, parse_version(sdk), 0
    )
    start = struct.pack("<8I", abi.MH_MAGIC_64, abi.CPU_TYPE_ARM64, 0, abi.MH_DYLIB, 1, 24, 0, 0)
    assert release_of(MachO(memoryview(start + version))) == release


def test_rules_for_chains(mac):
    def starts(offset, layout, change):
        def edit(data, image):
            chains = Chains(image)
            table(CHAINS, chains.starts_offset + chains.starts[0].offset + offset, layout, change)(
                data, image
            )

        return edit

    def unknown_export_flag(data, image):
        trie = image.fields(image.find(abi.LC_DYLD_EXPORTS_TRIE), "I")[0]
        change_at(data, data.index(b"\2\0\0\0", trie) + 1, "B", to(0x40))  # The header's own entry.

    rules = {
        "do not list every segment": table(CHAINS, 32, "<I", plus(-1)),
        "imports overlap their names": table(CHAINS, 12, "<I", plus(-4)),
        "differ in format": starts(6, "<H", to(2)),
        "__DATA_CONST have a bad size": starts(0, "<I", to(22)),
        "have a bad size": starts(0, "<I", plus(4096)),
        "both relocations and fixups": command(abi.LC_DYSYMTAB, 76, to(1)),
        "an initializer in __init_offsets is not": contents(b"__init_offsets", "<I", plus(0x4000)),
        "__init_offsets is in a writable segment": segment(b"__TEXT", 60, "<I", to(7)),
        "__mh_execute_header has unknown flags": unknown_export_flag,
    }
    check_all(busy(mac), rules)


@opcodes_only
def test_rules_for_opcodes(mac):
    def without(field, opcode, other):
        def edit(data, image):
            change_at(
                data, data.index(opcode, image.fields(image.find(OPCODES), "10I")[field]), "B", to(other)
            )

        return edit

    pointers = "".join(f"struct {{ int *at; char gap[{n}00]; }} far{n} = {{ &value }};" for n in range(2, 12))
    sound = busy(mac, mac.c("extern int value;" + pointers))
    rules = {
        "rebase opcodes has a fixup before its type": without(0, 0x11, 0x40),
        "rebase opcodes ends long before its table": without(0, 0x11, 0),
        "bind opcodes has a fixup before its type": without(2, 0x51, 0x11),
        "bind opcodes has a bind before its library": without(2, 0x11, 0x51),
        "an initializer in __mod_init_func is not": contents(b"__mod_init_func", "<Q", plus(0x4000)),
    }
    check_all(sound, rules)
    later = {
        "__DATA has fixups, and is executable": ("10.14", "10.15", segment(b"__DATA", 60, "<I", to(7))),
        "both relocations and fixups": ("10.13", "10.14", command(abi.LC_DYSYMTAB, 68, to(1))),
    }
    check_later(sound, later)


def test_init_routine_must_be_code(mac):
    """With chains, ld64 would list the routine among the initializers."""
    edit = command(abi.LC_ROUTINES_64, 8, plus(0x4000))
    sound = busy(mac.using(encoding="opcodes"), "-dylib", "-init", "_main")
    check_all(sound, {"LC_ROUTINES_64 is not in an executable": edit})


@arm64_only
def test_rules_for_arm64(mac):
    def sign_less(data, image):
        table(SIGNATURE, DIRECTORY + 32, ">I", plus(-16))(data, image)

    sound = busy(mac)
    rules = {
        "no __PAGEZERO of at least 0x100000000": segment(b"__PAGEZERO", 32, "<Q", to(0x4000)),
        "not position-independent": header(24, plus(-abi.MH_PIE)),
        "does not cover all that comes before it": sign_less,
        "has pages of 2**16 bytes": table(SIGNATURE, DIRECTORY + 39, "B", to(16)),
    }
    check_all(sound, rules)
    lengths = [(4, ">I", plus(4096)), (DIRECTORY + 4, ">I", plus(-1))]
    for place in [*lengths, (DIRECTORY + 20, ">I", plus(4096)), (DIRECTORY + 36, "B", to(20))]:
        assert breaches(sound, table(SIGNATURE, *place), "14.0") == ["the code signature is damaged"], place


@both_encodings
def test_flags_of_a_library_command_say_that_it_is_re_exported(mac):
    """From macOS 15 on, that is how a library is both weak and re-exported. ld64 956 does not know it."""
    inner = mac.library("int value(void) { return 7; }", name="libin.dylib")
    outer = mac.library("", "-weak_library", inner)
    data, name = bytearray(outer.data), b"@loader_path/libin.dylib\0"
    place = MachO(memoryview(outer.data)).find(abi.LC_LOAD_WEAK_DYLIB)
    assert place.size >= abi.DYLIB_USE_SIZE + len(name)
    flags = abi.DYLIB_USE_WEAK_LINK | abi.DYLIB_USE_REEXPORT
    fields = abi.DYLIB_USE_SIZE, abi.DYLIB_USE_MARKER, 0, 0, flags, name
    struct.pack_into(f"<5I{len(name)}s", data, place.offset + 8, *fields)
    outer.path.write_bytes(data)
    caller = mac.c("int value(void); int main(void) { return value(); }")
    mac.using(linker="ligate", comparison=None).link(caller, outer.path).check_run(status=7)
