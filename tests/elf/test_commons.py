"""Common symbols that are large, thread-local, or also defined by a shared library."""

import pytest
from toolchain import dynamic_kinds, every_kind


@pytest.mark.differs_in("lld", reason="it does not know large commons")
@dynamic_kinds
@pytest.mark.host_only
def test_large_common_stays_out_of_the_way_of_small_data(toolchain):
    source = """
        char big[3L << 30];
        int small, bump(void);
        int main() { big[sizeof big - 1] = small = 2; return bump() + small; }
    """
    main = toolchain.c(source, "-mcmodel=medium", "-fcommon")
    program = toolchain.link(main, toolchain.c("static int count; int bump(void) { return ++count; }"))
    assert program.run().status == 3
    assert (program.symbols["big"].section, program.symbols["small"].section) == (".lbss", ".bss")


@pytest.mark.differs_in("lld", reason="it puts them in .bss")
@every_kind
def test_thread_local_common(toolchain):
    common = toolchain.asm(".tls_common mine,4,4\n.tls_common other,64,32\n.comm plain,4,4")
    main = toolchain.c("""
        #include <pthread.h>
        extern __thread int mine, other[16];
        extern int plain;
        static void *change(void *unused) { mine = plain = 5; return 0; }
        int main() {
            pthread_t thread;
            mine = 2, other[0] = other[15] = 1;
            pthread_create(&thread, 0, change, 0), pthread_join(thread, 0);
            return mine + plain;
        }
    """)
    assert toolchain.link(main, common).run().status == 7


@pytest.mark.differs_in("lld", reason="its commons beat every shared definition")
@dynamic_kinds
def test_common_gives_way_to_the_initialized_variable_of_a_library(toolchain):
    library = toolchain.library("int value = 7; int get(void) { return value; }")
    main = toolchain.c(
        "int value, get(void); int main() { int old = value++; return 10 * old + get(); }", "-fcommon"
    )
    assert toolchain.link(main, library).run().status == 78


def test_common_is_as_large_as_a_library_expects(toolchain):
    library = toolchain.library("int values[100]; int get(void) { return values[0]; }")
    main = toolchain.c("int values[1], get(void); int main() { values[0] = 3; return get(); }", "-fcommon")
    program = toolchain.link(main, library)
    assert program.run().status == 3
    assert program.symbols["values"].size == 400
