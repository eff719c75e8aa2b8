"""Print a Markdown table of the time that `ligate report` and its page take for the `clang` link.

The page is opened from a file in a new headless Chromium each time, and has opened once its treemap is
painted. The other views follow in that session, each for the first time. Their CPU time is that of the page's
process. The exit status is 1 if opening takes longer than the target.
"""

import argparse
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from selenium.webdriver import Chrome

from bench.browser import chromium, complaints, wait_until_drawn
from bench.report import require_compiled_kernels
from bench.timing import Cost, measure, median

TARGET_SECONDS = 3.0
OPENING = "Open the page"
VIEWS = {
    "Zoom into a library": "size/library/{library}",
    "First search": "symbols/Sema::ActOnCallExpr",
    "Second search": "symbols/parse",
    "A symbol and its chains": "symbol/{symbol}",
    **{f"Step {step}": f"steps/{step}" for step in range(1, 7)},
}
LARGEST_LIBRARY = """
const sizes = link.libraries.map((each) => (each.is_archive ? sum(sizesOfOwners(each.owners)) : 0));
return sizes.indexOf(Math.max(...sizes));
"""


def _cpu_seconds(session: Chrome) -> float:
    metrics = session.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return float(next(each["value"] for each in metrics if each["name"] == "ProcessTime"))


def browse(page: Path) -> dict[str, Cost]:
    with chromium() as session:
        session.execute_cdp_cmd("Performance.enable", {})
        session.get(page.as_uri())
        costs = {OPENING: Cost(wait_until_drawn(session), _cpu_seconds(session), 0)}
        library = session.execute_script(LARGEST_LIBRARY)
        symbol = session.execute_script("return link.symbolCount >> 1")
        for name, address in VIEWS.items():
            cpu, script = _cpu_seconds(session), "location.hash = arguments[0]; return performance.now()"
            start = session.execute_script(script, address.format(library=library, symbol=symbol)) / 1000
            costs[name] = Cost(wait_until_drawn(session) - start, _cpu_seconds(session) - cpu, 0)
        if found := complaints(session):
            sys.exit(f"the page reported an error: {found[0]}")
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder that holds clang.args")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    require_compiled_kernels()
    os.chdir(options.workloads)
    scripts = Path(sysconfig.get_path("scripts"))
    with tempfile.TemporaryDirectory() as folder:
        output, record, page = (Path(folder, name) for name in ("clang", "clang.explain", "report.html"))
        arguments = Path("clang.args").read_text().splitlines()
        measure([str(scripts / "ld.ligate"), *arguments, "-o", str(output), f"--explain={record}"])
        command = [str(scripts / "ligate"), "report", str(record), "-o", str(page)]
        writing = median([measure(command) for _ in range(options.runs)])
        runs = [browse(page) for _ in range(options.runs)]
        costs = {f"Write the page ({page.stat().st_size / 1e6:.0f} MB)": writing}
    costs |= {name: median([run[name] for run in runs]) for name in runs[0]}
    print("| Action | Wall (s) | CPU (s) |\n| --- | ---: | ---: |")
    for name, each in costs.items():
        print(f"| {name} | {each.wall:.2f} | {each.cpu:.2f} |")
    is_met = costs[OPENING].wall <= TARGET_SECONDS
    print(f"\nThe target of {TARGET_SECONDS:.0f} s for opening is {'met' if is_met else 'missed'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
