"""Give damaged files to the linkers and the tools.

python -m bench.damage --cases 1000000
python -m bench.damage --seeds 81234 --keep DIR    leaves that case's file and its samples in DIR
"""

import argparse
import os
import re
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import ligate
from bench.damage.batches import Outcome, outcomes, warm_up
from bench.damage.cases import SOUND, scenario_of
from bench.damage.samples import build_samples
from bench.damage.scenarios import DAMAGED

ALL = "All"
TITLES = {"tbd": "Text stub"}
IN_MEMORY = "/dev/shm"  # on a disk, replacing a file takes longer than the rest of a case


def main() -> int:
    parser = argparse.ArgumentParser(description="Give damaged files to the linkers and the tools.")
    parser.add_argument("--cases", type=int, default=10_000, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--seeds", type=int, nargs="+", help="try only these")
    parser.add_argument("--only", default="", metavar="REGEX", help="of a scenario's sample and command")
    parser.add_argument("--samples", type=Path, metavar="DIR", help="keep the samples here between runs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and leave the last case's file")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--lines", type=int, default=12, help="of each kind of failure to show")
    options = parser.parse_args()
    seeds = options.seeds or range(options.first, options.first + options.cases)
    if options.only:
        seeds = [seed for seed in seeds if re.search(options.only, _title(seed))]
    with TemporaryDirectory(
        prefix="ligate-damage-", dir=IN_MEMORY if os.path.isdir(IN_MEMORY) else None
    ) as scratch:
        folder = options.keep or Path(scratch)
        if not (options.samples and options.samples.exists()):
            build_samples(options.samples or folder)
        if options.samples:
            shutil.copytree(options.samples, folder, dirs_exist_ok=True)
        os.chdir(folder)
        warm_up()
        tally = Tally()
        for outcome in outcomes(seeds, options.jobs):
            tally.add(outcome, options.lines)
    tally.print()
    return bool(tally.failures)


class Tally:
    def __init__(self) -> None:
        self.verdicts: dict[str, Counter[str]] = defaultdict(Counter)  # by format
        self.failures: dict[str, list[int]] = defaultdict(list)  # seeds, by what they have in common
        self.seconds = 0.0

    def add(self, outcome: Outcome, lines: int) -> None:
        """The first failure of each kind is shown at once."""
        verdict = outcome.verdict if outcome.verdict in SOUND else "failed"
        for format in (scenario_of(outcome.seed).format, ALL):
            self.verdicts[format][verdict] += 1
        self.seconds += outcome.seconds
        if verdict == "failed":
            self.failures[kind := _kind_of(outcome)].append(outcome.seed)
            if len(self.failures[kind]) == 1 and lines:
                said = [line[:200] for line in outcome.said.splitlines() if line.strip(" ^~")]
                said = said[:lines] if outcome.verdict in ("hang", "crash") else said[-lines:]
                print(f"seed {outcome.seed}: {outcome.verdict}: {_title(outcome.seed)}")
                print(indent("\n".join(said), "    "), flush=True)

    def print(self) -> None:
        for kind, seeds in sorted(self.failures.items()):
            print(f"{len(seeds)} of: {kind} (seeds {' '.join(map(str, seeds[:3]))})")
        columns = (*SOUND, "failed")
        print("| Format | Cases |", " | ".join(each.capitalize() for each in columns), "|")
        print("| --- |" + " ---: |" * (1 + len(columns)))
        for format in sorted(self.verdicts, key=lambda each: (each == ALL, -self.verdicts[each].total())):
            counts, title = self.verdicts[format], TITLES.get(format, format[0].upper() + format[1:])
            numbers = counts.total(), *(counts[each] for each in columns)
            print(f"| {title} |", " | ".join(f"{each:,}" for each in numbers), "|")
        print(f"{self.seconds:.0f} s of processor time, with the package in {ligate.__path__[0]}")


def _title(seed: int) -> str:
    scenario = scenario_of(seed)
    return f"{scenario.sample} as {DAMAGED} in `{' '.join(scenario.words)}`"


def _kind_of(outcome: Outcome) -> str:
    """The place in the source, or else the start of the message without its numbers."""
    if places := re.findall(r'File ".*?([^/]+/[^/]+)", line (\d+)', outcome.said):
        return f"{outcome.verdict} at {':'.join(places[0 if outcome.verdict in ('hang', 'crash') else -1])}"
    message = outcome.said.rpartition("error: ")[2].partition("\n")[0]
    words = re.sub(r"\S*[^a-z\s:,]\S*", "_", message).split()[:7]
    return f"{outcome.verdict}: {scenario_of(outcome.seed).words[0]}: {' '.join(words)}"


if __name__ == "__main__":
    sys.exit(main())
