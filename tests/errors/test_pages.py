"""The commands that the docs show still print what the docs say."""

import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.ligate_only

ROOT = Path(__file__).parents[2]
run_page = runpy.run_path(ROOT / "scripts/transcripts.py")["run_page"]


def steps(name, folder):
    """Each step, with the output that the page shows for it."""
    text = (ROOT / "docs" / name).read_text()
    return [(step, text[slice(*step.span)]) for step in run_page(text, folder)]


def test_errors_page(tmp_path):
    """The other linkers' words change with their versions, so they only have to fail."""
    shown = steps("errors.md", tmp_path)
    assert len(shown) > 50
    for step, expected in shown:
        if "lld" in step.command or "bfd" in step.command:
            assert step.status == 1, step
        else:
            assert step.output == expected, "run scripts/transcripts.py docs/errors.md"
            assert step.status == ("ligate" in step.command), step


def test_guide(tmp_path):
    def words(text):
        """Addresses, sizes and machine code depend on the compiler and the C library."""
        return re.sub(r"\b(0x)?[0-9a-f]+\b", "", text).split()

    for step, expected in steps("guide.md", tmp_path):
        assert step.status == ("error:" in expected), step
        assert words(step.output) == words(expected), "run scripts/transcripts.py docs/guide.md"
    assert "<html" in (tmp_path / "report.html").read_text()
