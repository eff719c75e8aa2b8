"""Commands load their modules by a short cut, which must hide no edit and take in nothing slow."""

import os
import shutil
import sys
import time
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest
import xxhash

import ligate

pytestmark = pytest.mark.ligate_only

PACKAGES = str(Path(xxhash.__path__[0]).parent)
SOURCE = str(Path(ligate.__path__[0]).parent)
LOAD = "from ligate.importer import load_command; command = load_command('ligate.elf.command')"


def python(toolchain, script, *arguments, source=SOURCE):
    """Run as the commands do, without `site`."""
    script = f"import sys; sys.path += {[source, PACKAGES]!r}\n{script}"
    return toolchain.run(sys.executable, "-BIS", "-c", script, *arguments).check().stdout


@pytest.fixture
def copy(toolchain):
    return Path(shutil.copytree(ligate.__path__[0], toolchain.directory / "copy/ligate"))


def test_plain_link_imports_little_of_the_standard_library(toolchain):
    script = f"""before = set(sys.modules)
{LOAD}
command.run(sys.argv[1:], command.Diagnostics(""))
print(*(name for name in set(sys.modules) - before if name in sys.stdlib_module_names))"""
    arguments = toolchain.ld_arguments(toolchain.c("int main() { return 7; }"), "-o", "program")
    allowed = {
        "_stat",
        "_struct",
        "errno",
        "genericpath",
        "itertools",
        "mmap",
        "os",
        "posixpath",
        "stat",
        "struct",
    }
    assert set(python(toolchain, script, *arguments).split()) <= allowed
    assert toolchain.open("program").run().status == 7


def test_stand_in_for_os_gives_way_to_the_real_module(toolchain):
    script = """import ligate, os, os.path
first = os.getenv("LC_ALL"), os.getenv("ABSENT", 1), os.fsencode("\\udcff"), "_collections_abc" in sys.modules
os.environ["ABSENT"] = "set"
print(*first, os.getenv("ABSENT"), sys.modules["os"].environ is os.environ, hasattr(os, "nonsense"))"""
    assert python(toolchain, script) == "C 1 b'\\xff' False set True False\n"


def test_command_comes_from_its_bundle_until_a_source_is_edited(toolchain, copy):
    script = (
        f"{LOAD}; print(command.PROGRAM, type(command.__loader__).__name__, command.run.__code__.co_filename)"
    )
    path = copy / "elf/command.py"
    assert python(toolchain, script, source=str(copy.parent)) == f"ld.ligate SourceFileLoader {path}\n"
    path.write_text(path.read_text().replace('"ld.ligate"', '"ld.edited"'))  # of the same size
    os.utime(path, (time.time() + 100,) * 2)
    assert python(toolchain, script, source=str(copy.parent)) == f"ld.edited _SourceLoader {path}\n"


def test_extension_module_of_an_earlier_build_hides_nothing(toolchain, copy):
    for name in ("core/buffers", "elf/driver"):
        (copy / f"{name}{EXTENSION_SUFFIXES[0]}").write_text("stale")
    script = "import ligate.elf.driver, ligate.core.buffers as buffers; print(buffers.COMPILED)"
    assert python(toolchain, script, source=str(copy.parent)) == "True\n"
    for library in copy.glob("_kernels*"):
        library.unlink()
    assert python(toolchain, script, source=str(copy.parent)) == "False\n"
