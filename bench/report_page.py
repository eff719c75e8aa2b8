"""Print a Markdown table of the time that `ligate report` and its page take for the `clang` link.

The page is opened from a file in a new headless Chromium each time, and has opened once its treemap is
painted. The other views follow in that session, each for the first time. The exit status is 1 if opening
takes longer than the target.
"""

import argparse
import os
import statistics
import sys
import sysconfig
import tempfile
from pathlib import Path

from bench.browser import chromium, complaints, wait_until_drawn
from bench.report import require_compiled_kernels
from bench.timing import measure, median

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


def browse(page: Path) -> dict[str, float]:
    with chromium() as session:
        session.get(page.as_uri())
        seconds = {OPENING: wait_until_drawn(session)}
        library = session.execute_script(LARGEST_LIBRARY)
        symbol = session.execute_script("return link.symbolCount >> 1")
        for name, address in VIEWS.items():
            script = "location.hash = arguments[0]; return performance.now() / 1000"
            start = session.execute_script(script, address.format(library=library, symbol=symbol))
            seconds[name] = wait_until_drawn(session) - start
        if complaints(session):
            sys.exit("the page reported an error")
    return seconds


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
        print("| Action | Median time |\n| --- | --- |")
        print(f"| Write the page ({page.stat().st_size / 1e6:.0f} MB) | {writing.wall:.2f} s |")
    seconds = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    for name, each in seconds.items():
        print(f"| {name} | {each:.2f} s |")
    is_met = seconds[OPENING] <= TARGET_SECONDS
    print(f"\nThe target of {TARGET_SECONDS:.0f} s for opening is {'met' if is_met else 'missed'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
