"""`ligate exports`: its options, and its report."""

import json
import os
from codecs import BOM_UTF8
from collections import Counter

from ligate.core.errors import LinkError, printable
from ligate.core.options import flag, repeated, setting
from ligate.core.output import write_file
from ligate.tools.api.records import stored
from ligate.tools.audit.findings import counted, spelled
from ligate.tools.exports import usage
from ligate.tools.exports.lists import HEADING, export_list
from ligate.tools.exports.usage import Usage
from ligate.tools.flags import Syntax
from ligate.tools.process import SEARCH_OPTIONS, Search, assemble, open_beside, open_linked, run_analysis
from ligate.tools.running import Run

REASONS = {
    usage.USED: "used",
    usage.SHARED: "shared with another image",
    usage.KEPT: "kept by --keep",
    usage.TYPE_INFORMATION: "type information",
    usage.REEXPORTED: "re-exported",
}


class Settings(Search):
    json = False
    output = ""

    def __init__(self) -> None:
        self.clients: list[str] = []
        self.patterns: list[str] = []


SYNTAX = Syntax(
    "exports LIBRARY --used-by CLIENT... [OPTION...]",
    "List the exports of a shared library that no client uses, and what they cost.",
    [
        repeated("--used-by CLIENT", "clients", "The programs and libraries that use it. More may follow"),
        repeated("--keep PATTERN", "patterns", "Keep these too, as for dlsym. * ? and [] are wildcards"),
        setting("--write FILE", "output", "Write a version script or a list of exports that hides the rest"),
        *SEARCH_OPTIONS,
        flag("--json", "json", True, "Print JSON"),
    ],
    help="-h",
)


def main(arguments: list[str]) -> int:
    return run_analysis("exports", _exports, arguments)


def _exports(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    if not paths:
        raise LinkError("name a library. --help lists the options")
    if not settings.clients and (paths[1:] or not settings.patterns):
        raise LinkError("name the library's clients after --used-by")
    path, clients = paths[0], settings.clients + paths[1:]
    found = _find_usage(run, path, clients, settings)
    option = ""
    if settings.output:
        _check_output(settings.output)
        if clients and not settings.patterns and len(found.strangers) == len(clients):
            raise LinkError("no client uses the library, so --write would hide all of it")
        text, option = export_list(found)
        write_file(settings.output, stored(text))
    if settings.json:
        return run.print(json.dumps({"path": path, **_as_json(found), "written": settings.output or None}))
    _print(run, found)
    if option:
        run.print(f"Link it again with -Wl,{option},{printable(settings.output)}")


def _check_output(path: str) -> None:
    """Among so many names on the command line, one is easily left after --write."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            head = file.read(4096)
        if head and not head.removeprefix(BOM_UTF8).startswith(HEADING.encode()):
            raise LinkError(
                f"--write: {printable(path)} is no list that this command wrote, and is not replaced"
            )


def _find_usage(run: Run, path: str, clients: list[str], settings: Settings) -> Usage:
    library = open_linked(path, settings.architecture)
    if library.kind == "executable":
        raise LinkError(f"{printable(path)}: it is a program, not a library")
    found = Usage(assemble(library, [], settings.root).main, list(library.exports))
    found.add_clients([open_beside(each, library) for each in clients], library, settings.root)
    for each in found.add_patterns(settings.patterns):
        run.warn(f"--keep {printable(each)} matches no export")
    for each in found.strangers:
        run.warn(f"{printable(each)} imports nothing from {printable(path)}. If it uses dlsym, give --keep")
    for each in found.missing:
        run.warn(
            f"{printable(each)}, which a client loads, was not found. If it uses the library, name it too"
        )
    found.add_implied()
    return found


def _as_json(found: Usage) -> dict[str, object]:
    exports = [
        {key: getattr(each, key) for key in ("name", "demangled", "version", "kind", "size")}
        | {"status": found.reasons.get(each.name, "unused")}
        for each in sorted(found.exports, key=lambda each: (each.name, each.version or ""))
    ]
    return {"counts": found.counts(), "at_stake": found.stake()._asdict(), "exports": exports}


def _print(run: Run, found: Usage) -> None:
    """A constructor or a destructor has several symbols, which only their stored names tell apart."""
    texts = {each.name: spelled(each) for each in found.unused}
    uses = Counter(texts.values())
    for each in sorted(found.unused, key=lambda each: (-each.size, each.name, each.version or "")):
        version = f"@{'@' * each.is_default_version}{printable(each.version)}" if each.version else ""
        remark = f"  [{printable(each.name)}]" * (uses[texts[each.name]] > 1)
        run.print(f"{each.size:8} {each.kind:9} {texts[each.name]}{version}{remark}")
    counts, stake = found.counts(), found.stake()
    others = ", ".join(f"{counts[key]:,} {text}" for key, text in REASONS.items() if counts[key])
    run.print(
        f"{counts['unused']:,} of {counted(len(found.exports), 'export')} unused{others and '; '}{others}"
    )
    if counts["unused"]:
        run.print("At stake:")
        run.print(f"{stake.table_bytes:12,} bytes of the loader's symbol tables")
        run.print(f"{stake.content_bytes:12,} bytes of code and data, which the linker drops if unreached")
        run.print(f"{stake.relocations:12,} relocations by name, which become relative or go")
        run.print(f"{stake.lookups:12,} lookups by the loader")
