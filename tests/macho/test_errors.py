"""A link that cannot give a right program fails, and says what, where and why."""

import re

import pytest
from mac_toolchain import arm64_only, both_architectures, both_encodings, every_format, x86_64_only


def details(messages, headline):
    """The ">>>" lines of the one error that has this headline."""
    (found,) = re.findall(rf"error: {re.escape(headline)}\n((?:>>>.*\n)*)", messages)
    return found


@both_architectures
def test_undefined_symbol_names_its_users(mac):
    source = (
        "int absent(void); int before() { return 1; } static int culprit() { return absent(); "
        "} int main() { return culprit(); }"
    )
    member = mac.c("int absent(void); int (*pointer)(void) = absent;", name="member")
    messages = mac.link_error(
        mac.c(source, name="caller"), "-force_load", mac.archive(member, name="libparts.a")
    )
    for word in "_absent", "_culprit", "caller.o", "member.o", "libparts.a":
        assert word in messages
    assert "_before" not in messages


@pytest.mark.ligate_only
def test_every_undefined_symbol_is_reported_once(mac):
    names = [f"absent{number}" for number in range(40)]
    calls = "".join(f"void {name}(void); {name}();" for name in names)
    messages = mac.link_error(
        mac.c(f"int main() {{ {calls} }}", name="a"), mac.c(f"void f() {{ {calls} }}", name="b")
    )
    assert sorted(re.findall(r"undefined symbol: _(\w+)", messages)) == sorted(names)
    assert re.findall(r"\b[ab]\.o", details(messages, "undefined symbol: _absent7")) == ["a.o", "b.o"]


def test_cxx_names_are_demangled_on_request(mac):
    main = mac.cxx("namespace shapes { int area(double); } int main() { return shapes::area(1); }")
    assert "shapes::area(double)" in mac.link_error(main, "-demangle")


def test_missing_entry_point(mac):
    assert "_main" in mac.link_error(mac.c("int other;"))
    assert "_begin" in mac.link_error(mac.main(), "-e", "_begin")


@pytest.mark.parametrize("kind", ["-dylib", "-bundle"])
def test_libraries_may_not_have_undefined_symbols_either(mac, kind):
    assert "_absent" in mac.link_error(kind, mac.c("extern int absent; int *pointer = &absent;"))


@pytest.mark.parametrize("flags", [[], ["-fvisibility=hidden"]], ids=str)
def test_every_duplicate_names_both_definitions(mac, flags):
    source = "int data = 1; int function(void) { return 1; }"
    messages = mac.link_error(mac.main(), mac.c(source, name="first"), mac.c(source, *flags, name="second"))
    for word in "duplicate symbol", "_data", "_function", "first.o", "second.o":
        assert word in messages


def test_member_that_is_needed_can_bring_a_duplicate(mac):
    archive = mac.archive(mac.c("int needed, main(void) ; int main(void) { return 1; }", name="member"))
    messages = mac.link_error(mac.main(), archive, "-u", "_needed")
    assert "duplicate symbol" in messages
    assert "member.o" in messages


@pytest.mark.ligate_only
def test_duplicate_and_undefined_symbols_are_reported_together(mac):
    messages = mac.link_error(mac.main(), mac.main(), mac.c("extern int absent; int *pointer = &absent;"))
    assert "duplicate symbol: _main" in messages
    assert "undefined symbol: _absent" in messages


@pytest.mark.ligate_only
def test_control_characters_of_a_name_do_not_reach_the_terminal(mac):
    source = mac.c("extern int absentXX; int *pointer = &absentXX;")
    hostile = mac.write("odd.o", source.read_bytes().replace(b"absentXX", b"abs\x1b[31m"))
    assert "\x1b" not in mac.link_error(mac.main(), hostile)


# References that cannot be made


@x86_64_only
def test_displacement_out_of_range(mac):
    code = mac.asm(".globl _main\n_main: leaq _beyond(%rip), %rax\nret", name="user")
    data = mac.asm(
        ".zerofill __DATA,__bss,_huge,3 << 30\n.globl _beyond\n.zerofill __DATA,__bss,_beyond,3 << 30"
    )
    messages = mac.link_error(code, data)
    assert "range" in messages
    assert "_beyond" in messages


@arm64_only
@pytest.mark.differs_in("lld", reason="does not notice")
def test_page_out_of_range(mac):
    code = mac.asm(".globl _main\n.p2align 2\n_main: adrp x0, _beyond@PAGE\nret")
    fill = [
        mac.asm(f".globl {name}\n.zerofill __DATA,__bss,{name},3 << 30") for name in ("_a", "_b", "_beyond")
    ]
    messages = mac.link_error(code, *fill)
    assert "range" in messages
    assert "_beyond" in messages


@both_architectures
@pytest.mark.ligate_only
def test_difference_out_of_range(mac):
    data = mac.asm(".data\n_here: .long _beyond - _here\n.zerofill __LAST,__zeros,_beyond,8")
    fill = [mac.asm(f".globl {name}\n.zerofill __DATA,__bss,{name},3 << 30") for name in ("_a", "_b")]
    assert "range" in mac.link_error(mac.main(), data, *fill)


@arm64_only
def test_scaled_load_of_a_misaligned_symbol(mac):
    code = ".globl _main\n.p2align 2\n_main: adrp x0, _odd@PAGE\nldr x0, [x0, _odd@PAGEOFF]\nret"
    messages = mac.link_error(
        mac.asm(code), mac.asm(".data\n.p2align 3\n.byte 0\n.globl _odd\n_odd: .quad 0")
    )
    assert "align" in messages


@every_format
@pytest.mark.parametrize("target", ["_main", "_puts"])
@pytest.mark.differs_in("ld64", reason="mostly makes a program that cannot load")
@pytest.mark.differs_in("lld", reason="accepts it")
def test_pointer_in_a_read_only_segment(mac, target):
    messages = mac.link_error(
        "-dylib", mac.main(), mac.asm(f".const\n.p2align 3\n_culprit: .quad {target}", name="holder")
    )
    assert "holder.o" in messages


@both_architectures
@pytest.mark.differs_in("lld", reason="accepts it on arm64")
def test_direct_reference_to_imported_data(mac):
    code = {
        "x86_64": "leaq _environ(%rip), %rax",
        "arm64": "adrp x0, _environ@PAGE\nadd x0, x0, _environ@PAGEOFF",
    }
    assert "_environ" in mac.link_error(mac.asm(f".globl _main\n.p2align 2\n_main: {code[mac.arch]}\nret"))


@both_architectures
@both_encodings
@pytest.mark.differs_in("lld", reason="accepts it with chained fixups")
def test_32_bit_pointer(mac):
    assert "holder.o" in mac.link_error(mac.main(), mac.asm(".data\n_culprit: .long _main", name="holder"))


# Inputs that do not belong


def test_missing_inputs_are_named(mac):
    assert "absent.o" in mac.link_error(mac.main(), "absent.o")
    assert "absent" in mac.link_error(mac.main(), "-labsent")
    assert "Absent" in mac.link_error(mac.main(), "-framework", "Absent")
    assert "absent.bin" in mac.link_error(mac.main(), "-sectcreate", "__A", "__b", "absent.bin")


@both_architectures
def test_object_of_the_other_architecture_is_named(mac):
    other = mac.using(arch="arm64" if mac.arch == "x86_64" else "x86_64")
    assert "stranger.o" in mac.link_error(other.c("int main(void) { return 0; }", name="stranger"))


def test_object_for_another_platform_is_named(mac):
    stranger = mac.c("int other;", f"--target={mac.arch}-apple-ios15-simulator", "-w", name="stranger")
    assert "stranger.o" in mac.link_error(mac.main(), stranger)


def test_object_for_a_newer_system_draws_a_warning(mac):
    newer = mac.c("int other;", f"--target={mac.arch}-apple-macos14", name="newer")
    assert "newer.o" in mac.link(mac.main(), newer).messages
    assert mac.link(mac.main(), newer, "-w").messages == ""
    assert "newer.o" in mac.link_error(mac.main(), newer, "-fatal_warnings")


@pytest.mark.parametrize("kind", ["link", "bundle"])
def test_program_or_bundle_is_not_a_library(mac, kind):
    image = getattr(mac, kind)(mac.main(), name="stranger")
    assert "stranger" in mac.link_error(mac.main(), image)


@pytest.mark.ligate_only
def test_elf_object_is_named(mac):
    assert "stranger.o" in mac.link_error(
        mac.c("int main() {}", "--target=x86_64-linux-gnu", "-w", name="stranger")
    )


@pytest.mark.ligate_only
def test_more_sections_than_a_symbol_can_name(mac):
    def sections(first):
        return mac.asm(
            "".join(f".section __DATA,__s{i}\n_s{i}: .byte 1\n" for i in range(first, first + 150))
        )

    result = mac.ld(*mac.target_flags, mac.main(), sections(0), sections(150), "-lSystem")
    assert result.status == 1
    assert "section" in result.stderr


@pytest.mark.ligate_only
def test_file_of_the_wrong_kind_is_named_even_without_an_architecture(mac):
    assert "main.c: not a Mach-O file" in mac.ld_error(mac.write("main.c", "int main;"))


@pytest.mark.ligate_only
def test_missing_sdk_is_the_cause_of_a_missing_libsystem(mac):
    main = mac.main()
    assert "name a macOS SDK with -syslibroot" in mac.ld_error(main, "-Z", "-lSystem")
    assert "names nowhere, which is no folder" in mac.ld_error(main, "-syslibroot", "nowhere", "-lSystem")


@pytest.mark.ligate_only
def test_missing_start_up_object_points_to_the_deployment_target(mac):
    assert "-mmacosx-version-min" in mac.link_error(mac.main(), "-lcrt1.o")
