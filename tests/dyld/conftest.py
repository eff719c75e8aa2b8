"""`each_linker` repeats a test for Ligate and ld64.lld, or runs it for the one that `--linker` names."""

import sys
from pathlib import Path

import pytest

LIGATE = str(Path(sys.executable).with_name("ligate"))


def pytest_generate_tests(metafunc):
    if "each_linker" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("linker")
        metafunc.parametrize("linker", ["ligate", "lld"] if chosen == "ligate" else [chosen])


@pytest.fixture
def each_linker(mac, linker):
    mac.linker = linker


@pytest.fixture(autouse=True)
def no_installed_runtime(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def dyld(mac):
    return lambda *arguments, **env: mac.run(LIGATE, "dyld", *arguments, **env)


@pytest.fixture
def dyld_usage(mac):
    return lambda *arguments, **env: mac.run(LIGATE, "dyld_usage", *arguments, **env)
