"""Hold Ligate's build of a package against GNU ld's."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from bench.packages import interfaces
from bench.packages.building import Build
from bench.packages.recipes import Recipe

# What GNU ld adds unasked, and no program relies on.
GNU_HABITS = re.compile(
    r"exports (__bss_start|_edata|_end) NOTYPE"  # under --export-dynamic, when nothing refers to them
    r"|imports __environ@"  # the strong alias of the weak `environ`, which no relocation uses
)


@dataclass
class Comparison:
    passed: tuple[int, int] = (0, 0)  # with GNU ld, and with Ligate
    failed: tuple[int, int] = (0, 0)
    outputs: int = 0
    faults: list[str] = field(default_factory=list)


def compare(recipe: Recipe, source: Path, reference: Build, ours: Build) -> Comparison:
    for build in (reference, ours):
        if not build.succeeded:
            return Comparison(faults=[f"the build failed: see {build.folder}/build.log"])
    expected, expected_failures = recipe.style.read(reference.log("test"))
    passed, failures = recipe.style.read(ours.log("test"))
    result = Comparison((len(expected), len(passed)), (len(expected_failures), len(failures)))
    if not expected:
        result.faults.append(f"no test passes with GNU ld: see {reference.folder}/test.log")
    lost = (expected - passed) | (failures - expected_failures)
    result.faults += [f"test {name} does worse than with GNU ld" for name in sorted(lost)]

    theirs, mine = (interfaces.outputs(build.folder, source) for build in (reference, ours))
    result.outputs = len(theirs & mine)
    result.faults += [f"{path}: only one of the builds made it" for path in sorted(theirs ^ mine)]
    for path in sorted(theirs & mine):
        result.faults += [
            f"{path}: {each}" for each in _differences(reference.folder / path, ours.folder / path)
        ]
    return result


def _differences(reference: Path, ours: Path) -> list[str]:
    if interfaces.is_ligates(reference) or not interfaces.is_ligates(ours):
        return ["the wrong linker made it"]
    theirs, mine = interfaces.interface(reference), interfaces.interface(ours)
    if ".so" not in ours.suffixes:
        # GNU ld gives each version a symbol even in a program. Only those of libraries are ever read.
        versions = [each.split()[-1] for each in mine if each.startswith("defines version ")]
        theirs -= {f"exports {name} OBJECT GLOBAL DEFAULT of size 0" for name in versions} - mine
    return [
        *(f"only with GNU ld: {each}" for each in sorted(theirs - mine) if not GNU_HABITS.match(each)),
        *(f"only with Ligate: {each}" for each in sorted(mine - theirs)),
    ]
