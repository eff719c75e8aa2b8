"""`ligate why RECORD NAME...`"""

import os
import sys
from itertools import islice

from ligate.core.errors import LinkError, printable
from ligate.core.globs import has_wildcards
from ligate.core.options import flag, number, setting
from ligate.explain.record import codes
from ligate.explain.record.reading import Record
from ligate.explain.why.answers import Answers
from ligate.explain.why.finding import find_files, find_symbols
from ligate.explain.why.text import describe
from ligate.tools.flags import Answered, Syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.why.answers import Answer

NOT_FOUND, USAGE_ERROR, PIPE_CLOSED = 1, 2, 141
NO_LIMIT = 1 << 31
JSON_VERSION = 1
DASHED_NAMES = ("-l", "-[")  # a library, and an Objective-C method. No option starts so
FILE_SUFFIXES = (".o", ".a", ".so", ".dylib", ".tbd", ".rlib")
GUARD = "\0"  # which no argument can hold


class Settings:
    json = False
    limit = 5


SYNTAX = Syntax(
    "why [OPTION...] RECORD NAME...",
    "Say why a link has a symbol, a member or a library, or why it has not. RECORD is the file that\n"
    "--explain=FILE or -explain FILE wrote. NAME is mangled or not, and can be a pattern such as 'llvm::*'.",
    [
        flag("--json", "json", True, "Print JSON"),
        setting(
            "-n --limit N", "limit", "Show N matches of a name, and N entries of a list (default: 5)", number
        ),
        flag("-a --all", "limit", NO_LIMIT, "Show all, and shorten no name"),
    ],
    help="-h",
)


def main(arguments: list[str]) -> int:
    settings = Settings()
    try:
        words = [GUARD + each if each.startswith(DASHED_NAMES) else each for each in arguments]
        path, *names = [each.removeprefix(GUARD) for each in SYNTAX.parse(words, settings)] or [""]
        if not names or not settings.limit:
            raise LinkError(
                f"usage: ligate {SYNTAX.usage}" if settings.limit else "--limit must be at least 1"
            )
    except Answered as reply:
        print(reply)
        return 0
    except LinkError as failure:
        print(f"ligate: error: {failure}", file=sys.stderr)
        return USAGE_ERROR
    record = Record(path)
    results = [_ask(record, name, min(settings.limit, NO_LIMIT)) for name in names]
    text = (
        _as_json(record, results) if settings.json else _as_text(record, results, settings.limit < NO_LIMIT)
    )
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(PIPE_CLOSED)
    missing = [each["query"] for each in results if not each["matches"]]
    for name in missing:
        print(f"ligate: error: {printable(path)}: {_not_found(record, name)}", file=sys.stderr)
    return NOT_FOUND if missing else 0


def _ask(record: Record, name: str, limit: int) -> "Answer":
    answers, raw = Answers(record, limit), os.fsencode(name)
    files = find_files(record, raw)
    symbols = list(islice(find_symbols(record, raw, only_exact=bool(files)), limit + 1))
    matches = [answers.about_symbol(symbol) for symbol in symbols[:limit]]
    matches += [answers.about_files(*each) for each in files[: limit - len(matches)]]
    return {"query": printable(name), "matches": matches, "has_more": len(symbols) + len(files) > limit}


def _as_json(record: Record, results: "list[Answer]") -> str:
    import json

    return json.dumps({"version": JSON_VERSION, "link": record.facts, "answers": results}, indent=2) + "\n"


def _as_text(record: Record, results: "list[Answer]", is_brief: bool) -> str:
    blocks = ["The link failed. This is what it had decided by then."] if record.has_failed else []
    for result in results:
        blocks += [describe(record, each, is_brief) for each in result["matches"]]
        blocks += [f"More match {result['query']}: see --limit and --all."] if result["has_more"] else []
    return "\n".join(block + "\n" for block in blocks)


def _not_found(record: Record, name: str) -> str:
    is_file = name.startswith("-l") or name.endswith(FILE_SUFFIXES)
    part = name.removeprefix("-l").removeprefix("lib").partition(".")[0] if is_file else name
    pattern, what = (f"*{part}*.*", "a file's name") if is_file else (f"*{part}*", "a name")
    hint = f"a pattern such as '{pattern}' finds a part of {what}"
    hint = hint if part and not has_wildcards(name.encode()) else ""
    if not is_file and codes.OPTIMIZER in record.inputs.kind.tolist():
        hint = "link-time optimization may have inlined, renamed or dropped it"
    return f"the link has no symbol, member or library named {name}" + (f"\n>>> {hint}" if hint else "")
