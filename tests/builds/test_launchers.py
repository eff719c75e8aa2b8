"""The installed commands start wherever they are called from, and whatever a build tells its own Python."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import xxhash
from toolchain import LD_LIGATE, LIGATE

import ligate

pytestmark = pytest.mark.ligate_only

RETURN_7 = "int main() { return 7; }"
BIN = Path(LIGATE).parent
RIVALS = ("struct", "mmap", "os", "site", "sitecustomize", "encodings/__init__", "xxhash", "ligate/__init__")
HOSTILE = {
    "PYTHONHOME": "/nowhere",
    "PYTHONPATH": ".",
    "PYTHONPLATLIBDIR": "nowhere",
    "PYTHONIOENCODING": "no-such-codec",
    "PYTHONHASHSEED": "nonsense",
    "PYTHONMALLOC": "nonsense",
    "PYTHONINSPECT": "1",
    "PYTHONVERBOSE": "1",
    "PYTHONWARNINGS": "error",
    "PYTHONPROFILEIMPORTTIME": "1",
}


@pytest.fixture
def rivals(toolchain):
    for name in RIVALS:
        toolchain.write(f"{name}.py", "raise SystemExit('the wrong module')")


def link(toolchain, linker, **env):
    result = toolchain.run(linker, "--build-id", toolchain.start(), toolchain.c(RETURN_7), **env).check()
    assert (result.stdout, result.stderr) == ("", "")
    assert toolchain.open("a.out").run().status == 7


def install(prefix, first_line=None):
    """Copy the commands as an installer would, with no packages beside them."""
    (prefix / "bin").mkdir(parents=True)
    for name in ("ld.ligate", "ligate-start"):
        shutil.copy(BIN / name, prefix / "bin")
    if first_line:
        start = prefix / "bin/ligate-start"
        start.write_text(f"{first_line}\n" + start.read_text().partition("\n")[2])
    return prefix / "bin/ld.ligate"


def test_linker_ignores_pythons_variables_and_the_builds_modules(toolchain, rivals):
    link(toolchain, LD_LIGATE, **HOSTILE)


@pytest.mark.parametrize("command", ["ld64.ligate -version_details", "ligate nm main.o", "ligate ld-dir"])
def test_other_commands_ignore_them_too(toolchain, rivals, command):
    toolchain.c(RETURN_7, name="main")
    program, *arguments = command.split()
    expected = toolchain.run(BIN / program, *arguments).check().stdout
    result = toolchain.run(BIN / program, *arguments, **HOSTILE).check()
    assert (result.stdout, result.stderr) == (expected, "")


def test_build_under_ligate_run_keeps_its_variables_and_still_links(toolchain, rivals, build, linked):
    build("gcc", toolchain.c(RETURN_7), **HOSTILE)
    assert linked("a.out").run().status == 7
    variables = HOSTILE | {"BASH_FUNC_module%%": "() {  true\n}", "odd-name": "\u00e9=1"}
    given = toolchain.run(LIGATE, "run", "env", "-0", **variables).check().stdout.split("\0")
    assert {f"{name}={value}" for name, value in variables.items()} <= set(given)
    assert not any(each.startswith(("LIGATE_SHELL", "ligate_")) for each in given)


def test_linker_starts_through_a_chain_of_symbolic_links_with_no_search_path(toolchain):
    (toolchain.directory / "first link").symlink_to(LD_LIGATE)
    (toolchain.directory / "ld").symlink_to("first link")
    link(toolchain, "./ld", PATH="/nowhere")


def test_interpreter_can_have_a_blank_in_its_path(toolchain):
    environment = toolchain.directory / "my tools"
    environment.symlink_to(sys.prefix)
    link(toolchain, install(toolchain.directory / "prefix", f"#!{environment}/bin/python"), **HOSTILE)


def test_interpreter_beside_the_commands_serves_if_the_installer_wrote_a_shell_line(toolchain):
    linker = install(toolchain.directory / "prefix", "#!/bin/sh")
    python = linker.with_name("python3")
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    link(toolchain, linker, **HOSTILE)


def test_pythonpath_is_searched_for_packages_that_are_nowhere_else(toolchain):
    """As after `pip install --target`."""
    toolchain.run(sys.executable, "-m", "venv", "--without-pip", "empty").check()
    linker = install(toolchain.directory / "target", f"#!{toolchain.directory}/empty/bin/python")
    link(
        toolchain,
        linker,
        PYTHONPATH=":".join(str(Path(each.__path__[0]).parent) for each in (ligate, xxhash)),
    )


def test_packages_beside_the_commands_are_found_without_site(toolchain):
    prefix = toolchain.directory / "prefix"
    toolchain.run(sys.executable, "-m", "venv", "--without-pip", "empty").check()
    linker = install(prefix, f"#!{toolchain.directory}/empty/bin/python")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    packages.mkdir(parents=True)
    for each in (ligate, xxhash):
        (packages / each.__name__).symlink_to(each.__path__[0])
    link(toolchain, linker)


def test_copy_under_another_name_says_what_to_do(toolchain):
    linker = install(toolchain.directory / "prefix")
    result = toolchain.run(linker.rename(linker.with_name("ld")), "--version")
    assert (result.status, "or a symbolic link to one of them" in result.stderr) == (1, True)
