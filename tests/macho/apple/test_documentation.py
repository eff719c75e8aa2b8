from mac_toolchain import ROOT

from .deliberate import DIFFERENCES


def test_docs_list_each_deliberate_difference():
    page = (ROOT / "docs/macho-conformance.md").read_text()
    table = page.partition("### In ordinary outputs")[2].partition("###")[0]
    rows = [line.split(" | ")[0].removeprefix("| ") for line in table.splitlines() if line.startswith("| ")]
    assert sorted(rows[2:]) == sorted(difference.title for difference in DIFFERENCES)
