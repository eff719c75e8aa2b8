"""Objects that compilers seldom make."""

import pytest
from mac_toolchain import both_architectures, x86_64_only

pytestmark = pytest.mark.ligate_only


@x86_64_only
def test_distance_to_an_absolute_symbol_is_refused_in_a_library(mac):
    user = mac.asm(".globl _f\n_f: leaq _fixed(%rip), %rax\nret")
    error = mac.link_error("-dylib", user, mac.asm(".globl _fixed\n_fixed = 0x1234"))
    assert "_fixed is absolute" in error


@both_architectures
def test_symbol_in_debug_information_cannot_be_used(mac):
    definition = mac.asm(".section __DWARF,__debug_extra,regular,debug\n.globl _lost\n_lost: .long 1")
    error = mac.link_error(mac.c("extern int lost; int main(void) { return lost; }"), definition)
    assert "_lost lies in a section that is not linked" in error


@x86_64_only
@pytest.mark.differs_in("ld64", reason="keeps a constant's local name")
def test_got_reference_with_an_addend_to_a_local_constant(mac):
    source = """
        .globl _main
        _main:
            xorl %eax, %eax
            cmpq $0, constant@GOTPCREL(%rip)
            setne %al
            ret
        .literal8
        constant: .quad 5
    """
    assert mac.link(mac.asm(source)).run().status == 1


@both_architectures
def test_undefined_warning_names_the_symbol(mac):
    image = mac.library("int absent(void); int f(void) { return absent(); }", "-undefined", "warning")
    assert "undefined symbol: _absent" in image.messages
    assert "_absent" in image.undefined


@both_architectures
def test_static_probes_are_not_enabled(mac):
    source = """
        void fire(int) __asm("___dtrace_probe$demo$start$v1$696e74");
        int enabled(void) __asm("___dtrace_isenabled$demo$start$v1");
        int main(void) {
            __asm volatile(".reference ___dtrace_typedefs$demo$v2");
            fire(7);
            return 40 + enabled();
        }
    """
    assert mac.link(mac.c(source)).run().status == 40
