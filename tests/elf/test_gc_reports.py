"""What garbage collection says, and --gc-keep-exported."""

import pytest

SOURCE = """
int leaf() { return 0; }
int middle() { return leaf(); }
int main() { return middle(); }
int unused() { return 1; }
__attribute__((visibility("hidden"))) int hidden() { return 2; }
"""


@pytest.fixture
def inputs(toolchain):
    return toolchain.start(), toolchain.c(SOURCE, "-ffunction-sections", name="code"), "--gc-sections"


@pytest.mark.differs_in("lld", reason="it has its own wording")
def test_removed_sections_are_listed(toolchain, inputs):
    lines = toolchain.ld(*inputs, "--print-gc-sections").check().stderr.splitlines()
    assert [line.partition(": ")[2] for line in lines] == [
        f"removing unused section '.text.{name}' in file 'code.o'" for name in ("unused", "hidden")
    ]
    assert not toolchain.ld(*inputs, "--print-gc-sections", "--no-print-gc-sections").check().stderr


@pytest.mark.ligate_only
def test_list_of_removed_sections_can_go_to_a_file(toolchain, inputs):
    assert not toolchain.ld(*inputs, "--print-gc-sections=list").check().stderr
    assert ".text.unused" in (toolchain.directory / "list").read_text()


@pytest.mark.differs_in("lld", reason="it lacks the option")
def test_visible_symbols_can_be_kept(toolchain, inputs):
    program = toolchain.ld_link(*inputs, "--gc-keep-exported")
    assert "unused" in program.symbols
    assert "hidden" not in program.symbols


@pytest.mark.ligate_only
def test_why_live_gives_the_chain_from_a_root(toolchain, inputs):
    result = toolchain.ld(*inputs, "--why-live=le?f", "--why-live=unused", "-o", "traced").check()
    assert result.stdout.splitlines() == [
        "leaf is kept in code.o:(.text.leaf)",
        ">>> needed by code.o:(.text.middle)",
        ">>> needed by code.o:(.text.main)",
        ">>> needed by start.o:(.text)",
        ">>> which is a root",
    ]
    assert toolchain.open("traced").bytes == toolchain.ld_link(*inputs).bytes
