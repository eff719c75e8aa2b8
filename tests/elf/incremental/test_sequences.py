"""Short runs of what `make conformance-incremental` runs at length."""

import re
import sys
from pathlib import Path

import pytest
from commands import run_command

pytestmark = pytest.mark.ligate_only

ROOT = Path(__file__).parents[3]


def test_random_edits_behave_as_after_full_links():
    command = [sys.executable, "-m", "bench.incremental.sequences", "--steps=60", "--length=12"]
    said = run_command(ROOT, *command).check().stdout
    assert "60 steps, 0 differences" in said
    assert int(re.search(r"(\d+) patched", said)[1]) >= 40
