"""A short run of the generated programs. `make conformance-differential` makes the long one."""

import sys

import pytest
from commands import run_command
from mac_toolchain import ROOT

pytestmark = pytest.mark.ligate_only


@pytest.mark.parametrize("name", ["x86-64", "i386", "aarch64"])
def test_generated_programs_agree_with_the_peers(name):
    result = run_command(ROOT, sys.executable, "-m", "bench.differential", name, "--count=25").check()
    assert f"{name}: 25 programs" in result.stdout
