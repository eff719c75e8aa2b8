"""Options that few builds pass."""

import pytest
from mac_toolchain import both_architectures, both_encodings, opcodes_only, x86_64_only

from .structure import check_structure
from .test_deduplication import TWINS

pytestmark = pytest.mark.differs_in("lld", reason="ignores most of them")

NOT_IN_LD64 = pytest.mark.differs_in("ld64", reason="does not set the flag that its manual promises")
CALLER = "int value(void); int main(void) { return value(); }"
OWN_CALLS = "int a(void) { return 1; } int b(void) { return 2; } int sum(void) { return a() + b(); }"


def test_why_live_prints_the_chain_to_a_root(mac):
    source = "int leaf() { return 1; } int middle() { return leaf(); } int dead() { return leaf(); }"
    inputs = mac.c(source, name="parts"), mac.c("int middle(void); int main(void) { return middle(); }")
    lines = mac.link(*inputs, "-dead_strip", "-why_live", "_le*").messages.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["_leaf", "_middle", "_main"]
    assert "parts.o" in lines[0]


@x86_64_only
@pytest.mark.parametrize(
    ("option", "flag"),
    [
        ("-allow_stack_execute", "ALLOW_STACK_EXECUTION"),
        pytest.param("-force_flat_namespace", "FORCE_FLAT", marks=NOT_IN_LD64),
        pytest.param("-root_safe", "0x00040000", marks=NOT_IN_LD64),
        pytest.param("-setuid_safe", "0x00080000", marks=NOT_IN_LD64),
    ],
)
def test_option_sets_a_flag_of_the_header(mac, option, flag):
    assert flag in mac.link(mac.main(), option).header.flags


def test_options_add_and_remove_commands(mac):
    program = mac.link(mac.main(), "-source_version", "1.2.3.4.5", "-dyld_env", "DYLD_LIBRARY_PATH=/opt")
    assert program.command("LC_SOURCE_VERSION")["version"] == "1.2.3.4.5"
    assert program.command("LC_DYLD_ENVIRONMENT")["name"] == "DYLD_LIBRARY_PATH=/opt"
    bare = mac.link(mac.main(), "-no_source_version", "-no_data_in_code_info")
    assert bare.commands("LC_SOURCE_VERSION") == bare.commands("LC_DATA_IN_CODE") == []


def test_random_uuid_differs_each_time(mac):
    first, second = (mac.link(mac.main(), "-random_uuid", name="same").command("LC_UUID") for _ in range(2))
    assert first != second


@opcodes_only
def test_init_offsets_can_go_with_opcodes(mac):
    source = "int n; __attribute__((constructor)) static void set() { n = 7; } int main() { return n; }"
    program = mac.link(mac.c(source), "-init_offsets")
    assert "__TEXT,__init_offsets" in program.sections
    program.check_run(status=7)


@both_encodings
def test_interposable_exports_are_called_through_stubs(mac):
    assert mac.library(OWN_CALLS, "-interposable").calls("_sum") == ["stub _a", "stub _b"]
    library = mac.library(OWN_CALLS, "-interposable_list", mac.write("list", "_b"))
    assert library.calls("_sum") == ["_a", "stub _b"]
    assert library.targets()[-1] == "_b from this-image"
    mac.link(mac.c("int sum(void); int main(void) { return sum(); }"), library).check_run(status=3)


@pytest.mark.parametrize(("option", "kind"), [("-needed_framework", "load"), ("-upward_framework", "upward")])
def test_framework_can_be_needed_or_upward(mac, option, kind):
    library = mac.dylib(
        mac.main(), option, "Foundation", "-u", "_puts", *["-dead_strip_dylibs"] * (kind == "load")
    )
    assert (library.libraries[0], library.dependents[0].kind) == ("Foundation", kind)


@opcodes_only
def test_image_base_moves_a_library(mac):
    library = mac.library("int n = 7, *at = &n; int value(void) { return *at; }", "-image_base", "0x40000000")
    assert (library.base, library.pointer("_at")) == (0x40000000, "_n")
    mac.link(mac.c(CALLER), library).check_run(status=7)


@both_encodings
@pytest.mark.differs_in("ld64", reason="leaves the segments out of order")
def test_segaddr_places_a_segment(mac):
    source = '__attribute__((section("__FAR,__data"))) int n = 7; int *at = &n; int main() { return *at; }'
    program = mac.link(mac.c(source), "-segaddr", "__FAR", "0x110000000")
    check_structure(program)
    assert (program.address("_n"), program.pointer("_at")) == (0x110000000, "_n")
    program.check_run(status=7)


def test_max_default_common_align(mac):
    program = mac.link(mac.main(), mac.asm(".comm _block, 1000"), "-max_default_common_align", "0x40")
    assert program.sections["__DATA,__common"].alignment == 0x40


def test_weak_exports_can_be_reported(mac):
    weak = mac.c("__attribute__((weak)) int shared = 1;")
    assert "_shared" in mac.dylib(weak, "-warn_weak_exports").messages
    assert "weak" in mac.link_error("-dylib", weak, "-no_weak_exports")


def test_unused_libraries_can_be_reported(mac):
    stubs = mac.tbd("libused.tbd", "_value"), mac.tbd("libidle.tbd", "_other")
    messages = mac.link(mac.c(CALLER), *stubs, "-warn_unused_dylibs").messages
    assert ("libidle" in messages, "libused" in messages, "libSystem" in messages) == (True, False, False)


def test_verbose_deduplicate_names_the_functions(mac):
    source = mac.cxx(TWINS + "int main() { return a() + b() + c(); }", "-O1")
    messages = mac.link(source, "-verbose_deduplicate").messages
    assert ("__Z1bv" in messages, "__Z1cv" in messages) == (True, False)


def test_order_file_statistics_name_the_unmatched_lines(mac):
    order = mac.write("order", "_main\n_absent\n")
    assert "_absent" in mac.link(mac.main(), "-order_file", order, "-order_file_statistics").messages


def test_partial_link_can_ask_for_a_library(mac):
    mac.tbd("libv.tbd", "_value")
    joined = mac.relocatable(mac.c(CALLER), "-add_linker_option", "-lv")
    assert mac.link(joined, "-L.").imports["_value"] == "libv"


@both_architectures
@pytest.mark.parametrize(("platform", "version"), [("ios", "14.0"), ("ios", "16.0"), ("tvos", "16.0")])
def test_other_platforms_get_their_version(mac, platform, version):
    suffix = "-simulator" * (mac.arch == "x86_64")
    source = "int n = 1, *const at = &n; int value(void) { return *at; }"
    code = mac.c(source, f"--target={mac.arch}-apple-{platform}{version}{suffix}", "-w")
    target = "-arch", mac.arch, "-platform_version", platform + suffix, version, "17.0"
    stub = f"targets: [ {mac.arch}-{platform}{suffix} ]\ninstall-name: /usr/lib/libSystem.B.dylib"
    mac.write("libSystem.tbd", f"--- !tapi-tbd\ntbd-version: 4\n{stub}\n...\n")
    mac.ld(*target, "-dylib", code, "libSystem.tbd").check()
    library = mac.open("a.out")
    check_structure(library)
    assert library.command("LC_BUILD_VERSION")["minos"] == version
    assert library.pointer("_at") == "_n"
