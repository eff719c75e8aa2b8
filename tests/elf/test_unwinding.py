""".eh_frame, and the sorted index of it in .eh_frame_hdr."""

import struct

import pytest
from elftools.dwarf.callframe import CIE, FDE
from toolchain import every_kind


def frames(program, entry_type):
    return [entry for entry in program.elf.get_dwarf_info().EH_CFI_entries() if isinstance(entry, entry_type)]


def functions_with_frames(program):
    return [frame["initial_location"] for frame in frames(program, FDE)]


@every_kind
def test_backtrace_walks_through_every_object(toolchain):
    program = toolchain.link(
        toolchain.c("int inner(void); int outer(void) { return inner() + 1; }"),
        toolchain.using(compiler="clang").c("int outer(void); int main() { outer(); }"),
        toolchain.c("""
            #include <stdio.h>
            #include <unwind.h>
            int inner(void), outer(void), main();
            static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
                void *start = (void *)_Unwind_GetRegionStart(context);
                printf(start == inner ? "inner " : start == outer ? "outer " : start == main ? "main " : "");
                return start == main ? _URC_END_OF_STACK : _URC_NO_REASON;
            }
            int inner(void) { return _Unwind_Backtrace(visit, 0); }
        """),
    )
    assert program.output() == "inner outer main "


def test_eh_frame_hdr_indexes_every_frame_in_address_order(toolchain):
    # The first function goes to a later section, so the frames do not come sorted.
    program = toolchain.link(
        toolchain.c('__attribute__((section("late"))) void first(void) {} void second(void) {}'),
        toolchain.c("int main() {}"),
    )
    header, table = program.sections[".eh_frame_hdr"], program.sections[".eh_frame"]
    assert [segment["p_vaddr"] for segment in program.segments("PT_GNU_EH_FRAME")] == [header["sh_addr"]]
    version_and_encodings, pointer, count = struct.unpack_from("<4siI", header.data())
    assert version_and_encodings == b"\x01\x1b\x03\x3b"
    assert header["sh_addr"] + 4 + pointer == table["sh_addr"]
    rows = struct.iter_unpack("<ii", header.data()[12 : 12 + 8 * count])
    indexed = [(header["sh_addr"] + function, header["sh_addr"] + frame) for function, frame in rows]
    expected = [(each["initial_location"], table["sh_addr"] + each.offset) for each in frames(program, FDE)]
    assert indexed == sorted(expected)
    assert {program.symbols[name].value for name in ("first", "second", "main")} <= dict(indexed).keys()


def test_eh_frame_hdr_is_written_only_on_request(toolchain):
    inputs = toolchain.start(), toolchain.c("int main() {}")
    assert not toolchain.ld_link(*inputs).segments("PT_GNU_EH_FRAME")
    assert toolchain.ld_link(*inputs, "--eh-frame-hdr").segments("PT_GNU_EH_FRAME")


@pytest.mark.parametrize("kind", ["no-pie"])  # on i386, a PIE has helpers with records of their own
def test_equal_cies_are_stored_once(toolchain):
    objects = [toolchain.c(f"void {name}(void) {{}}") for name in ("a", "b", "main")]
    program = toolchain.ld_link(toolchain.start(), *objects)
    assert (len(frames(program, CIE)), len(frames(program, FDE))) == (1, 3)


def test_cies_that_differ_only_in_their_personality_stay_apart(toolchain):
    cleaning = toolchain.c(
        """
        extern int total;
        void fail(void);
        static void add(int *amount) { total += *amount; }
        void relay(void) { __attribute__((cleanup(add))) int amount = 3; fail(); }
        """,
        "-fexceptions",
    )
    catching = toolchain.cxx("""
        extern "C" { int total; void relay(); void fail() { throw 4; } }
        int main() { try { relay(); } catch (int amount) { return total + amount; } }
    """)
    assert toolchain.link(cleaning, catching).run().status == 7


@pytest.mark.parametrize("flags", [[], ["--gc-sections"]], ids=["comdat", "gc"])
@pytest.mark.parametrize("kind", ["no-pie"])
def test_frames_of_dropped_functions_are_dropped(toolchain, flags):
    header = 'extern "C" inline int shared() { return 7; }'
    program = toolchain.ld_link(
        toolchain.start(),
        toolchain.cxx(header + "int main() { return shared(); }", "-ffunction-sections"),
        toolchain.cxx(header + 'extern "C" int spare() { return shared(); }', "-ffunction-sections"),
        *flags,
    )
    assert program.run().status == 7
    kept = ["main", "shared"] if flags else ["main", "shared", "spare"]
    assert sorted(functions_with_frames(program)) == sorted(program.symbols[name].value for name in kept)
