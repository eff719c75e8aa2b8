"""`ligate audit`: its options, and its report."""

import json
import textwrap

from ligate.core.errors import LinkError, printable
from ligate.core.options import flag, one_of, setting
from ligate.tools.audit import linkage
from ligate.tools.audit.clashes import clashes
from ligate.tools.audit.classes import duplicate_classes
from ligate.tools.audit.duplicates import Duplicates
from ligate.tools.audit.findings import HAZARD, NOTE, SEVERITIES, Finding, counted, spelled
from ligate.tools.flags import Syntax
from ligate.tools.process import SEARCH_OPTIONS, Search, assemble, open_beside, open_linked, run_analysis
from ligate.tools.process.images import Image, Process
from ligate.tools.running import Run

WIDTH, SHOWN_SYMBOLS = 100, 6
COSTS = ("fixups", "lookups", "lazy_lookups", "initializers", "dirty_pages")


class Settings(Search):
    json = shows_all = False
    failing = HAZARD


SYNTAX = Syntax(
    "audit [OPTION...] PROGRAM [LIBRARY...]",
    "Find what goes wrong when a program and its libraries are loaded. Nothing is run.\n"
    "Each LIBRARY stands for the dependent of its name, or else is a plugin that the program opens.\n"
    "The status is 1 if there is a hazard, and 2 if the audit could not be made.",
    [
        *SEARCH_OPTIONS,
        flag("--all", "shows_all", True, "Print notes too, and every symbol of a finding"),
        setting("--fail-on LEVEL", "failing", "hazard (the default), warning or note", one_of(*SEVERITIES)),
        flag("--json", "json", True, "Print JSON"),
    ],
    help="-h",
)


def main(arguments: list[str]) -> int:
    return run_analysis("audit", _audit, arguments)


def examine(process: Process) -> list[Finding]:
    duplicates = Duplicates(process)
    findings = [
        *linkage.missing_libraries(process),
        *linkage.missing_symbols(process),
        *duplicates.findings,
        *duplicate_classes(process),
        *clashes(process, duplicates.explained),
        *linkage.unused_libraries(process),
    ]
    return sorted({(each.summary, each.consequence): each for each in findings}.values(), key=Finding.rank)


def _audit(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    if not paths:
        raise LinkError("name a program. --help lists the options")
    program = open_linked(paths[0], settings.architecture)
    process = assemble(program, [open_beside(each, program) for each in paths[1:]], settings.root)
    findings = examine(process)
    costs = {each: _costs(each) for each in process.images if each.binary}
    if settings.json:
        head = {"path": program.path, "format": program.format, "architecture": program.architecture}
        images = [{"path": each.path, "name": each.name, **cost} for each, cost in costs.items()]
        run.print(json.dumps({**head, "findings": list(map(_as_json, findings)), "images": images}))
    else:
        for each in findings:
            if settings.shows_all or each.severity != NOTE or each.kind == "not-examined":
                _print_finding(run, each, settings.shows_all)
        _print_costs(run, costs)
        counts = [counted(sum(each.severity == level for each in findings), level) for level in SEVERITIES]
        hint = ". --all prints the notes" * (not settings.shows_all and not counts[2].startswith("0"))
        run.print(f"\n{printable(program.path)}: {', '.join(counts)}{hint}")
    run.status = int(
        any(SEVERITIES.index(each.severity) <= SEVERITIES.index(settings.failing) for each in findings)
    )


def _costs(image: Image) -> dict[str, int]:
    lazy = sum(each.kind == "lazy_bind" for each in image.lookups)
    figures = (
        image.fixups.total(),
        len(image.lookups) - lazy,
        lazy,
        image.initializer_count(),
        len(image.dirty_pages),
    )
    return dict(zip(COSTS, figures, strict=True))


def _as_json(finding: Finding) -> dict[str, object]:
    symbols = [{"name": each.name, "demangled": each.demangled} for each in finding.symbols]
    return finding._asdict() | {"images": [each.path for each in finding.images], "symbols": symbols}


def _print_finding(run: Run, finding: Finding, shows_all: bool) -> None:
    run.print(f"{finding.severity}: {finding.summary} [{finding.kind}]")
    lines = {"effect": finding.consequence, "fix": finding.fix}
    if finding.symbols[1:]:
        shown = finding.symbols if shows_all else finding.symbols[:SHOWN_SYMBOLS]
        lines = {
            "symbols": ", ".join(map(spelled, shown)) + ", ..." * (len(shown) < len(finding.symbols))
        } | lines
    for title, text in lines.items():
        indents = f"  {title + ':':9}", " " * 11
        run.print(
            textwrap.fill(
                text,
                WIDTH,
                initial_indent=indents[0],
                subsequent_indent=indents[1],
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    run.print()


def _print_costs(run: Run, costs: dict[Image, dict[str, int]]) -> None:
    """The dearest first. A lookup costs far more than a fixup."""
    rows = [(each.label, cost) for each, cost in costs.items()]
    rows.sort(key=lambda row: (-row[1]["lookups"], -row[1]["fixups"]))
    rows.append(("total", {name: sum(each[name] for each in costs.values()) for name in COSTS}))
    run.print("Cost of a launch. Dirty pages are those that fixups write to.")
    run.print("".join(f"{name.replace('_', ' '):>14}" for name in COSTS)[4:] + "  image")
    for label, cost in rows:
        run.print("".join(f"{cost[name]:14,}" for name in COSTS)[4:] + f"  {label}")
