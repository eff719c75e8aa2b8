"""`ligate dyld_usage`: the timeline of a launch.

The program runs in a child, which writes each event into shared memory. So the report is whole even if the
program crashes, closes its descriptors or executes another.
"""

from __future__ import annotations

import marshal
import mmap
import os
from _thread import RLock
from time import perf_counter

from ligate.core.errors import printable
from ligate.dyld.command import parse, run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, TextIO

    from ligate.dyld.images import Image
    from ligate.dyld.options import Options

    Record = dict[str, Any]

USAGE = "ligate dyld_usage [OPTION...] PROGRAM [ARGUMENT...]"
OPTIONS = {
    "-j": ("", "report in JSON"),
    "-o": ("FILE", "write the report there. Otherwise the program's output goes to standard error"),
}
LOG_SIZE = 256 << 20
COUNTS = ("rebases", "binds", "dirty_pages", "deferred_pages")
SIGNALLED = 128


class _Log:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, LOG_SIZE, flags=mmap.MAP_SHARED)
        self._lock = RLock()
        self.started = perf_counter()
        self.writer = 0

    def add(self, kind: str, image: Image | None, began: float, facts: dict[str, object]) -> None:
        times = {
            "start_ms": round((began - self.started) * 1e3, 3),
            "ms": round((perf_counter() - began) * 1e3, 3),
        }
        if image and kind == "initializer" and isinstance(address := facts["address"], int):
            facts["symbol"] = printable(image.symbol_before(address)[0])
        record = marshal.dumps(
            {"event": kind, "image": printable(image.path) if image else None, **times, **facts}
        )
        with self._lock:
            if os.getpid() == self.writer and self._memory.tell() + len(record) + 8 <= LOG_SIZE:
                self._memory.write(len(record).to_bytes(4, "little") + record)

    def records(self) -> Iterator[Record]:
        while size := int.from_bytes(self._memory.read(4), "little"):
            yield marshal.loads(self._memory.read(size))


def main(arguments: list[str]) -> int:
    options = parse(arguments, USAGE, OPTIONS)
    if isinstance(options, int):
        return options
    path = options.last("-o")
    with (
        open(path, "w", errors="backslashreplace")
        if path
        else open(1, "w", errors="backslashreplace", closefd=False) as out
    ):
        log = _Log()
        status = _run_child(options, log, out)
        events = sorted(log.records(), key=lambda each: each["start_ms"])
        report = {
            "program": printable(options.command[0]),
            "page_in": options.page_in,
            "status": status,
            "launch_ms": next((each["start_ms"] for each in events if each["event"] == "main"), None),
            "total_ms": round((perf_counter() - log.started) * 1e3, 3),
            "images": _by_image(events),
            "events": events,
        }
        if "-j" in options.given:
            import json

            print(json.dumps(report, indent=2), file=out)
        else:
            print("\n".join(_lines(report)), file=out)
    return status


def _run_child(options: Options, log: _Log, out: TextIO) -> int:
    import signal

    child = os.fork()
    if not child:
        try:
            log.writer = os.getpid()
            if out.fileno() == 1:
                os.dup2(2, 1)
            else:
                os.close(out.fileno())
            os._exit(run(options, log.add))
        finally:
            os._exit(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the program, after which the report still comes
    for number in (signal.SIGTERM, signal.SIGHUP):  # or a timeout would leave the program running
        signal.signal(number, lambda received, frame: os.kill(child, received))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the report's reader may leave early
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    return status if status >= 0 else SIGNALLED - status


def _by_image(events: list[Record]) -> list[Record]:
    images: dict[str, Record] = {}
    for event in (each for each in events if each["image"]):
        image = images.setdefault(
            event["image"], {"path": event["image"], **dict.fromkeys(COUNTS, 0), "fixup_ms": 0}
        )
        for name in COUNTS:
            image[name] += event.get(name, 0)
        if "rebases" in event:
            image["fixup_ms"] = round(image["fixup_ms"] + event["ms"], 3)
    return list(images.values())


def _merged(events: list[Record]) -> list[Record]:
    """A run of page-ins, or of lazy binds, in one image is one line."""
    lines: list[Record] = []
    for event in events:
        last = lines[-1] if lines else {}
        if event["event"] in ("page-in", "lazy bind") and all(
            last.get(key) == event[key] for key in ("event", "image")
        ):
            last.update({name: last[name] + event[name] for name in ("ms", *COUNTS[:3])}, symbol="")
        else:
            lines.append(dict(event))
    return lines


def _details(event: Record) -> str:
    if "rebases" in event:
        deferred = f", {event['deferred_pages']} left for page-in" if event.get("deferred_pages") else ""
        counts = "{rebases} rebases, {binds} binds, {dirty_pages} pages dirtied".format_map(event)
        return str(event.get("symbol") or counts + deferred)
    if event["event"] == "map":
        return f"{event['size'] >> 10} KB at {event['address']:#x}"
    return str(event.get("symbol") or event.get("path", "")) + (" (failed)" if "failed" in event else "")


def _lines(report: Record) -> Iterator[str]:
    yield f"{'start ms':>9} {'ms':>8}  {'event':12} image"
    for event in _merged(report["events"]):
        what = ": ".join(filter(None, (os.path.basename(event["image"] or ""), _details(event))))
        yield f"{event['start_ms']:9.2f} {event['ms']:8.2f}  {event['event']:12} {what}".rstrip()
    yield f"\n{'rebases':>9} {'binds':>8} {'dirty pages':>12} {'ms':>8}  image"
    for image in report["images"]:
        yield "{rebases:9} {binds:8} {dirty_pages:12} {fixup_ms:8.2f}  {path}".format_map(image)
    reached = (
        "main was not reached"
        if report["launch_ms"] is None
        else f"main began at {report['launch_ms']:.2f} ms"
    )
    yield f"\n{reached}; the program ended at {report['total_ms']:.2f} ms, with status {report['status']}"
