"""ld64's command line: its table, its text files, its defaults, and how build systems probe it."""

import json
import re
import sys
from collections import Counter

import pytest
from mac_toolchain import ROOT

import ligate
from ligate.core.errors import Diagnostics, LinkError
from ligate.core.options import NO_EFFECT, REFUSED
from ligate.macho.command import all_topics, parse

pytestmark = pytest.mark.ligate_only

OPTIONS = [option for topic in all_topics() for option in topic.OPTIONS]


def every_spelling(status):
    chosen = [option for option in OPTIONS if option.status == status]
    return [word for each in chosen for name in each.names for word in [name, *["x"] * len(each.values)]]


def test_no_name_is_in_two_rows():
    counts = Counter(name for option in OPTIONS for name in option.names)
    assert [name for name, count in counts.items() if count > 1] == []


def test_manual_is_up_to_date(mac):
    page = mac.run(sys.executable, ROOT / "scripts/options_page.py", "macho").check().stdout
    assert page == (ROOT / "docs/macho-options.md").read_text(), "run scripts/options_page.py macho"


def test_refused_option_is_named_with_a_reason(mac):
    messages = mac.ld_error(*every_spelling(REFUSED), "-delay-lz")
    for option in OPTIONS:
        for name in option.names if option.status == REFUSED else ():
            assert f"{name} is not supported: {option.help}" in messages
    assert "-delay-lz is not supported" in messages


def test_options_without_effect_change_no_byte(mac):
    main = mac.main()
    plain = mac.link(main, name="app").data
    program = mac.link(main, *every_spelling(NO_EFFECT), name="app")
    assert (program.data, program.messages) == (plain, "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-bogus -also_bogus", "unknown option: -bogus\nunknown option: -also_bogus"),
        ("-dead-strip", "did you mean -dead_strip?"),
        ("-alias _a", "-alias: missing argument"),
        ("-arch ppc", "only arm64, x86_64, x86_64h are supported"),
        ("-platform_version amiga 1.0 1.0", "unknown platform"),
        ("-platform_version macos 1.x 1.0", "expected a version"),
        ("-macos_version_min 13.0 -ios_version_min 13.0", "another platform is already chosen"),
        ("-dylib -compatibility_version 1.256", "the largest version is 65535.255.255"),
        ("-headerpad zz", "expected a number"),
        ("-sectalign __A __a 3", "expected a power of two"),
        ("-segprot __A rwz r", "expected some of r, w and x"),
        ("-rename_segment __A __SEVENTEEN_BYTES", "at most 16 bytes"),
        ("-undefined maybe", "expected error, warning"),
        ("-commons use_both", "expected ignore_dylibs"),
        ("-dylib_file a", "expected INSTALL_NAME:PATH"),
        ("-order_file nowhere", "cannot open nowhere"),
        ("-init _f", "-init needs -dylib"),
        ("-segalign 3000", "expected a power of two"),
        ("-dylib -stack_size 4000", "-stack_size is only for executables"),
        ("-r -dead_strip", "-r cannot be used with -dead_strip"),
        ("-bundle_loader app", "-bundle_loader needs -bundle"),
        ("a\0b", "holds a zero byte"),
    ],
)
def test_bad_command_line_says_what_is_wrong(words, message):
    with pytest.raises(LinkError, match=re.escape(message)):
        parse(words.split(), Diagnostics("ld64"))


def test_library_names_can_look_like_options():
    words = "-ldl", "-ld_x", "-lto_y", "-l", "z", "-weak-lfoo-lbar", "-ld_classic", "-Wl,-needed-lq,-x"
    assert [request.name for request in parse(list(words), Diagnostics("ld64")).requests] == [
        "dl",
        "d_x",
        "to_y",
        "z",
        "foo-lbar",
        "q",
    ]


@pytest.mark.parametrize(
    ("option", "lines", "read", "expected"),
    [
        ("-exported_symbols_list", ["_a", "_b*", "_c#d"], lambda s: s.exported, [b"_a", b"_b*", b"_c#d"]),
        ("-unexported_symbols_list", ["-[A b:]"], lambda s: s.unexported, [b"-[A b:]"]),
        ("-reexported_symbols_list", ["_a", "_b"], lambda s: s.reexported, [b"_a", b"_b"]),
        ("-alias_list", ["_a _b", "_c\t _d"], lambda s: s.aliases, [(b"_a", b"_b"), (b"_c", b"_d")]),
        (
            "-order_file",
            ["_a", "arm64:x.o:_b", "libx.a(y.o):-[A b:c:]", '"a # b.o:"'],
            lambda s: s.order_lines,
            [
                ("", b"", b"_a"),
                ("arm64", b"x.o", b"_b"),
                ("", b"libx.a(y.o)", b"-[A b:c:]"),
                ("", b"", b'"a # b.o:"'),
            ],
        ),
    ],
)
def test_lists_can_be_saved_in_any_way(tmp_path, option, lines, read, expected):
    decorated = ["# first", "", *(f"\t {line}  # why" for line in lines), "  ", " # last"]
    for ending in ("\n", "\r\n", "\r"):
        for text in (ending.join(lines), "\ufeff" + ending.join(lines) + ending, ending.join(decorated)):
            (tmp_path / "list").write_bytes(text.encode())
            assert read(parse(["-dylib", option, str(tmp_path / "list")], Diagnostics("ld64"))) == expected, (
                text
            )


def test_bad_list_is_named(mac):
    assert "aliases:2: expected a symbol" in mac.ld_error("-alias_list", mac.write("aliases", "_a _b\n_c\n"))
    assert "wide: not a text file" in mac.ld_error("-order_file", mac.write("wide", "_a\n".encode("utf-16")))


def test_file_list_and_response_file_can_come_from_windows(mac):
    mac.c("int main(void) { return 3; }", name="some folder/#1, main")
    mac.write("files", "\ufeff\r\n#1, main.o\r\n\r\n".encode())
    mac.write("words", '\ufeff-filelist\r\n"files,some folder"\r\n'.encode())
    mac.link("@words").check_run(status=3)


@pytest.mark.differs_in("ld64", reason="reads such a file if there is one")
def test_dylds_prefixes_are_no_response_files(mac):
    mac.write("rpath/liba.dylib", "-bogus"), mac.write("loader_path", "-bogus")
    library = mac.library("int a;", "-install_name", "@rpath/liba.dylib", "-rpath", "@loader_path")
    assert library.command("LC_ID_DYLIB")["name"] == "@rpath/liba.dylib"


def test_version_is_in_ld64s_form(mac):
    result = mac.ld("-v").check()
    assert re.match(r"@\(#\)PROGRAM:ld  PROJECT:ld64-\d+\.\d+\nLigate ", result.stderr)
    assert "GNU" not in result.stdout + result.stderr
    assert "arm64" in json.loads(mac.ld("-version_details").check().stdout)["architectures"]
    assert "unknown option: --version" in mac.ld_error("--version")
    assert "-sectcreate SEGMENT SECTION FILE" in mac.ld("-help").check().stdout
    assert "no input files" in mac.ld_error()


@pytest.mark.differs_in("ld64", reason="records 10.6 for an unknown SDK")
def test_target_comes_from_the_environment_or_the_first_object(mac):
    arguments = "-syslibroot", mac.sdk, "-lSystem", mac.using(arch="arm64").main()
    for environment, version in (({}, "11.0"), ({"MACOSX_DEPLOYMENT_TARGET": "12.3"}, "12.3")):
        assert mac.ld(*arguments, **environment).check().stderr == ""
        program = mac.open("a.out")
        assert (program.command("LC_BUILD_VERSION")["minos"], len(program.commands("LC_CODE_SIGNATURE"))) == (
            version,
            1,
        )
    assert "add -arch" in mac.ld_error("-syslibroot", mac.sdk, "-lSystem")


def test_sdk_version_comes_from_the_roots_name(mac):
    (mac.directory / "MacOSX14.2.sdk").symlink_to(mac.sdk)
    mac.ld("-macosx_version_min", "13.0.0", "-syslibroot", "MacOSX14.2.sdk/", mac.main(), "-lSystem").check()
    assert mac.open("a.out").command("LC_BUILD_VERSION")["sdk"] == "14.2"


def test_warnings_can_be_silent_or_fatal(mac):
    arguments = "-dylib", mac.main(), "-current_version", "70000.300.1.5"
    library = mac.link(*arguments)
    assert library.command("LC_ID_DYLIB")["current version"] == "65535.255.1"
    assert "is cut down" in library.messages
    assert mac.link(*arguments, "-w").messages == ""
    assert "is cut down" in mac.link_error(*arguments, "-fatal_warnings")


def test_output_may_not_be_an_input(mac):
    main = mac.main()
    contents = main.read_bytes()
    assert "both an input and the output" in mac.link_error(main, "-o", main)
    assert main.read_bytes() == contents


def test_python_api_tells_the_formats_apart(mac, monkeypatch):
    monkeypatch.chdir(mac.directory)
    main, system = mac.c("int main(void) { return 4; }"), f"{mac.sdk}/usr/lib/libSystem.tbd"
    for arguments, format in (
        ([*mac.target_flags, main], None),
        ([main], None),
        ([mac.archive(main)], "macho"),
    ):
        ligate.link([*arguments, system, "-o", "app"], format)
        mac.open("app").check_run(status=4)
        (mac.directory / "app").unlink()
    with pytest.raises(LinkError, match="library not found: gone"):
        ligate.link([*mac.target_flags, "-lgone"])
