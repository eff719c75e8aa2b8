"""Raw images, files without section headers, compressed sections and separate debug files."""

import random
import zlib

import pytest
import zstandard
from elftools.elf.constants import SH_FLAGS
from toolchain import cross_targets, every_kind

from elf.test_debug_info import assert_debuggable, objects


def stored_bytes(program, name):
    section = program.sections[name]
    return program.bytes[section["sh_offset"] :][: section["sh_size"]]


def is_compressed(program, name):
    return bool(program.sections[name]["sh_flags"] & SH_FLAGS.SHF_COMPRESSED)


def expand(program, name):
    stored = stored_bytes(program, name)
    assert is_compressed(program, name)
    word = program.elf.elfclass // 8
    header_size = 3 * word
    if stored[0] == 1:
        contents = zlib.decompress(stored[header_size:])  # which verifies the checksum
    else:
        reader = zstandard.ZstdDecompressor().stream_reader(stored[header_size:], read_across_frames=True)
        contents = reader.read()
    assert len(contents) == int.from_bytes(stored[word : 2 * word], "little")
    return contents


@pytest.mark.parametrize(
    ("method", "number"),
    [("zlib", 1), ("zstd", 2), pytest.param("zlib-gabi", 1, marks=pytest.mark.differs_in("lld"))],
)
@pytest.mark.host_only
def test_gdb_reads_compressed_debug_information(toolchain, method, number):
    program = toolchain.link(*objects(toolchain, "-g3"), f"-Wl,--compress-debug-sections={method}")
    assert is_compressed(program, ".debug_str")
    assert stored_bytes(program, ".debug_str")[0] == number
    assert_debuggable(toolchain, program)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_section_compressed_in_many_shards_expands_to_the_plain_one(toolchain, method):
    toolchain.write("noise", bytes(random.Random(1).choices(b"\0\xff\xfeabc", k=600_001)))
    piece = '.section .debug_big,"",@progbits\n.dc.a main\n.incbin "noise"\n'
    gap = '.section .debug_big,"",@progbits\n.p2align 21\n.byte 1\n'
    inputs = [toolchain.c("int main() {}"), toolchain.asm(piece), toolchain.asm(gap), toolchain.asm(piece)]
    plain = toolchain.link(*inputs)
    one, many = (
        toolchain.link(*inputs, f"-Wl,--compress-debug-sections={method}", *threads)
        for threads in ([["-Wl,--threads=1"], ["-Wl,--threads=4"]] if toolchain.linker != "bfd" else [[], []])
    )
    assert expand(one, ".debug_big") == stored_bytes(plain, ".debug_big")
    assert one.bytes == many.bytes
    assert one.run().status == 0


@cross_targets
def test_other_targets_compress_too(toolchain):
    inputs = objects(toolchain, "-g3")
    plain, small = (
        toolchain.link(*inputs, f"-Wl,--compress-debug-sections={way}") for way in ("none", "zlib")
    )
    assert is_compressed(small, ".debug_str")
    assert small.sections[".debug_str"].data() == plain.sections[".debug_str"].data()


def test_section_that_would_grow_stays_plain(toolchain):
    tiny = toolchain.asm('.section .debug_tiny,"",@progbits\n.byte 7')
    program = toolchain.link(toolchain.c("int main() {}"), tiny, "-Wl,--compress-debug-sections=zlib")
    assert stored_bytes(program, ".debug_tiny") == b"\7"


@pytest.mark.differs_in("bfd", reason="it has no --compress-sections")
def test_compress_sections_follows_the_last_matching_rule(toolchain):
    source = "".join(f'.section .my{name},"",@progbits\n.zero 999\n' for name in "ab")
    rules = "-Wl,--compress-sections=.my*=zlib:9", "-Wl,--compress-sections=.myb=none"
    program = toolchain.link(toolchain.c("int main() {}"), toolchain.asm(source), *rules)
    assert expand(program, ".mya") == stored_bytes(program, ".myb") == bytes(999)


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--compress-debug-sections=zlib-gnu", "obsolete"),
        ("--compress-debug-sections=lzma", "expected none, zlib"),
        ("--compress-sections=zlib", "expected GLOB=METHOD"),
        ("--compress-sections=*=zlib:10", "highest level"),
        ("--oformat=srec", "expected binary, elf"),
        ("--oformat=elf32-i386", "this link makes elf64-x86-64"),
        ("--oformat=binary -r", "cannot be used with"),
        ("--debug-names", "not supported"),
        ("--separate-debug-file=failed", "is the output itself"),
        ("--separate-debug-file=missing/debug", "cannot write missing/debug"),
        ("--separate-debug-file --oformat=binary", "cannot be used with"),
    ],
)
@pytest.mark.host_only
def test_impossible_request_is_refused(toolchain, options, message):
    inputs = toolchain.start(), toolchain.c("int main() {}")
    assert message in toolchain.ld_error(*inputs, *options.split())


@pytest.mark.ligate_only
@every_kind
@pytest.mark.host_only
def test_gdb_finds_the_separate_debug_file(toolchain):
    options = "-Wl,--separate-debug-file,--build-id,--compress-debug-sections=zlib"
    program = toolchain.link(*objects(toolchain, "-g"), options, name="program")
    debug = toolchain.open("program.dbg")
    assert not {".debug_info", ".symtab", ".strtab"} & set(program.sections)
    assert debug.sections[".text"]["sh_type"] == "SHT_NOBITS"
    assert debug.symbols["area"].section == ".text"
    assert stored_bytes(debug, ".note.gnu.build-id") == stored_bytes(program, ".note.gnu.build-id")
    assert any(stored_bytes(program, ".note.gnu.build-id")[16:])
    checksum = zlib.crc32(debug.bytes).to_bytes(4, "little")
    assert stored_bytes(program, ".gnu_debuglink") == b"program.dbg\0" + checksum
    assert_debuggable(toolchain, program)


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_failed_link_leaves_no_debug_file(toolchain):
    overflow = toolchain.asm(".globl _start; _start: .byte _start")
    toolchain.ld_error(overflow, "--separate-debug-file")
    assert not [path for path in toolchain.directory.iterdir() if path.suffix not in (".o", ".s")]


@pytest.mark.differs_in("bfd", "lld", reason="their raw images have a layout of their own")
@pytest.mark.parametrize("kind", ["static"])
@pytest.mark.host_only
def test_raw_image_is_what_objcopy_makes_of_the_program(toolchain):
    source = 'int zero[999], one = 1; const char *text = "text"; int main() { return one + *zero + *text; }'
    inputs = toolchain.start(), toolchain.c(source, "-g")
    program = toolchain.ld_link(*inputs)
    toolchain.run("objcopy", "-O", "binary", program, "expected").check()
    toolchain.ld(*inputs, "--oformat", "binary", "-o", "image").check()
    assert (toolchain.directory / "image").read_bytes() == (toolchain.directory / "expected").read_bytes()


@pytest.mark.parametrize("by_script", [False, True])
def test_raw_image_follows_load_addresses(toolchain, by_script):
    layout = """SECTIONS {
        .text 0x1000 : { *(.text) BYTE(2) }
        .data 0x20000000 : AT(0x1008) { *(.data) }
        .bss : { *(.bss) }
        /DISCARD/ : { *(*) }
    }"""
    script = toolchain.write("rom.ld", ("OUTPUT_FORMAT(binary)\n" if by_script else "") + layout)
    code = toolchain.asm(".globl _start; _start: .byte 1; .data; item: .long item; .bss; .zero 64")
    toolchain.ld(code, "-T", script, *([] if by_script else ["--oformat=binary"]), "-o", "image").check()
    assert (toolchain.directory / "image").read_bytes() == b"\1\2" + bytes(6) + b"\0\0\0\x20"


@pytest.mark.host_only
def test_output_format_may_name_the_target(toolchain):
    inputs = toolchain.start(), toolchain.c("int main() { return 3; }")
    assert toolchain.ld_link(*inputs, "--oformat=elf64-x86-64").run().status == 3


@pytest.mark.ligate_only
def test_program_without_section_headers_runs(toolchain):
    main = toolchain.c('#include <stdio.h>\nint main() { puts("bare"); }', "-g")
    toolchain.drive(main, "-Wl,-z,nosectionheader", "-o", "bare").check()
    program = toolchain.open("bare")
    assert [program.elf[field] for field in ("e_shoff", "e_shnum", "e_shstrndx")] == [0, 0, 0]
    assert len(program.bytes) == max(
        each["p_offset"] + each["p_filesz"] for each in program.segments("PT_LOAD")
    )
    assert program.output() == "bare\n"
