"""A short run of the generated programs. `make conformance-differential` makes the long one."""

import sys

import pytest
from commands import run_command
from mac_toolchain import ROOT, sysroot_stamp

from bench.differential import elf_deliberate, macho

pytestmark = pytest.mark.ligate_only


@pytest.mark.parametrize("name", ["x86-64", "i386", "aarch64", "macos-x86_64", "macos-arm64"])
def test_generated_programs_agree_with_the_peers(name):
    sysroot_stamp()
    options = name, "--count=20", "--ld64=ld64.lld-19"
    result = run_command(ROOT, sys.executable, "-m", "bench.differential", *options).check()
    assert f"{name}: 20 programs" in result.stdout


def test_docs_explain_every_deliberate_difference():
    page = (ROOT / "docs/conformance.md").read_text()
    assert [title for title in (*elf_deliberate.TITLES, *macho.TITLES) if f"\n| {title} |" not in page] == []
