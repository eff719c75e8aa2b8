"""Run the checks of the symbol tools over the corpus.

python -m bench.tool_conformance build/workloads --only 'readelf -s' --files libc6
"""

import argparse
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

from bench.conformance import CheckError
from bench.tool_conformance import archives, corpus, readelf, stripping, symbols
from bench.tool_conformance.checks import Scenario

LEAST_FILES = {corpus.ELF: 300, corpus.MACHO: 100}


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the symbol tools with the originals.")
    parser.add_argument("workloads", type=Path, help="the folder that keeps downloads between runs")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the checks whose names match")
    parser.add_argument("--files", default="", metavar="REGEX", help="use the files whose paths match")
    parser.add_argument("--show", type=int, default=2, metavar="N", help="failures to show of each check")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    workloads = options.workloads.resolve()

    files = corpus.collect(workloads / "corpus")
    failed = 0
    for format, least in LEAST_FILES.items():
        kinds = Counter(file.kind for file in files if file.format == format)
        print(f"{kinds.total()} {format} files: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}")
        failed += kinds.total() < least
    files = [file for file in files if re.search(options.files, str(file.path))]
    every_check = readelf.CHECKS + symbols.CHECKS + archives.CHECKS + stripping.CHECKS
    checks = [each for each in every_check if re.search(options.only, each.name)]
    scenarios = [each for each in archives.SCENARIOS if re.search(options.only, each.name)]

    with ThreadPoolExecutor(options.jobs) as pool:
        for check in checks:
            chosen = [file for file in files if check.applies(file)]
            failures = check.run(chosen, workloads, pool)
            verdict = "FAIL" if failures else "ok"
            print(f"{verdict:5}{check.name:50}{len(chosen) - len(failures)} of {len(chosen)}", flush=True)
            for file, fault in failures[: options.show]:
                print(indent(f"{file.path}\n{fault}", "       "))
            failed += bool(failures)
    failed += sum(not _passes(each, workloads) for each in scenarios)
    print(f"{len(checks) + len(scenarios)} checks, {failed} failed")
    return 1 if failed or not (checks or scenarios) else 0


def _passes(scenario: Scenario, workloads: Path) -> bool:
    with TemporaryDirectory() as folder:
        try:
            scenario.play(workloads, Path(folder))
        except CheckError as failure:
            print(f"FAIL {scenario.name}\n{indent(str(failure), '       ')}", flush=True)
            return False
    print(f"ok   {scenario.name}", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())
