"""Initializers are pointers beside opcodes, and offsets beside chains."""

import pytest
from mac_toolchain import both_encodings, every_format, opcodes_only


def announcing(mac, *names):
    function = '__attribute__((constructor)) static void {0}(void) {{ puts("{0}"); }}'
    return mac.c("int puts(const char *);" + "".join(map(function.format, names)))


@every_format
@pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=str)
def test_initializers_run_in_command_line_order(mac, strip):
    program = mac.link(announcing(mac, "b", "c"), mac.main(), announcing(mac, "a"), *strip)
    assert program.initializers == ["_b", "_c", "_a"]
    assert ("__TEXT,__init_offsets" in program.sections) == (mac.encoding == "chains")
    program.check_run("b\nc\na\n")


def test_order_file_does_not_reorder_initializers(mac):
    order = mac.write("order", "_b\n_a\n")
    program = mac.link(mac.main(), announcing(mac, "a"), announcing(mac, "b"), "-order_file", order)
    assert program.initializers == ["_a", "_b"]


@pytest.mark.parametrize(
    "encoding",
    ["opcodes", pytest.param("chains", marks=pytest.mark.differs_in("ld64", reason="runs members' last"))],
)
def test_members_initializers_run_where_their_archive_stands(mac):
    def member(name):
        source = (
            f'int puts(const char *); __attribute__((constructor)) void {name}(void) {{ puts("{name}"); }}'
        )
        return mac.c(source)

    archive = mac.archive(member("a"), member("unused"), member("b"))
    program = mac.link(archive, mac.main(), announcing(mac, "c"), "-u", "_b", "-u", "_a")
    assert program.initializers == ["_a", "_b", "_c"]


@every_format
def test_static_objects_are_built_and_destroyed_around_main(mac):
    noisy = """
        extern "C" int printf(const char *, ...);
        struct Noisy {
            int id;
            Noisy(int id) : id(id) { printf("+%d", id); }
            ~Noisy() { printf("-%d", id); }
        };
    """
    library = mac.dylib(mac.cxx(noisy + "Noisy first(1);"))
    program = mac.link(mac.cxx(noisy + 'Noisy second(2); int main() { printf(" main "); }'), library)
    assert len(program.initializers) == 1
    assert "__TEXT,__StaticInit" not in program.sections
    program.check_run("+1+2 main -2-1")


@every_format
def test_terminators_survive_dead_strip(mac):
    function = mac.c('int puts(const char *); void finish(void) { puts("end"); }')
    pointer = mac.asm(".section __DATA,__mod_term_func,mod_term_funcs\n.p2align 3\n.quad _finish")
    program = mac.link(mac.main(), function, pointer, "-dead_strip")
    (section,) = [each for each in program.sections.values() if each.type == "S_MOD_TERM_FUNC_POINTERS"]
    assert program.targets(section.name) == ["_finish"]
    program.check_run("end\n")


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_no_inits_rejects_an_initializer(mac):
    mac.link(mac.main(), "-no_inits")
    assert "initializer" in mac.link_error(mac.main(), announcing(mac, "a"), "-no_inits")


CONSTRUCTOR = '#include <stdio.h>\n__attribute__((constructor)) static void first(void) { puts("first"); }'


@both_encodings
@pytest.mark.differs_in("ld64", "lld", reason="turns the pointer into an offset, and fails")
def test_initializers_pointer_can_be_read_by_its_name(mac):
    source = """
        #include <stdio.h>
        static void second(void) { puts("second"); }
        __attribute__((used, section("__DATA,__mod_init_func"))) void (*volatile pointer)(void) = second;
        int main(void) { pointer(); }
    """
    mac.link(mac.c(CONSTRUCTOR), mac.c(source), "-dead_strip").check_run("first\nsecond\nsecond\n")


@both_encodings
@pytest.mark.differs_in("ld64", "lld", reason="leaves the section empty, with chains")
def test_initializers_can_be_walked_between_their_boundaries(mac):
    source = """
        extern void (*start[])(void) __asm("section$start$__DATA$__mod_init_func");
        extern void (*end[])(void) __asm("section$end$__DATA$__mod_init_func");
        int main(void) { for (void (**each)(void) = start; each < end; each++) (*each)(); }
    """
    mac.link(mac.c(CONSTRUCTOR), mac.c(source)).check_run("first\nfirst\n")


@opcodes_only
@pytest.mark.ligate_only
def test_plain_section_of_the_same_name_does_not_silence_initializers(mac):
    source = """
        #include <stdio.h>
        static void second(void) { puts("second"); }
        __attribute__((used, section("__DATA_CONST,__mod_init_func"))) static void (*pointer)(void) = second;
    """
    mac.link(mac.c(CONSTRUCTOR), mac.c(source), mac.main()).check_run("first\nsecond\n")
