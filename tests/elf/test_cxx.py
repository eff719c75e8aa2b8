"""C++: exceptions, and the entities that many objects define but a program must have only once."""

import pytest
from toolchain import both_compilers, dynamic_kinds, every_kind


@every_kind
@both_compilers
def test_cxx_program_uses_exceptions_threads_and_the_standard_library(toolchain):
    main = toolchain.cxx("""
        #include <cstdio>
        #include <pthread.h>
        #include <stdexcept>
        struct Noisy {
            const char *name;
            Noisy(const char *name) : name(name) { std::printf("+%s ", name); }
            ~Noisy() { std::printf("-%s ", name); }
        };
        Noisy global("global");
        thread_local Noisy per_thread("thread");
        static char fail() {
            Noisy local("local");
            return std::string("abc").at(5);
        }
        static void *work(void *) {
            try { fail(); } catch (const std::out_of_range &) { std::printf("caught "); }
            return &per_thread;
        }
        int main() {
            pthread_t thread;
            pthread_create(&thread, nullptr, work, nullptr);
            pthread_join(thread, nullptr);
        }
    """)
    program = toolchain.link(main, "-pthread")
    assert program.output() == "+global +local -local caught +thread -thread -global "


@dynamic_kinds
@both_compilers
def test_exception_crosses_shared_objects(toolchain):
    header = """
        #include <stdio.h>
        struct Failure { virtual ~Failure() {} int code = 42; };
        struct Special : Failure {};
        void fail(), relay();
    """
    thrower = toolchain.shared(toolchain.cxx(header + "void fail() { throw Special(); }", "-fPIC"))
    relay = header + 'struct Guard { ~Guard() { printf("unwound "); } }; void relay() { Guard g; fail(); }'
    middle = toolchain.shared(toolchain.cxx(relay, "-fPIC"), thrower)
    main = toolchain.cxx(
        header + 'int main() { try { relay(); } catch (Failure &error) { printf("%d", error.code); } }'
    )
    assert toolchain.link(main, middle, thrower).output() == "unwound 42"


@both_compilers
def test_exception_leaves_a_library_loaded_by_dlopen(toolchain):
    toolchain.shared(toolchain.cxx('extern "C" void fail() { throw 7; }', "-fPIC"), name="plugin.so")
    main = toolchain.cxx("""
        #include <dlfcn.h>
        int main() {
            auto fail = (void (*)())dlsym(dlopen("./plugin.so", RTLD_NOW), "fail");
            try { fail(); } catch (int code) { return code; }
        }
    """)
    assert toolchain.link(main).run().status == 7


@both_compilers
@pytest.mark.parametrize("other_is_shared", [False, True])
def test_inline_function_has_one_static_variable(toolchain, other_is_shared):
    header = """
        inline int next() { static int count; return ++count; }
        template <class T> struct Box { static inline T value = next(); };
    """
    other = toolchain.cxx(header + "int other() { return next() + Box<int>::value; }", "-fPIC", "-std=c++17")
    main = toolchain.cxx(
        header + "int other(); int main() { other(); return 10 * Box<int>::value + next(); }", "-std=c++17"
    )
    assert toolchain.link(main, toolchain.shared(other) if other_is_shared else other).run().status == 13


@both_compilers
def test_inline_function_that_catches_keeps_its_handlers_when_copies_are_dropped(toolchain):
    header = """
        __attribute__((noinline)) inline int guarded(void (*call)()) {
            try { call(); } catch (int code) { return code; }
            return 0;
        }
    """
    first = toolchain.cxx(header + "int first() { return guarded([] { throw 3; }); }", "-O2", "-g")
    main = toolchain.cxx(header + "int first(); int main() { return first() + guarded([] { throw 4; }); }")
    assert toolchain.link(first, main).run().status == 7
    assert toolchain.link(main, first).run().status == 7


@dynamic_kinds
def test_iostreams_and_dynamic_cast_work_against_shared_libstdcxx(toolchain):
    main = toolchain.cxx("""
        #include <iostream>
        int main() {
            std::ios_base *base = &std::cout;
            *dynamic_cast<std::ostream *>(base) << "value " << 2.5 << std::endl;
        }
    """)
    assert toolchain.link(main).output() == "value 2.5\n"


def test_static_libstdcxx_goes_into_a_shared_object(toolchain):
    source = 'extern "C" int seven() { try { throw 7; } catch (int code) { return code; } }'
    library = toolchain.shared(toolchain.cxx(source, "-fPIC"), "-static-libstdc++", "-static-libgcc")
    assert not [name for name in library.needed if name.startswith(("libstdc++", "libgcc"))]
    main = toolchain.c("int seven(void); int main() { return seven(); }")
    assert toolchain.using(has_cxx=False).link(main, library).run().status == 7
