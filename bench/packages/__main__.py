"""Build Debian source packages with GNU ld and under `ligate run`, test both, and compare their outputs.

    python -m bench.packages build/workloads/packages [--only zlib libffi]

Prints a table. Both builds and their logs stay in FOLDER/PACKAGE, and GNU ld's is used again.
"""

import argparse
import sys
from pathlib import Path

from bench.packages.building import Build, build_with, reference_build
from bench.packages.comparing import compare
from bench.packages.recipes import Recipe, all_recipes
from bench.packages.sources import fetch

LIGATE_RUN = [str(Path(sys.executable).with_name("ligate")), "run", "--"]
REPORTED_FAULTS = 8
HEADINGS = ("Package", "Build", "Passed, GNU ld", "Passed, Ligate", "Failed, each", "Outputs", "Faults")


def check(recipe: Recipe, work: Path) -> list[str]:
    """Print a package's row, and return its faults."""
    source = fetch(recipe.name, work)
    reference = reference_build(recipe, source, work)
    ours = Build(work / recipe.name / "ligate")
    if reference.succeeded:
        build_with(LIGATE_RUN, recipe, source, work, ours)
    result = compare(recipe, source, reference, ours)
    (work / recipe.name / "faults.txt").write_text("".join(f"{each}\n" for each in result.faults))
    title = " ".join(source.name.rsplit("-", 1))
    failed = "{}, {}".format(*result.failed)
    print_row(title, recipe.system, *result.passed, failed, result.outputs, len(result.faults))
    return result.faults


def print_row(*cells: str | int) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells), "|", flush=True)


def main() -> int:
    recipes = {recipe.name: recipe for recipe in all_recipes()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to download and build")
    parser.add_argument("--only", nargs="+", choices=recipes, default=recipes, metavar="PACKAGE")
    options = parser.parse_args()

    print_row(*HEADINGS)
    print_row(*["---"] * len(HEADINGS))
    report = []
    for name in options.only:
        try:
            faults = check(recipes[name], options.folder.resolve())
        except OSError as failure:
            faults = [str(failure)]
        report += [f"FAIL  {name}: {each}" for each in faults[:REPORTED_FAULTS]]
        if len(faults) > REPORTED_FAULTS:
            report.append(f"      and more, in {options.folder / name}/faults.txt")
    print("\n".join(report) or "No package does worse with Ligate than with GNU ld.")
    return int(bool(report))


if __name__ == "__main__":
    sys.exit(main())
