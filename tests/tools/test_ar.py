"""`ligate ar` and `ligate ranlib` make the archives that GNU ar makes, and ones that every linker accepts."""

import os
import shutil
import subprocess

import pytest
from mac_toolchain import both_architectures
from toolchain import LIGATE, every_target

from ligate.formats import archive_writing

DEFINITIONS = """
    int common; static int local; int data = 1; extern int undefined(void);
    __attribute__((weak)) int weak(void) { return local++; }
    __attribute__((visibility("hidden"))) int hidden(void) { return undefined(); }
"""
MAIN = "int answer(void); int main(void) { return answer(); }"
ANSWER = "int answer(void) { return 42; }"
LONG = "a_name_too_long_for_a_header.o"


def ar(toolchain, *arguments):
    return toolchain.run(LIGATE, "ar", *arguments)


def listing(toolchain, archive):
    return ar(toolchain, "t", archive).check().stdout.split()


def index_of(toolchain, archive):
    text = toolchain.run("llvm-nm-19", "--print-armap", archive).stdout
    return text.partition("\n\n")[0].splitlines()[1:] if text.startswith("Archive map") else []


def raw_archive(*members):
    """With whatever names, which no tool would store."""
    made = [archive_writing.Member(name, memoryview(data)) for name, data in members]
    return b"".join(archive_writing.pack_archive(made, archive_writing.BSD, None))


def test_each_operation_leaves_the_bytes_and_prints_the_text_of_gnu_ar(toolchain):
    toolchain.c(DEFINITIONS, "-fcommon", name="a")
    toolchain.c("int b;", name="b")
    toolchain.c("int other_b;", name="sub/b")
    toolchain.c("static int nothing;", name="fifteen_chars")
    shutil.copy(toolchain.c("int c;"), toolchain.directory / LONG)
    toolchain.write("odd.txt", "odd")
    steps = f"""
        cr @ | qc @ odd.txt | r @ fifteen_chars.o | -r -v @ a.o b.o sub/b.o {LONG} | tv @ | tO @ | t @ b.o a.o
        | rv @ sub/b.o b.o | qv @ a.o | dvN 2 @ a.o | dv @ absent odd.txt | mv @ a.o | mb b.o @ {LONG}
        | ma {LONG} @ a.o | rav a.o @ odd.txt | pv @ odd.txt
        | rS @ b.o | qs @ b.o | s @ | cru @ a.o | d @ b.o b.o | csrD @ b.o
    """
    for step in steps.split("|"):
        theirs = toolchain.run("ar", *step.replace("@", "theirs.a").split()).check()
        ours = ar(toolchain, *step.replace("@", "ours.a").split()).check()
        assert (ours.stdout, ours.stderr) == (theirs.stdout, ""), step
        assert (toolchain.directory / "ours.a").read_bytes() == (
            toolchain.directory / "theirs.a"
        ).read_bytes(), step


@every_target
def test_linkers_find_members_by_the_index(toolchain):
    main, members = toolchain.c(MAIN), [toolchain.c("int main;"), toolchain.c(ANSWER)]
    for name, key in (("gnu.a", ["rc"]), ("thin.a", ["rcT"]), ("bsd.a", ["--format=bsd", "rc"])):
        ar(toolchain, *key, name, *members).check()
        assert index_of(toolchain, name)[:2] == [f"main in {members[0].name}", f"answer in {members[1].name}"]
        for linker in ("bfd", "lld", "ligate") if toolchain.target == "x86-64" else ("bfd",):
            assert toolchain.using(linker=linker).link(main, name).run().status == 42


def test_index_with_64_bit_offsets(toolchain, monkeypatch):
    monkeypatch.setattr(archive_writing, "LARGEST_SHORT_OFFSET", 0)
    member = archive_writing.Member(b"a.o", memoryview(toolchain.c(ANSWER).read_bytes()))
    for format, name in ((archive_writing.GNU, b"/SYM64/"), (archive_writing.DARWIN, b"__.SYMDEF_64")):
        archive = toolchain.write(
            "lib.a", b"".join(archive_writing.pack_archive([member], format, [[b"answer"]]))
        )
        assert name in archive.read_bytes()
        assert index_of(toolchain, archive) == ["answer in a.o"]
        assert "\tanswer" in toolchain.run(LIGATE, "readelf", "-c", archive).check().stdout


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-flto -g"), ("gcc", "-flto -ffat-lto-objects"), ("clang", "-flto"), ("clang", "-flto=thin")],
)
def test_intermediate_code_is_indexed_without_a_plugin(toolchain, flags):
    ar(toolchain, "rc", "names.a", toolchain.c(DEFINITIONS, "-fcommon", *flags.split(), name="a")).check()
    expected = [f"{name} in a.o" for name in ("common", "data", "hidden", "weak")]
    assert sorted(index_of(toolchain, "names.a")) == expected
    ar(toolchain, "--plugin", "unused.so", "rc", "lib.a", toolchain.c(ANSWER, *flags.split())).check()
    linker = toolchain.using(linker="bfd" if toolchain.compiler == "gcc" else "lld")
    assert linker.link("-flto", toolchain.c(MAIN), "lib.a").run().status == 42


@both_architectures
def test_mach_o_members_get_apples_format(mac):
    members = [
        mac.c(DEFINITIONS, "-fcommon"),
        mac.c("int from_bitcode = 1;", "-flto"),
        mac.c(ANSWER, name=LONG[:-2]),
    ]
    ar(mac, "rcs", "lib.a", *members).check()
    assert (mac.directory / "lib.a").read_bytes()[8:13] == b"#1/20"
    assert index_of(mac, "lib.a") == index_of(mac, mac.archive(*members))
    assert listing(mac, "lib.a") == [each.name for each in members]
    assert "_answer" in mac.using(linker="lld").link(mac.c(MAIN), "lib.a").symbols


def test_ranlib_indexes_each_slice_of_a_universal_archive(mac):
    for arch in ("x86_64", "arm64"):
        mac.run("llvm-ar-19", "rcS", f"{arch}.a", mac.using(arch=arch).c(ANSWER, name="a")).check()
    universal = mac.universal("x86_64.a", "arm64.a")
    mac.run(LIGATE, "ranlib", "-no_warning_for_no_symbols", "-c", universal).check()
    for arch in ("x86_64", "arm64"):
        mac.run("llvm-lipo-19", universal, "-thin", arch, "-output", "slice.a").check()
        assert index_of(mac, "slice.a") == ["_answer in a.o"]
    assert "take one out with lipo" in ar(mac, "t", universal).stderr


def test_ranlib_adds_the_index_that_was_left_out(toolchain):
    member = toolchain.c(ANSWER, name="a")
    ar(toolchain, "rcS", "lib.a", member).check()
    assert index_of(toolchain, "lib.a") == []
    result = toolchain.run(LIGATE, "ranlib", "-D", member, "lib.a")
    assert (result.status, result.stderr) == (1, "ligate ranlib: error: a.o: not an archive\n")
    assert index_of(toolchain, "lib.a") == ["answer in a.o"]


def test_thin_archives_hold_paths_from_their_own_folder_and_flatten(toolchain):
    toolchain.c(ANSWER, name="one/a")
    toolchain.c("int second;", name="two/a")
    for folder in ("one", "out"):
        (toolchain.directory / folder).mkdir(exist_ok=True)
    for tool, name in ((["ar"], "theirs.a"), ([LIGATE, "ar"], "ours.a")):
        toolchain.run(*tool, "cDPrST", f"one/{name}", "one/a.o").check()
        toolchain.run(*tool, "csrDPT", f"out/{name}", f"one/{name}", "two/a.o").check()
    ours = toolchain.directory / "out/ours.a"
    assert ours.read_bytes() == ours.with_name("theirs.a").read_bytes()
    ar(toolchain, "r", ours, "./two/a.o").check()
    assert listing(toolchain, ours) == ["out/../one/a.o", "out/../two/a.o"]  # as GNU ar spells them
    assert toolchain.using(linker="bfd").link(toolchain.c(MAIN), ours).run().status == 42
    assert "nothing to extract" in ar(toolchain, "x", ours).stderr

    (toolchain.directory / "two/a.o").unlink()
    assert "cannot read two/a.o" in ar(toolchain, "s", ours).stderr
    ar(toolchain, "d", ours, "two/a.o").check()
    assert listing(toolchain, ours) == ["out/../one/a.o"]


def test_times_and_modes_are_stored_only_on_request(toolchain):
    file = toolchain.write("file", "old")
    file.chmod(0o751)
    os.utime(file, (1_000_000_000, 1_000_000_000))
    ar(toolchain, "rcU", "lib.a", file).check()
    assert ar(toolchain, "tv", "lib.a").stdout == toolchain.run("ar", "tv", "lib.a").stdout
    file.write_text("new")
    os.utime(file, (900_000_000, 900_000_000))
    assert ar(toolchain, "ruvU", "lib.a", file).check().stdout == ""
    ar(toolchain, "xo", "lib.a").check()
    assert (file.read_text(), file.stat().st_mtime, file.stat().st_mode & 0o777) == (
        "old",
        1_000_000_000,
        0o751,
    )
    assert ar(toolchain, "rv", "lib.a", file).check().stdout == "r - file\n"
    assert ar(toolchain, "tv", "lib.a").stdout.startswith("rw-r--r-- 0/0 ")


def test_extraction_stays_in_the_current_folder(toolchain):
    outside = toolchain.write("outside", "untouched")
    names = [
        b"../outside",
        os.fsencode(toolchain.directory / "absolute"),
        b"..",
        b"link",
        b"folder/",
        b"last",
    ]
    toolchain.write("lib.a", raw_archive(*[(name, b"member") for name in names]))
    inner = toolchain.directory / "inner"
    inner.mkdir()
    (inner / "link").symlink_to(outside)
    result = ar(toolchain.using(directory=inner), "x", "../lib.a")
    assert result.status == 1
    assert "extracting ../outside as outside" in result.stderr
    assert "the member '..' has no name that a file can have" in result.stderr
    assert {each.name: each.read_text() for each in inner.iterdir()} == dict.fromkeys(
        ["outside", "absolute", "link", "last"], "member"
    )
    assert outside.read_text() == "untouched"
    assert sorted(os.listdir(toolchain.directory)) == ["inner", "lib.a", "outside"]


def test_extraction_of_chosen_members_into_a_folder(toolchain):
    toolchain.write("lib.a", raw_archive((b"same", b"first"), (b"same", b"second"), (b"other", b"")))
    (toolchain.directory / "out").mkdir()
    assert ar(toolchain, "--output=out", "xvN", "2", "lib.a", "same").check().stdout == "x - out/same\n"
    assert [each.read_text() for each in (toolchain.directory / "out").iterdir()] == ["second"]
    assert "it has no member absent" in ar(toolchain, "x", "lib.a", "absent").stderr


def test_failure_leaves_the_archive_as_it_was(toolchain):
    good = toolchain.c(ANSWER)
    archive = toolchain.archive(good, name="lib.a")
    toolchain.write("cut.o", good.read_bytes()[:200])
    before, files = archive.read_bytes(), sorted(os.listdir(toolchain.directory))
    for arguments, message in (
        (["r", "lib.a", good, "absent.o"], "lib.a: cannot read absent.o: No such file"),
        (["r", "lib.a", "cut.o"], "lib.a: member cut.o: truncated"),
        (["rT", "lib.a", good], "cannot become thin"),
        (["ma", "absent.o", "lib.a", good], "it has no member absent.o"),
        (["r", good, "lib.a"], "not an archive"),
        (["rc", "new.a", "absent.o"], "cannot read absent.o"),
        (["d", "new.a", good], "new.a: No such file"),
        (["rd", "lib.a"], "cannot be combined"),
        (["rf", "lib.a"], "-f is not supported"),
        (["v", "lib.a"], "name an operation"),
    ):
        result = ar(toolchain, *arguments)
        assert (result.status, message in result.stderr) == (1, True), result
    assert (archive.read_bytes(), sorted(os.listdir(toolchain.directory))) == (before, files)


def test_archive_is_replaced_through_its_link_with_its_mode(toolchain):
    archive = toolchain.archive(name="real.a")
    archive.chmod(0o640)
    (toolchain.directory / "link.a").symlink_to("real.a")
    with archive.open("rb") as reader:
        ar(toolchain, "r", "link.a", toolchain.write("file", "")).check()
        assert reader.read() == b"!<arch>\n"
    assert (listing(toolchain, archive), archive.stat().st_mode & 0o777) == (["file"], 0o640)


def test_response_file_and_the_notice_of_creation(toolchain):
    toolchain.write("with space", "")
    toolchain.write("words", b'\xef\xbb\xbfq lib.a\r\n"with space"\r\n')
    assert ar(toolchain, "@words").check().stderr == "ligate ar: creating lib.a\n"
    assert ar(toolchain, "t", "lib.a").stdout == "with space\n"


def test_script_merges_archives(toolchain):
    toolchain.archive(toolchain.c(ANSWER, name="a"), toolchain.c("int b;", name="b"), name="one.a")
    toolchain.archive(
        toolchain.c("int c;", name="c"), toolchain.c("int d;", name="d"), name="two.a", thin=True
    )

    def follow(script):
        command = [LIGATE, "ar", "-M"]
        return subprocess.run(command, input=script, text=True, cwd=toolchain.directory, capture_output=True)

    script = "* merge\r\ncreate all.a\r\n\r\naddlib one.a ; both\nADDLIB two.a(d.o)\naddmod c.o, +\n a.o\n"
    assert follow(script + "delete b.o\nsave\nend\n").stderr == ""
    assert index_of(toolchain, "all.a") == ["answer in a.o", "d in d.o", "c in c.o", "answer in a.o"]
    assert "line 2 of the script: a.o is not an archive" in follow("create bad.a\naddlib a.o\nsave\n").stderr
    assert not (toolchain.directory / "bad.a").exists()
    ar(toolchain, "qcL", "flat.a", "one.a", "two.a").check()
    assert listing(toolchain, "flat.a") == ["a.o", "b.o", "c.o", "d.o"]


def test_make_and_meson_build_with_it(toolchain):
    toolchain.write("answer.c", ANSWER)
    toolchain.write("main.c", MAIN)
    toolchain.write("Makefile", "main: main.o lib.a(answer.o)\n\t$(CC) main.o lib.a -o $@\n")
    toolchain.run("make", f"AR={LIGATE} ar").check()
    assert toolchain.run("./main").status == 42
    library = "static_library('answer', 'answer.c')"
    toolchain.write("meson.build", f"project('p', 'c')\nexecutable('main', 'main.c', link_with: {library})\n")
    toolchain.run("meson", "setup", "out", AR=f"{LIGATE} ar").check()
    assert f"{LIGATE} ar csrDT" in toolchain.run("ninja", "-vC", "out").check().stdout
    assert toolchain.run("out/main").status == 42


def test_cmake_builds_with_links_named_after_the_tools(toolchain):
    toolchain.write("answer.c", ANSWER)
    toolchain.write("main.c", MAIN)
    targets = "add_library(answer answer.c)\nadd_executable(main main.c)\ntarget_link_libraries(main answer)"
    toolchain.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\nproject(p C)\n{targets}\n")
    links = {name: toolchain.directory / f"ligate-{name.lower()}" for name in ("AR", "RANLIB")}
    for link in links.values():
        link.symlink_to(LIGATE)
    toolchain.run(
        "cmake", "-GNinja", "-Bout", *[f"-DCMAKE_{name}={link}" for name, link in links.items()]
    ).check()
    assert "ligate-ar qc libanswer.a" in toolchain.run("ninja", "-vC", "out").check().stdout
    assert toolchain.run("out/main").status == 42
