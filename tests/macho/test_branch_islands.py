"""An arm64 branch reaches 128 MiB. Further ones go through islands."""

import pytest
from mac_toolchain import arm64_only, both_encodings

from .apple.facts import signed
from .structure import check_signature

pytestmark = arm64_only


def filler(mac, mebibytes):
    """Code that nothing runs, in atoms of 1 MiB. Naming one object many times spares the disk."""
    return [mac.asm(".p2align 2\nfiller: ret\n.space (1 << 20) - 4")] * mebibytes


def destination(image, address):
    """Where the branch at an address ends up. An island is a branch, or adrp, add and br."""
    while image.section_at(address).name == "__TEXT,__text":
        first, second, third = (image.integer(address + 4 * index, 4) for index in range(3))
        if first >> 26 & 0x1F == 0b00101:
            address += 4 * signed(first & 0x3FFFFFF, 26)
        elif first & 0x9F000000 == 0x90000000 and third & 0xFFFFFC1F == 0xD61F0000:
            pages = signed((first >> 5 & 0x7FFFF) << 2 | first >> 29 & 3, 21)
            address = (address & ~0xFFF) + (pages << 12) + (second >> 10 & 0xFFF)
        else:
            break
    return address


@both_encodings
def test_far_calls_reach_functions_and_stubs_in_both_directions(mac):
    start = """
        .globl _main, _near
        .p2align 2
        _main:
            stp x29, x30, [sp, -16]!
            bl _far
            bl _abs
            ldp x29, x30, [sp], 16
            ret
        _near:
            sub w0, w0, 8
            ret
    """
    end = ".globl _far\n.p2align 2\n_far: mov w0, 1\nnop\nb _near"
    program = mac.link(mac.asm(start), *filler(mac, 130), mac.asm(end))
    main, far = program.address("_main"), program.address("_far")
    assert far - main > 128 << 20
    reached = [destination(program, place) for place in (main + 4, main + 8, far + 8)]
    assert list(map(program.describe, reached)) == ["_far", "stub _abs", "_near"]
    check_signature(program)
    program.check_run(status=7)
    program.path.unlink()


@pytest.mark.differs_in("ld64", "lld", reason="loses the addend")
def test_far_calls_to_one_symbol_keep_their_addends(mac):
    start = mac.asm(".globl _main\n.p2align 2\n_main: b _far + 4\nb _far")
    program = mac.link(start, *filler(mac, 130), mac.asm(".globl _far\n.p2align 2\n_far: nop\nret\nnop\nnop"))
    reached = [destination(program, program.address("_main") + offset) for offset in (0, 4)]
    assert list(map(program.describe, reached)) == ["_far+4", "_far"]
    program.path.unlink()


def test_far_calls_reach_selector_stubs(mac):
    caller = mac.asm('.globl _main\n.p2align 2\n_main: bl "_objc_msgSend$count"\nret')
    program = mac.link(caller, *filler(mac, 130), "-lobjc")
    assert program.section_at(destination(program, program.address("_main"))).name == "__TEXT,__objc_stubs"
    program.path.unlink()


def test_call_crosses_several_ranges(mac):
    start = mac.asm(".globl _main, _near\n.p2align 2\n_main: b _far\n_near: mov w0, 7\nret")
    program = mac.link(start, *filler(mac, 270), mac.asm(".globl _far\n.p2align 2\n_far: nop\nb _near"))
    assert destination(program, program.address("_main")) == program.address("_far")
    assert destination(program, program.address("_far") + 4) == program.address("_near")
    program.check_run(status=7)
    program.path.unlink()


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_no_branch_islands_makes_a_far_call_an_error(mac):
    inputs = mac.asm(".globl _main\n.p2align 2\n_main: b _far"), *filler(mac, 130)
    messages = mac.link_error(*inputs, mac.asm(".globl _far\n.p2align 2\n_far: ret"), "-no_branch_islands")
    assert "range" in messages
    assert "_far" in messages
