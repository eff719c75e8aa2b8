"""RELRO, eager binding, the stack's permissions and GNU property notes."""

import signal

import pytest
from elf_file import covers
from elftools.elf.constants import P_FLAGS
from toolchain import both_compilers, dynamic_kinds, every_kind

DF_BIND_NOW, DF_1_NOW = 0x8, 0x1
FEATURE_1_AND, ISA_1_NEEDED = 0xC0000002, 0xC0008002
IBT, SHSTK = 1, 2
HELLO = '#include <stdio.h>\nint main() { puts("hello"); }'
WRITE_TO_RELRO = """
    int variable = 1;
    __attribute__((section(".data.rel.ro"))) int *pointer = &variable;
    int main(int argc, char **argv) {
        if (argc > 1) pointer = 0;
        return variable += 6;
    }
"""


@every_kind
def test_relro_makes_relocated_data_read_only_and_nothing_else(toolchain):
    program = toolchain.link(toolchain.c(WRITE_TO_RELRO), "-Wl,-z,relro")
    assert program.run().status == 7
    assert program.run("write").status == -signal.SIGSEGV


def test_norelro_leaves_it_writable(toolchain):
    program = toolchain.link(toolchain.c(WRITE_TO_RELRO), "-Wl,-z,norelro")
    assert program.run("write").status == 7
    assert not program.segments("PT_GNU_RELRO")


def test_relro_is_the_default_and_covers_the_tables_that_the_loader_fills(toolchain):
    program = toolchain.link(toolchain.c(WRITE_TO_RELRO))
    (relro,) = program.segments("PT_GNU_RELRO")
    for name in (".got", ".dynamic", ".init_array", ".fini_array", ".data.rel.ro"):
        assert covers(relro, program.sections[name]["sh_addr"]), name


@dynamic_kinds
def test_z_now_binds_at_load_time_and_protects_the_plt_slots(toolchain):
    program = toolchain.link(toolchain.c(HELLO), "-Wl,-z,relro,-z,now")
    assert program.output() == "hello\n"
    assert program.tag_value("DT_FLAGS") & DF_BIND_NOW
    assert program.tag_value("DT_FLAGS_1") & DF_1_NOW
    (relro,) = program.segments("PT_GNU_RELRO")
    slots = [program.sections[name] for name in (".got", ".got.plt") if name in program.sections]
    assert all(covers(relro, section["sh_addr"] + section["sh_size"] - 1) for section in slots)


@pytest.mark.parametrize(("options", "status"), [([], 7), (["-Wl,-z,now"], 127), (["-Wl,-z,now,-z,lazy"], 7)])
def test_function_that_is_never_called_must_exist_only_under_z_now(toolchain, options, status):
    library = toolchain.library("void vanishing(void) {}", name="libchanging.so")
    main = toolchain.c("void vanishing(void); int main(int argc) { if (argc > 1) vanishing(); return 7; }")
    program = toolchain.link(main, library, *options)
    toolchain.library("int other;", name="libchanging.so")
    assert program.run().status == status


def stack_is_executable(output):
    (stack,) = output.segments("PT_GNU_STACK")
    return bool(stack["p_flags"] & P_FLAGS.PF_X)


@every_kind
def test_stack_is_not_executable(toolchain):
    assert not stack_is_executable(toolchain.link(toolchain.c(HELLO)))


def test_shared_object_does_not_ask_for_an_executable_stack(toolchain):
    assert not stack_is_executable(toolchain.library("int value;"))


@pytest.mark.differs_in("bfd", reason="makes the stack executable")
@pytest.mark.host_only
def test_object_without_a_stack_note_does_not_make_the_stack_executable(toolchain):
    silent = toolchain.c("int value;")
    toolchain.run("objcopy", "--remove-section=.note.GNU-stack", silent).check()
    assert not stack_is_executable(toolchain.link(toolchain.c(HELLO), silent))


def test_last_of_execstack_and_noexecstack_decides(toolchain):
    main = toolchain.c(HELLO)
    assert stack_is_executable(toolchain.link(main, "-Wl,-z,noexecstack,-z,execstack"))
    assert not stack_is_executable(toolchain.link(main, "-Wl,-z,execstack,-z,noexecstack"))


def properties(output):
    """The properties that the loader sees: one note, of 4-byte values that are each padded to 8."""
    found = {}
    for segment in output.segments("PT_GNU_PROPERTY"):
        data = segment.data()
        words = [int.from_bytes(data[start : start + 4], "little") for start in range(0, len(data), 4)]
        assert words[:3] == [4, len(data) - 16, 5]
        found.update(zip(words[4::4], words[6::4], strict=True))
    return found


@pytest.mark.parametrize(
    ("protection", "features"), [("full", IBT | SHSTK), ("branch", IBT), ("return", SHSTK), ("none", 0)]
)
@pytest.mark.host_only
def test_output_has_the_cet_features_that_every_object_has(toolchain, protection, features):
    library = toolchain.ld_link(
        "-shared",
        toolchain.c("void first(void) {}", "-fcf-protection=full"),
        toolchain.c("void second(void) {}", f"-fcf-protection={protection}"),
    )
    assert properties(library).get(FEATURE_1_AND, 0) == features


@pytest.mark.differs_in("lld", reason="keeps only the CET features")
def test_output_needs_the_instruction_sets_that_any_object_needs(toolchain):
    def needing(level):
        return toolchain.asm(f"""
            .section .note.gnu.property,"a",@note
            .balign 8; .long 4, 16, 5; .asciz "GNU"; .long {ISA_1_NEEDED}, 4, {level}, 0
        """)

    library = toolchain.ld_link("-shared", needing(1), toolchain.c("int value;"), needing(2))
    assert properties(library)[ISA_1_NEEDED] == 3


@both_compilers
@dynamic_kinds
@pytest.mark.host_only
def test_program_built_with_cf_protection_runs(toolchain):
    # Without start files every input of the library has IBT, so its PLT must be fit for it.
    source = '#include <stdio.h>\nvoid greet(void) { printf("%d ", 7); puts("hello"); }'
    library = toolchain.shared(toolchain.c(source, "-fPIC", "-fcf-protection"), "-nostartfiles")
    assert properties(library)[FEATURE_1_AND] == IBT | SHSTK
    main = toolchain.c("void greet(void); int main() { greet(); }", "-fcf-protection")
    assert toolchain.link(main, library).output() == "7 hello\n"


@pytest.mark.host_only
def test_lazy_plt_slot_of_an_output_marked_ibt_points_at_a_landing_pad(toolchain):
    caller = toolchain.c("void imported(void); void f(void) { imported(); }", "-fPIC", "-fcf-protection")
    library = toolchain.ld_link("-shared", caller)
    (slot,) = library.sections[".rela.plt"].iter_relocations()
    first_target = int.from_bytes(library.read(slot["r_offset"], 8), "little")
    assert library.read(first_target, 4) == b"\xf3\x0f\x1e\xfa"  # endbr64
