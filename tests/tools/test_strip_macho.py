"""What `ligate strip` leaves of a Mach-O file still links and loads."""

import hashlib
import os
import struct

import pytest
from mac_toolchain import arm64_only, both_architectures, every_format
from toolchain import LIGATE

PROGRAM = r"""
    #include <stdio.h>
    static int counter;
    __attribute__((noinline)) static int local(void) { return ++counter; }
    __attribute__((visibility("hidden"))) int hidden(void) { return local(); }
    __attribute__((weak)) int weak(void) { return 40; }
    int global(void) { return hidden() + weak(); }
    int main(void) { local(); printf("%d\n", global()); }
"""


@pytest.fixture
def lld(mac):
    return mac.using(linker="lld")


def strip(mac, *arguments):
    return mac.run(LIGATE, "strip", *arguments)


def stripped(mac, file, *options):
    name = f"stripped{next(mac.numbers)}{os.path.splitext(file)[1]}"
    assert strip(mac, *options, file, "-o", name).check().stderr == ""
    return mac.open(name)


def names(mac, file):
    return set(mac.run("llvm-nm-19", "-j", "--defined-only", file).check().stdout.split())


def loader_view(image):
    """All that dyld reads, and the stubs' names."""
    tables = image.objdump(
        "--dyld-info", "--bind", "--lazy-bind", "--weak-bind", "--rebase", "--exports-trie"
    )
    text = image.objdump("--function-starts", "--data-in-code", "-s")
    indirect = [line.split()[::2] for line in image.objdump("--indirect-symbols").splitlines()[1:]]
    return sorted((tables + text).replace(image.path.name + ":", "").splitlines()), indirect


def signature_of(data):
    """The identifier, once every page's hash is found right."""
    start = data.rindex(b"\xfa\xde\x0c\x02")
    hashes, identifier, _, count, limit = struct.unpack_from(">5I", data, start + 16)
    pages = [data[at : min(at + 4096, limit)] for at in range(0, limit, 4096)]
    assert data[limit : limit + 4] == b"\xfa\xde\x0c\xc0"
    assert data[start + hashes :][: 32 * count] == b"".join(hashlib.sha256(page).digest() for page in pages)
    return data[start + identifier :].partition(b"\0")[0].decode()


@every_format
def test_program_keeps_what_dyld_reads(lld):
    program = lld.link(lld.c(PROGRAM, "-g"))
    after = stripped(lld, program)
    assert names(lld, after) == {"__mh_execute_header", "_weak"}
    assert program.stabs and not after.stabs
    assert loader_view(after) == loader_view(program)
    linkedit = after.segments["__LINKEDIT"]
    assert linkedit["fileoff"] + linkedit["filesize"] == len(after.data) < len(program.data)
    if lld.arch == "arm64":
        assert signature_of(after.data) == program.path.name


def test_levels(lld):
    program = lld.link(lld.c(PROGRAM, "-g"))
    everything = names(lld, program)
    without_debug = stripped(lld, program, "-S")
    assert (names(lld, without_debug), without_debug.stabs) == (everything, [])
    externals = {"__mh_execute_header", "_weak", "_global", "_main"}
    assert names(lld, stripped(lld, program, "-x")) == externals
    assert names(lld, stripped(lld, program, "--strip-unneeded")) == externals
    assert names(lld, stripped(lld, program, "-K", "_local")) == {"__mh_execute_header", "_weak", "_local"}
    assert names(lld, stripped(lld, program, "-N", "_local")) == everything - {"_local"}


@both_architectures
def test_library_keeps_its_exports(lld):
    library = lld.dylib(lld.c(PROGRAM.replace("main", "run"), "-g"))
    strip(lld, library).check()
    assert names(lld, library) == {"_run", "_global", "_weak"}
    assert "_run" in lld.link(lld.c("int run(void); int main(void) { run(); }"), library).imports


@both_architectures
def test_stripped_object_links_into_the_same_program(lld):
    object = lld.c(PROGRAM, "-g", "-O1")
    expected = loader_view(lld.link(object, "-dead_strip"))[0]
    for option, has_local in (("-S", True), ("-x", False), ("-s", False)):
        after = stripped(lld, object, option)
        assert not [name for name in after.sections if "DWARF" in name]
        assert ("_local" in names(lld, after), b"_local" in after.data) == (has_local, has_local)
        assert loader_view(lld.link(after, "-dead_strip"))[0] == expected


def test_local_code_after_a_weak_definition_that_loses_survives(lld):
    object = lld.asm("""
        .globl _weak; .weak_definition _weak
        _weak: ret
        _local: movl $0x12345678, %eax; ret
        .data
        .globl _pointer
        _pointer: .quad _local
    """)
    program = lld.link(lld.main(), lld.c("void weak(void) {}"), stripped(lld, object, "-x"))
    assert b"\xb8\x78\x56\x34\x12" in program.data


def test_alias_keeps_the_name_that_it_stands_for(lld):
    object = lld.asm("_local: ret\n.globl _alias\n_alias = _elsewhere")
    assert "_alias (indirect for _elsewhere)" in lld.run("llvm-nm-19", stripped(lld, object, "-x")).stdout


def test_universal_files_and_archives(lld):
    both = [lld.using(arch=arch) for arch in ("x86_64", "arm64")]
    objects = [each.c(PROGRAM, "-g") for each in both]
    programs = [each.link(object) for each, object in zip(both, objects, strict=True)]
    universal = stripped(lld, lld.universal(*programs))
    archive = stripped(lld, lld.universal(*map(lld.archive, objects), name="lib.a"), "-S")
    for each, program in zip(both, programs, strict=True):
        lld.run("llvm-lipo-19", universal, "-thin", each.arch, "-output", "slice").check()
        assert lld.open("slice").data == stripped(lld, program).data
        assert loader_view(each.link(archive, name="again")) == loader_view(program)
    assert b"__debug_info" not in archive.path.read_bytes()


@arm64_only
def test_loss_of_entitlements_is_announced(lld):
    program = lld.link(lld.c(PROGRAM))
    data = bytearray(program.data)
    start = data.rindex(b"\xfa\xde\x0c\xc0")
    data[start + 8 : start + 28] = struct.pack(">5I", 2, 0, 24, 5, 24)  # a second slot, with the same blob
    data[start + 24 : start + 28] = struct.pack(">I", 24)
    path = lld.write("entitled", bytes(data))
    assert "without the former entitlements; sign it again" in strip(lld, path, "-o", "out").check().stderr
    assert strip(lld, "-no_code_signature_warning", path).check().stderr == ""
    assert signature_of(path.read_bytes()) == program.path.name


def test_what_would_break_is_refused(lld):
    program = lld.link(lld.c(PROGRAM))
    unknown = program.data.replace(struct.pack("<II", 0x1B, 24), struct.pack("<II", 0x77, 24), 1)
    for contents, options, message in (
        (program.data, ["-N", "_printf"], "cannot remove _printf: a relocation or an indirect symbol"),
        (program.data, ["-R", "__text"], "in ELF only"),
        (program.data, ["-s", lld.write("kept.txt", "_main\n")], "use --keep-symbols"),
        (program.data, ["-d", lld.write("sources.txt", "main.c\n")], "-d takes no list"),
        (program.data + b"payload", [], "7 bytes follow its tables"),
        (program.data[:-9], [], "lies outside the file"),
        (unknown, [], "load command 0x77 is not supported"),
    ):
        path = lld.write("file", contents)
        result = strip(lld, *options, path)
        assert (result.status, message in result.stderr, path.read_bytes()) == (1, True, contents), result


@every_format
def test_stripped_program_and_library_run(lld):
    library = lld.dylib(stripped(lld, lld.c(PROGRAM.replace("main", "run"), "-g")))
    program = lld.link(lld.c("int run(void); int main(void) { run(); return 7; }", "-g"), library)
    strip(lld, program, library).check()
    result = program.run()
    assert (result.status, result.stdout) == (7, "42\n")


@both_architectures
def test_ligate_links_from_a_stripped_archive_and_its_program_can_be_stripped(mac):
    mac.run(LIGATE, "ar", "rc", "lib.a", mac.c(PROGRAM, "-g")).check()
    strip(mac, "lib.a").check()
    assert stripped(mac, mac.link("lib.a", "-dead_strip")).run().stdout == "42\n"


def test_objective_c_tables_keep_the_names_by_which_linkers_find_them(lld):
    source = "__attribute__((objc_root_class)) @interface A @end\n@implementation A -(void)method {} @end"
    after = names(lld, stripped(lld, lld.objc(source), "-x"))
    assert ("__OBJC_$_INSTANCE_METHODS_A" in after, "-[A method]" in after) == (True, False)
