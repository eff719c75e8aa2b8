"""Details of options that GNU ld's manual gives in passing."""

import pytest

not_in_lld = pytest.mark.differs_in("lld", reason="does not follow GNU ld's manual here")


@not_in_lld
@pytest.mark.parametrize(("given", "written"), [("%", "out.map"), ("%.txt", "out.txt"), ("%.%", "out.%")])
def test_percent_sign_in_the_name_of_a_map_stands_for_the_output(toolchain, given, written):
    program = toolchain.ld_link("-e0", toolchain.asm("nop"), f"-Map={given}", name="out")
    assert ".text" in program.path.with_name(written).read_text()


@pytest.mark.differs_in("bfd", reason="puts the output's name into the folder's, and fails")
@pytest.mark.parametrize("folder", ["feature%2Fx", "feature%2Fx%2Fy"])
def test_percent_sign_in_a_folder_that_exists_is_left_alone(toolchain, folder):
    written = toolchain.write(f"{folder}/a.map", "")
    toolchain.ld_link("-e0", toolchain.asm("nop"), f"-Map={written}")
    assert ".text" in written.read_text()


def test_nostdlib_ignores_the_folders_that_scripts_name(toolchain):
    toolchain.archive(toolchain.asm("nop"), name="own/libown.a")
    arguments = "-e0", toolchain.asm("nop"), toolchain.write("folders", "SEARCH_DIR(own)"), "-lown"
    toolchain.ld_link(*arguments)
    assert "-lown" in toolchain.ld_error("-nostdlib", *arguments)


@not_in_lld
@pytest.mark.host_only
@pytest.mark.parametrize("route", ["-rpath-link=$ORIGIN/$LIB", "-rpath-link=${ORIGIN}/${LIB}", "folders"])
def test_library_of_a_library_is_found_through_lib_and_search_dir(toolchain, route):
    inner = toolchain.ld_link(
        "-shared", toolchain.asm("call missing"), "-hlibinner.so", name="lib64/libinner.so"
    )
    outer = toolchain.ld_link("-shared", toolchain.asm("nop"), inner)
    toolchain.write("folders", "SEARCH_DIR(lib64)")
    assert "missing" in toolchain.ld_error("-e0", toolchain.asm("nop"), route, outer)


@not_in_lld
def test_retained_symbols_override_stripping(toolchain):
    code = toolchain.asm(".globl kept, other; kept: other: nop")
    program = toolchain.ld_link(
        "-e0", code, "-s", "--retain-symbols-file", toolchain.write("names", "kept\n")
    )
    assert "kept" in program.symbols
    assert "other" not in program.symbols


@not_in_lld
def test_environment_turns_demangling_off_unless_it_is_asked_for(toolchain):
    user = toolchain.asm(".data; .dc.a _Z4areai")
    assert "_Z4areai" in toolchain.ld("-e0", user, COLLECT_NO_DEMANGLE="1").stderr
    assert "area(int)" in toolchain.ld("-e0", user, "--demangle", COLLECT_NO_DEMANGLE="1").stderr


@not_in_lld
def test_auditor_of_a_library_is_recorded_by_its_user(toolchain):
    code = toolchain.asm("nop")
    library = toolchain.ld_link("-shared", code, "--audit=libwatch.so")
    program = toolchain.ld_link("-e0", code, library, "--depaudit=libown.so")
    assert "[libown.so:libwatch.so]" in toolchain.run("readelf", "-d", program).stdout


@pytest.mark.parametrize("option", ["--filter", "--auxiliary"])
def test_only_a_shared_object_can_be_a_filter(toolchain, option):
    assert "-shared" in toolchain.ld_error("-e0", toolchain.asm("nop"), option, "libother.so")


@not_in_lld
@pytest.mark.parametrize(("keyword", "expected"), [("common", "STT_COMMON"), ("nocommon", "STT_OBJECT")])
def test_keyword_chooses_the_type_of_common_symbols(toolchain, keyword, expected):
    commons = [toolchain.asm(f".comm {each}, 4, 4", f"-Wa,--elf-stt-common={each}") for each in ("yes", "no")]
    symbols = toolchain.ld_link("-r", "-z", keyword, *commons).symbols
    assert symbols["yes"].type == symbols["no"].type == expected


@not_in_lld
@pytest.mark.host_only
def test_feature_that_an_option_asserts_is_not_reported_as_missing(toolchain):
    message = toolchain.ld_error("-e0", toolchain.asm("nop"), "-zibt", "-zcet-report=error")
    assert "SHSTK" in message
    assert "IBT" not in message


@not_in_lld
@pytest.mark.host_only
def test_noindirect_extern_access_removes_an_objects_request(toolchain):
    marked = toolchain.ld_link("-r", toolchain.asm("nop"), "-zindirect-extern-access")

    def asks(*options):
        library = toolchain.ld_link("-shared", marked, *options)
        return "indirect external access" in toolchain.run("readelf", "-n", library).stdout

    assert asks()
    assert not asks("-znoindirect-extern-access")
