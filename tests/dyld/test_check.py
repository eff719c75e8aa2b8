"""`ligate dyld --check`, dyld's structural rules, and damaged files."""

import random
import struct

import pytest
from mac_toolchain import arm64_only, both_encodings, every_format

from dyld.programs import main
from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.formats.macho.validation import violations

BUSY = main(
    'printf("%d", *pointer + local + weak); fopen("ran", "w");',
    """
    int value, *pointer = &value; _Thread_local int local = 1; __attribute__((weak)) int weak;
    __attribute__((constructor)) static void begin(void) { value = 2; }
    """,
)


@every_format
@pytest.mark.usefixtures("each_linker")
def test_sound_program_would_launch_and_is_not_run(mac, arch, dyld):
    program = mac.link(mac.c(BUSY), mac.library("int a;"), "-lc++", "-framework", "Foundation", name="app")
    assert dyld("--check", "--syslibroot", mac.sdk, program).check().stdout == f"app: would launch ({arch})\n"
    assert not (mac.directory / "ran").exists()


@both_encodings
def test_every_missing_library_and_symbol_is_reported(mac, dyld):
    newer = mac.tbd(
        "libSystem.tbd", "_too_new", "dyld_stub_binder", install_name="/usr/lib/libSystem.B.dylib"
    )
    gone, changed = mac.library("void gone(void) {}"), mac.library("void changed(void) {}")
    source = "void gone(), changed(), too_new(); int main(void) { gone(); changed(); too_new(); }"
    program = mac.link(mac.c(source), gone, changed, newer)
    gone.path.unlink()
    mac.library("int other;", name=changed.path.name)
    result = dyld("--check", "--syslibroot", mac.sdk, program)
    assert (result.status, result.stdout) == (1, f"{program.path.name}: would not launch\n")
    assert sorted(line for line in result.stderr.splitlines() if line.startswith("dyld: ")) == [
        f"dyld: Library not loaded: @loader_path/{gone.path.name}",
        "dyld: Symbol not found: _changed",
        "dyld: Symbol not found: _too_new",
    ]


def test_without_an_sdk_it_lists_what_is_not_provided(mac, dyld):
    program = mac.link(mac.c(main('puts(""); return kqueue();', "int kqueue(void);")))
    assert dyld("--check", program).check().stdout.endswith("does not provide:\n  _kqueue\n")


def segment(name, offset, layout, change):
    def edit(data, image):
        at = next(each for each in image.segments if each.name == name).command.offset + offset
        struct.pack_into(layout, data, at, change(*struct.unpack_from(layout, data, at)))

    return edit


def command(kind, offset, change, index=0):
    def edit(data, image):
        at = image.find_all(kind)[index].offset + offset
        struct.pack_into("<I", data, at, change(*struct.unpack_from("<I", data, at)))

    return edit


RULES = {
    "has no LC_UUID": command(abi.LC_UUID, 0, lambda _: 0x7777),
    "is unknown, and marked as required": command(abi.LC_UUID, 0, lambda _: 0x80007777),
    "entry point of LC_MAIN is not in an executable": command(abi.LC_MAIN, 8, lambda _: 1 << 24),
    "duplicate LC_RPATH /one": command(abi.LC_RPATH, 12, lambda _: int.from_bytes(b"/one", "little"), 1),
    "the symbol table is not aligned": command(abi.LC_SYMTAB, 8, lambda offset: offset + 4),
    "the string table lies outside __LINKEDIT": command(abi.LC_SYMTAB, 20, lambda size: size + 4096),
    "the symbol table overlaps": command(abi.LC_SYMTAB, 12, lambda count: count + 2),
    "duplicate segment __TEXT": segment(b"__DATA", 8, "<16s", lambda _: b"__TEXT"),
    "__DATA_CONST lacks SG_READ_ONLY": segment(b"__DATA_CONST", 68, "<I", lambda _: 0),
    "__DATA has fixups, and is executable or not writable": segment(b"__DATA", 60, "<I", lambda _: 1),
    "__TEXT is not r-x": segment(b"__TEXT", 60, "<I", lambda _: 7),
    "does not start with a segment __TEXT": segment(b"__TEXT", 8, "<16s", lambda _: b"__CODE"),
    "__DATA has unknown permissions": segment(b"__DATA", 60, "<I", lambda _: 11),
    "overlap in memory": segment(b"__TEXT", 32, "<Q", lambda size: size + 0x4000),
    "__LINKEDIT does not start on a page": segment(b"__LINKEDIT", 24, "<Q", lambda address: address + 8),
    "__LINKEDIT runs past the end of the file": segment(b"__LINKEDIT", 48, "<Q", lambda size: size + 1),
    "__LINKEDIT does not end where the file does": lambda data, image: data.extend(b"more"),
}


@both_encodings
def test_each_structural_rule(mac):
    sound = mac.link(mac.c(BUSY), "-rpath", "/one", "-rpath", "/two").data
    assert violations(MachO(memoryview(sound))) == []
    for phrase, edit in RULES.items():
        data = bytearray(sound)
        edit(data, MachO(memoryview(sound)))
        assert any(phrase in each for each in violations(MachO(memoryview(data)))), phrase


def test_data_must_be_read_write_from_sdk_26_on(mac):
    def complaints(sdk):
        options = "-platform_version", "macos", "13.0", sdk, "-segprot", "__DATA", "rwx", "rwx"
        return violations(MachO(memoryview(mac.link(mac.c("int x = 1; int main() {}"), *options).data)))

    assert (complaints("15.0"), complaints("26.0")) == ([], ["segment __DATA is not rw-"])


@arm64_only
def test_arm64_needs_a_signature_that_matches(mac, dyld):
    unsigned = mac.link(mac.c(BUSY), "-no_adhoc_codesign")
    assert "it has no code signature" in dyld("--check", unsigned).stderr
    altered = mac.write("altered", mac.link(mac.c(BUSY)).data.replace(b"ran\0", b"RAN\0"))
    assert "altered: the code signature does not match page" in dyld("--check", altered).stderr


def damaged_copies(data, count):
    image, chance = MachO(memoryview(data)), random.Random(5)
    tables = range(image.segments[-1].offset, len(data))
    pointers = [each.offset + at for each in image.segments[2:-1] for at in range(64)]
    for _ in range(count):
        copy = bytearray(data)
        for at in chance.sample(chance.choice([range(image.commands_size), tables, pointers]), 3):
            copy[at] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        yield copy


@both_encodings
def test_rules_survive_any_damage(mac):
    complaints = 0
    for data in damaged_copies(mac.link(mac.c(BUSY)).data, 1500):
        try:
            image = MachO(memoryview(data))
        except BadInput:
            continue
        complaints += bool(violations(image))
    assert complaints > 300


@both_encodings
def test_damaged_library_is_named_or_loads(mac):
    # Nothing in it runs, so a crash could only be the loader's.
    library = mac.library(
        BUSY.replace("__attribute__((constructor)) static", "").replace("int main", "int f")
    )
    for index, data in enumerate(damaged_copies(library.data, 300)):
        mac.write(f"damaged{index}", bytes(data))
    body = """
        int refused = 0; char name[20];
        for (int i = 0; i < 300; i++) {
            sprintf(name, "damaged%d", i);
            if (!dlopen(name, RTLD_NOW | RTLD_LOCAL)) refused += strstr(dlerror() + 20, name) != 0;
        }
        return refused < 50;
    """
    mac.link(mac.c(main(body))).run().check()


def test_segment_that_is_only_in_the_file_is_passed_over(mac, dyld):
    extra = ["-sectcreate", "__EXTRA", "__notes", mac.write("notes", "text")]
    sound = mac.link(mac.c(main('puts("ran");')), *extra).data
    data = bytearray(sound)
    for offset, layout in ((32, "<Q"), (60, "<I")):  # Its size in memory, and its protection.
        segment(b"__EXTRA", offset, layout, lambda _: 0)(data, MachO(memoryview(sound)))
    program = mac.write("unmapped", bytes(data))
    dyld("--check", program).check()
    assert dyld(program).check().stdout == "ran\n"
