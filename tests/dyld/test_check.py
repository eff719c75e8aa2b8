"""`ligate dyld --check`, dyld's structural rules, and damaged files."""

import random

import pytest
from mac_toolchain import arm64_only, both_encodings, every_format

from dyld.edits import segment
from dyld.programs import main
from ligate.core.errors import BadInput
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
