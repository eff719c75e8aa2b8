"""Thread-local variables: descriptors, and the template that they point into."""

import pytest
from mac_toolchain import both_architectures, every_format

IN_TWO_THREADS = """
    #include <pthread.h>
    long work(void);
    static void *thread(void *unused) { return (void *)work(); }
    int main(void) {
        pthread_t other;
        void *result;
        long first = work();
    #ifdef __x86_64__
        pthread_create(&other, 0, thread, 0);
        pthread_join(other, &result);
    #else  // The emulator has one thread.
        result = (void *)first;
    #endif
        return (long)result == first && work() != first ? first : 0;
    }
"""


def template_offset(image, name):
    """Where a descriptor says that its variable is, and where the symbol table does."""
    kinds = "S_THREAD_LOCAL_REGULAR", "S_THREAD_LOCAL_ZEROFILL"
    start = min(section.address for section in image.sections.values() if section.type in kinds)
    return image.integer(image.address(name) + 16), image.address(f"{name}$tlv$init") - start


@every_format
def test_each_thread_has_its_own_variables(mac):
    user = """
        extern __thread int set, zeroed[100];
        static __thread char own = 2;
        long work(void) { return ++set + ++zeroed[99] + ++own; }
    """
    owner = "int data = 1, plain[50]; __thread int set = 2, zeroed[100];"
    program = mac.link(mac.c(IN_TWO_THREADS), mac.c(user), mac.c(owner))
    assert "MH_HAS_TLV_DESCRIPTORS" in program.header.flags
    assert program.exports["_set"].flags == {"per-thread"}
    for name in "_set", "_zeroed", "_own":
        assert program.pointer(name) == "__tlv_bootstrap from libSystem"
        assert program.pointer(name, 16) is None
        recorded, expected = template_offset(program, name)
        assert recorded == expected
    program.check_run(status=7)


@every_format
def test_variable_of_a_library_is_reached_through_a_pointer(mac):
    library = mac.library("__thread int shared = 6;", name="libowner.dylib")
    user = mac.c("extern __thread int shared; long work(void) { return ++shared; }")
    program = mac.link(mac.c(IN_TWO_THREADS), user, library)
    assert "_shared from libowner" in program.targets()
    assert "MH_HAS_TLV_DESCRIPTORS" not in program.header.flags
    program.check_run(status=7)


@both_architectures
def test_template_may_be_all_zeros(mac):
    source = mac.c("int data = 7; __thread long count; long work(void) { return count += data; }")
    program = mac.link(mac.c(IN_TWO_THREADS), source)
    assert template_offset(program, "_count") == (0, 0)
    program.check_run(status=7)


@both_architectures
def test_zeroed_variable_is_aligned_within_the_template(mac):
    source = "char data[3] = {1}; __thread char small = 1; _Alignas(64) __thread char wide[64];"
    program = mac.link(mac.main(), mac.c(source))
    recorded, expected = template_offset(program, "_wide")
    assert recorded == expected
    assert recorded % 64 == 0
    assert program.sections["__DATA,__thread_vars"].address % 8 == 0


@every_format
def test_initial_value_may_be_a_pointer(mac):
    source = "int value = 7; __thread int *pointer = &value; int main(void) { return *pointer; }"
    program = mac.link(mac.c(source))
    assert program.pointer("_pointer$tlv$init") == "_value"
    program.check_run(status=7)


@every_format
def test_weak_variable_is_shared_with_a_library(mac):
    counter = "__attribute__((weak)) __thread int count = 5;"
    library = mac.library(counter + "void bump(void) { count++; }")
    source = counter + "void bump(void); int main(void) { bump(); return ++count; }"
    program = mac.link(mac.c(source), library)
    assert program.exports["_count"].flags == {"per-thread", "weak_def"}
    assert "weak _count" in program.targets()
    program.check_run(status=7)


def test_dead_strip_drops_a_variable_and_its_initial_value(mac):
    source = "__thread int dropped[99] = {1}, kept = 7; int main(void) { return kept; }"
    program = mac.link(mac.c(source), "-dead_strip")
    assert program.sections["__DATA,__thread_vars"].size == 24
    assert program.sections["__DATA,__thread_data"].size < 99
    program.check_run(status=7)


@both_architectures
@pytest.mark.ligate_only
def test_ordinary_variable_cannot_be_used_as_thread_local(mac):
    user = mac.c("extern __thread int plain; int main(void) { return plain; }")
    assert "_plain" in mac.link_error(user, mac.c("int plain = 1;"))


@both_architectures
@pytest.mark.ligate_only
def test_thread_local_variable_cannot_be_used_as_ordinary(mac):
    user = mac.c("extern int mine; int main(void) { return mine; }")
    assert "_mine" in mac.link_error(user, mac.c("__thread int mine = 1;"))
