"""The `toolchain` and `mac` fixtures, and `--linker`, which tests the tests by running them on a peer."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("commands", "elf_file", "mac_toolchain", "macho_file", "toolchain")
pytest.register_assert_rewrite("macho.structure")

from mac_toolchain import ARCHITECTURES, ROOT, MacToolchain  # noqa: E402
from toolchain import LINKERS, TARGETS, Toolchain  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--linker", choices=[*LINKERS, "ld64"], default="ligate", help="the linker to test")
    parser.addoption("--target", choices=list(TARGETS), default="x86-64", help="for tests that name none")
    parser.addoption("--arch", choices=ARCHITECTURES, default="x86_64", help="the same for Mach-O tests")
    parser.addoption("--workloads", type=Path, default=ROOT / "build/workloads", help="holds Apple's tools")
    parser.addoption("--attempts", type=int, default=6, help="at damaging each Mach-O input")


def pytest_configure(config):
    config.addinivalue_line("markers", "ligate_only: behaviour that no other linker promises")
    config.addinivalue_line("markers", "differs_in(*linkers, reason): these peers behave otherwise")


def pytest_collection_modifyitems(config, items):
    linker = config.getoption("linker")
    if linker == "ligate":
        return

    def applies(item):
        differing = [name for marker in item.iter_markers("differs_in") for name in marker.args]
        return linker not in differing and not item.get_closest_marker("ligate_only")

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


# A test changes any of these three by parametrizing over its name, as `every_kind` does.


@pytest.fixture
def target(request):
    return request.config.getoption("target")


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
def mac(request, tmp_path, arch, encoding):
    option = request.config.getoption
    return MacToolchain(tmp_path, option("linker"), arch, encoding, option("workloads").resolve())
