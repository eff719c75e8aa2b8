"""The `toolchain` and `mac` fixtures, and `--linker`, which tests the tests by running them on a peer."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("commands", "elf_file", "mac_toolchain", "macho_file", "toolchain")
pytest.register_assert_rewrite("macho.structure")

from mac_toolchain import ARCHITECTURES, ROOT, MacToolchain  # noqa: E402
from macho.apple.comparison import Comparison  # noqa: E402
from macho.apple.deliberate import UNCOMPARED_TESTS  # noqa: E402
from toolchain import LINKERS, TARGETS, Toolchain  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--linker", choices=[*LINKERS, "ld64"], default="ligate", help="the linker to test")
    parser.addoption("--target", choices=list(TARGETS), default="x86-64", help="for tests that name none")
    parser.addoption("--arch", choices=ARCHITECTURES, default="x86_64", help="the same for Mach-O tests")
    parser.addoption("--compare", action="store_true", help="make each Mach-O link with Apple's ld64 too")
    parser.addoption("--workloads", type=Path, default=ROOT / "build/workloads", help="holds Apple's tools")
    parser.addoption("--attempts", type=int, default=6, help="at damaging each Mach-O input")


def pytest_configure(config):
    config.addinivalue_line("markers", "ligate_only: behaviour that no other linker promises")
    config.addinivalue_line("markers", "differs_in(*linkers, reason): these peers behave otherwise")
    config.addinivalue_line("markers", "host_only: needs x86-64's code or tools, whatever --target says")
    config.addinivalue_line("markers", "needs_64_bits: runs for x86-64 under --target=i386")
    config.addinivalue_line("markers", "needs_apple: only for --compare, as in make conformance-macho")


def differs_in(item, linker):
    return any(linker in marker.args for marker in item.iter_markers("differs_in"))


def pytest_collection_modifyitems(config, items):
    linker = config.getoption("linker")

    def applies(item):
        if item.get_closest_marker("needs_apple") and not config.getoption("compare"):
            return False
        return linker == "ligate" or not (differs_in(item, linker) or item.get_closest_marker("ligate_only"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


# A test changes any of these three by parametrizing over its name, as `every_kind` does.


@pytest.fixture
def target(request):
    asked, marker = request.config.getoption("target"), request.node.get_closest_marker
    return "x86-64" if marker("host_only") or (asked == "i386" and marker("needs_64_bits")) else asked


@pytest.fixture
def compiler():
    return "gcc"


@pytest.fixture
def kind():
    return "pie"


@pytest.fixture
def toolchain(request, tmp_path, target, compiler, kind):
    return Toolchain(tmp_path, request.config.getoption("linker"), target, compiler, kind)


# `both_architectures` and `both_encodings` change these two.


@pytest.fixture
def arch(request):
    return request.config.getoption("arch")


@pytest.fixture
def encoding():
    return "chains"


@pytest.fixture
def mac(request, tmp_path, tmp_path_factory, arch, encoding):
    option, comparison = request.config.getoption, None
    if option("compare") and not (
        differs_in(request.node, "ld64") or request.node.originalname in UNCOMPARED_TESTS
    ):
        same_verdict = not request.node.get_closest_marker("ligate_only")
        comparison = Comparison(tmp_path_factory.mktemp("ld64"), same_verdict)
    return MacToolchain(tmp_path, option("linker"), arch, encoding, option("workloads").resolve(), comparison)
