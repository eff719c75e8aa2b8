"""An input that cannot be used is named, with the cause."""

import pytest

pytestmark = pytest.mark.ligate_only

CALL_VALUE = "int value(void); int main() { return value(); }"
VALUE_7 = "int value(void) { return 7; }"


def error_for(toolchain, *inputs):
    return toolchain.ld_error(toolchain.start(), toolchain.c(CALL_VALUE), *inputs)


def assert_names(messages, name, *causes):
    assert name in messages
    assert any(cause in messages for cause in causes), messages


def foreign_object(toolchain, triple):
    return toolchain.using(compiler="clang", kind="no-pie").c(VALUE_7, f"--target={triple}", name="foreign")


def test_missing_file(toolchain):
    assert_names(error_for(toolchain, "absent.o"), "absent.o", "No such file")


def test_missing_library(toolchain):
    assert "cannot find -lfoo" in error_for(toolchain, "-L.", "-lfoo")


def test_shared_library_is_not_found_under_bstatic(toolchain):
    toolchain.library(VALUE_7, name="libfoo.so")
    assert "cannot find -lfoo" in error_for(toolchain, "-L.", "-Bstatic", "-lfoo")


def test_missing_member_of_a_thin_archive(toolchain):
    member = toolchain.c(VALUE_7, name="vanished")
    archive = toolchain.archive(member, thin=True)
    member.unlink()
    assert_names(error_for(toolchain, archive), "vanished.o", "No such file")


def test_folder_given_as_an_input(toolchain):
    (toolchain.directory / "folder.o").mkdir()
    assert_names(error_for(toolchain, "folder.o"), "folder.o", "directory", "not an object file")


@pytest.mark.parametrize("length", [5, 40, 64, 300, -1])
def test_truncated_object(toolchain, length):
    short = toolchain.write("short.o", toolchain.c(VALUE_7).read_bytes()[:length])
    assert_names(error_for(toolchain, short), "short.o", "truncated", "damaged")


@pytest.mark.parametrize("length", [30, 100, -100])
def test_truncated_archive(toolchain, length):
    short = toolchain.write("short.a", toolchain.archive(toolchain.c(VALUE_7)).read_bytes()[:length])
    assert_names(error_for(toolchain, short), "short.a", "truncated", "damaged")


@pytest.mark.parametrize("length", [40, 1000, -100])
def test_truncated_shared_object(toolchain, length):
    short = toolchain.write("short.so", toolchain.library(VALUE_7).bytes[:length])
    assert_names(error_for(toolchain, short), "short.so", "truncated", "damaged")


def with_bytes(toolchain, original, offset, replacement):
    data = original.bytes[:offset] + replacement + original.bytes[offset + len(replacement) :]
    return toolchain.write("bad.o", data)


@pytest.mark.parametrize(
    ("section", "offset", "replacement"),
    [
        pytest.param(".rela.text", 0, b"\xff\xff\xff\x7f", id="relocation outside its section"),
        pytest.param(".rela.text", 12, b"\xff\xff\xff\x00", id="relocation against no symbol"),
        pytest.param(".symtab", -48, b"\xff\xff\xff\x7f", id="name outside the string table"),
        pytest.param(".symtab", -42, b"\x00\x70", id="symbol in no section"),
    ],
)
@pytest.mark.host_only
def test_damaged_table(toolchain, section, offset, replacement):
    # The symbol table ends with `value`, then `main`.
    original = toolchain.open(toolchain.asm(".globl value, main; value: jmp main"))
    table = original.sections[section]
    bad = with_bytes(toolchain, original, table["sh_offset"] + offset % table["sh_size"], replacement)
    assert_names(error_for(toolchain, bad), "bad.o", "truncated", "damaged")


@pytest.mark.host_only
def test_unknown_relocation_type(toolchain):
    original = toolchain.open(toolchain.asm(".globl value; value: jmp main"))
    bad = with_bytes(toolchain, original, original.sections[".rela.text"]["sh_offset"] + 8, b"\xc8")
    assert_names(error_for(toolchain, bad), "bad.o", "relocation")


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.host_only
def test_damaged_compressed_section(toolchain, compression):
    path = toolchain.asm('.globl value; value: ret; .section .debug_info,""; .fill 5000, 1, 7')
    toolchain.run("objcopy", f"--compress-debug-sections={compression}", path).check()
    original = toolchain.open(path)
    bad = with_bytes(toolchain, original, original.sections[".debug_info"]["sh_offset"] + 24, b"\xff" * 8)
    assert_names(error_for(toolchain, bad), "bad.o", "truncated", "damaged")


@pytest.mark.parametrize(
    "content",
    [b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"int value(void) { return 7; }\n"],
    ids=["image", "source code"],
)
def test_file_that_is_no_object(toolchain, content):
    assert_names(error_for(toolchain, toolchain.write("other.o", content)), "other.o", "not an object file")


@pytest.mark.parametrize("triple", ["x86_64-apple-macos11", "x86_64-pc-windows-msvc"])
def test_object_of_another_format(toolchain, triple):
    messages = error_for(toolchain, foreign_object(toolchain, triple))
    assert_names(messages, "foreign.o", "not an object file", "Mach-O", "COFF")


@pytest.mark.parametrize(
    "triple", ["aarch64-linux-gnu", "i686-linux-gnu", "x86_64-linux-gnux32", "powerpc64-linux-gnu"]
)
@pytest.mark.host_only
def test_object_for_another_architecture(toolchain, triple):
    assert_names(error_for(toolchain, foreign_object(toolchain, triple)), "foreign.o", "x86-64")


@pytest.mark.host_only
def test_archive_member_for_another_architecture(toolchain):
    archive = toolchain.archive(foreign_object(toolchain, "aarch64-linux-gnu"), name="lib.a")
    assert_names(error_for(toolchain, archive), "lib.a(foreign.o)", "x86-64")


@pytest.mark.host_only
def test_shared_object_for_another_architecture(toolchain):
    foreign = foreign_object(toolchain, "aarch64-linux-gnu")
    library = toolchain.using(linker="lld").ld_link("-shared", foreign, name="foreign.so")
    assert_names(error_for(toolchain, library), "foreign.so", "x86-64")


def test_executable_given_as_an_input(toolchain):
    program = toolchain.ld_link("-e", "value", toolchain.c(VALUE_7), name="finished")
    assert "finished" in error_for(toolchain, program)
