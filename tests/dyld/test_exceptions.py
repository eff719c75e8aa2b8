"""C++ exceptions, unwound by LLVM's libunwind through the tables that the linker made."""

import pytest
from mac_runtime import runtime_root
from mac_toolchain import both_architectures, every_format

from dyld.programs import output

COMMON = """
    #include <stdexcept>
    #include <stdio.h>
    struct Failure : std::runtime_error { int code; Failure(int n) : runtime_error("failed"), code(n) {} };
    struct Guard { const char *name; ~Guard() { printf("~%s ", name); } };
"""


@every_format
@pytest.mark.usefixtures("each_linker")
def test_exception_crosses_a_dylib_boundary_through_unwind_info(mac, arch):
    thrower = """
        __attribute__((noinline)) void fail(int n) { Guard guard{"inner"}; if (n) throw Failure(n); }
        void relay(int n) { Guard guard{"outer"}; fail(n); }
    """
    catcher = """
        void relay(int);
        int main(int argc, char **) {
            long a = argc * 3, b = argc * 5; double d = argc * 1.5;
            try { relay(7);
                } catch (const Failure &failure) { printf("%s %d %ld %ld %.1f", failure.what(), failure.code,
                    a, b, d); }
        }
    """
    flags = ("-O2", "-femit-dwarf-unwind=no-compact-unwind")
    library = mac.dylib(mac.cxx(COMMON + thrower, *flags))
    program = mac.link(mac.cxx(COMMON + catcher, *flags), library)
    for image in (library, program):
        assert "__TEXT,__unwind_info" in image.sections
        assert "__TEXT,__eh_frame" not in image.sections
    assert output(program, DYLD_ROOT_PATH=runtime_root(arch)) == "~inner ~outer failed 7 3 5 1.5"


@both_architectures
def test_uncaught_exception_terminates_and_thread_locals_are_destroyed(mac, arch):
    source = """
        thread_local Guard local{"thread"};
        Guard global{"global"};
        int main(int argc, char **) { static Guard once{local.name}; delete new int;
            if (argc > 1) throw Failure(1); }
    """
    program, root = mac.link(mac.cxx(COMMON + source)), runtime_root(arch)
    assert output(program, DYLD_ROOT_PATH=root) == "~thread ~thread ~global "
    result = program.run("throw", DYLD_ROOT_PATH=root)
    assert result.status == -6
    assert "uncaught exception of type Failure: failed" in result.stderr


def test_unwinder_that_is_not_built_is_named(mac):
    result = mac.link(mac.c("int _Unwind_Backtrace(); int main(void) { return _Unwind_Backtrace(); }")).run()
    assert "__Unwind_Backtrace is not provided" in result.stderr
    assert "--build-runtime" in result.stderr
