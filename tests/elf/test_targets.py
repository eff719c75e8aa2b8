"""A selection of the portable tests again, for the targets that run under qemu-user."""

import sys

import pytest
from toolchain import both_compilers

from . import test_copy_relocations as copies
from . import test_cxx as cxx
from . import test_determinism as determinism
from . import test_ifunc as ifunc
from . import test_programs as programs
from . import test_relocatable as relocatable
from . import test_shared_objects as shared
from . import test_tls as tls
from . import test_unwinding as unwinding


@pytest.fixture(params=["i386", "aarch64"])
def target(request):
    return request.param


SELECTION = [
    programs.test_c_program_uses_the_c_library,
    programs.test_plugin_loaded_by_dlopen_calls_back_into_the_program,
    programs.test_readelf_finds_nothing_to_warn_about,
    programs.test_static_pie_relocates_itself,
    copies.test_copy_moves_every_alias_at_that_address,
    copies.test_glibc_sees_an_assignment_to_environ,
    copies.test_imported_function_has_one_address_everywhere,
    copies.test_only_a_function_whose_address_is_taken_gets_a_canonical_plt_entry,
    cxx.test_exception_crosses_shared_objects,
    ifunc.test_ifunc_is_called_directly_and_through_equal_pointers,
    ifunc.test_ifunc_is_called_through_the_got,
    ifunc.test_shared_object_calls_its_own_ifunc,
    relocatable.test_symbols_keep_their_nature,
    shared.test_shared_objects_work_with_those_of_other_linkers,
    tls.test_every_model_works_in_every_kind_of_program,
    tls.test_every_model_but_local_exec_works_in_a_shared_object,
    tls.test_variables_of_another_module_are_reached,
    tls.test_library_loaded_by_dlopen_has_thread_local_variables,
    tls.test_tls_segment_starts_at_the_alignment_of_its_strictest_member,
    unwinding.test_backtrace_walks_through_every_object,
]
globals().update({test.__name__: test for test in SELECTION})


@both_compilers
def test_debug_information_finds_each_function(toolchain):
    first = toolchain.c("__thread int count;\nint first(void) { return count; }", "-g", name="first")
    main = toolchain.c("int first(void);\n\nint main() { return first(); }", "-g", name="main")
    program = toolchain.link(first, main)
    addresses = (hex(program.symbols[name].value) for name in ("first", "main"))
    found = toolchain.run(toolchain.tool("addr2line"), "-fse", program, *addresses).check()
    assert (found.stdout.split(), found.stderr) == (["first", "first.c:2", "main", "main.c:3"], "")


@pytest.mark.ligate_only
@pytest.mark.parametrize("compiler", ["clang"])
def test_uncompiled_source_gives_the_same_bytes(toolchain):
    source = """
        __thread int mine = 3;
        static int four = 4, *pointers[] = {&four - 1000, &four};
        __attribute__((section(".far"), noinline)) int far(void) { return *pointers[1]; }
        int main() { return mine + far(); }
    """
    main = toolchain.c(source, "-fPIC", "-Wa,--crel,--allow-experimental-crel")
    options = "-z,pack-relative-relocs,--section-start=.far=0x10000000,--fix-cortex-a53-843419"
    arguments = toolchain.using(compiler="gcc").ld_arguments(main, f"-Wl,{options}")
    determinism.copy_python_source(toolchain.directory / "source")
    toolchain.run(sys.executable, "-c", determinism.LINK_FROM_SOURCE, *arguments, "-o", "uncompiled").check()
    compiled = toolchain.ld_link(*arguments)
    assert toolchain.open("uncompiled").bytes == compiled.bytes
    assert compiled.run().status == 7
