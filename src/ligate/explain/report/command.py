"""`ligate report RECORD` and `ligate report OLD NEW`."""

import json
import sys

from ligate.core.errors import LinkError, printable
from ligate.core.options import flag, number, setting
from ligate.core.output import write_file
from ligate.core.overwriting import refuse_overwriting
from ligate.explain.record.reading import Record
from ligate.explain.report import terminal
from ligate.explain.report.comparing import compare
from ligate.explain.report.link_page import link_page
from ligate.explain.report.page import assemble, chart_library, json_blob
from ligate.explain.report.summary import Entry, Summary
from ligate.tools.flags import Syntax
from ligate.tools.running import Run, run_tool

JSON_VERSION = 1
NO_LIMIT = sys.maxsize
TEXT_LIMIT = 10
PAGE_START = b"<!doctype html>"
PAGE_LIMIT = 20_000  # rows in each list of a difference


class Settings:
    output: str | None = None
    json = False
    limit = 0


def _positive(text: str) -> int:
    if (value := number(text)) < 1:
        raise ValueError("it must be at least 1")
    return min(value, NO_LIMIT)


SYNTAX = Syntax(
    "report [OPTION...] RECORD | OLD NEW",
    "Show where a link's bytes went and how it was made, or what grew between two links and why.\n"
    "A record is the file that --explain=FILE or -explain FILE wrote.",
    [
        setting("-o --output FILE", "output", "Write a page for a browser, which needs no other file"),
        flag("--json", "json", True, "Print JSON"),
        setting(
            "-n --limit N", "limit", "Print N entries of each list (default: 10, or all in JSON)", _positive
        ),
        flag("-a --all", "limit", NO_LIMIT, "Print all entries"),
    ],
    help="-h",
)


def main(arguments: list[str]) -> int:
    return run_tool("report", _report, arguments)


def _report(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    if len(paths) not in (1, 2):
        raise LinkError(f"usage: ligate {SYNTAX.usage}")
    records = [_open(path) for path in paths]
    try:
        if settings.output is not None:
            refuse_overwriting("-o", settings.output, paths, PAGE_START)
            write_file(settings.output, _page(run, records))
        if settings.json or settings.output is None:
            _print(run, records, settings)
    except IndexError:  # a kernel's bounds check
        raise LinkError(f"{' or '.join(map(printable, paths))}: its tables contradict each other") from None


def _open(path: str) -> Record:
    record = Record(path)
    if record.has_failed:
        raise LinkError(
            f"{printable(path)}: that link failed, so it has no output to report on; see `ligate why`"
        )
    return record


def _page(run: Run, records: list[Record]) -> bytes:
    charts = chart_library()
    if len(records) == 1:
        return link_page(records[0], charts, run.pool)
    summary = json_blob(compare(records[0], records[1], PAGE_LIMIT))
    return assemble(charts, ("difference",), {"summary": summary}, run.pool)


def _print(run: Run, records: list[Record], settings: Settings) -> None:
    limit = settings.limit or (NO_LIMIT if settings.json else TEXT_LIMIT)
    difference: Entry | None = compare(records[0], records[1], limit) if len(records) == 2 else None
    if settings.json:
        run.print(
            json.dumps(
                {"version": JSON_VERSION, **(difference or Summary(records[0], limit, run.pool).whole())}
            )
        )
    else:
        for line in (
            terminal.describe_difference(difference)
            if difference
            else terminal.describe_link(records[0], limit)
        ):
            run.print(line)
