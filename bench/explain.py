"""Time `--explain` and `ligate why` on one link, and check them against their limits.

    python -m bench.explain DIR/clang.args
    python -m bench.explain DIR/mac-llvm.args --linker ld64.ligate --ask _main --ask 'llvm::X86*'

Figures are medians, with a warm page cache.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench.timing import Cost, measure, median, time_linkers
from ligate.core.buffers import COMPILED

LINK_RATIO_LIMIT = 1.5
ANSWER_SECONDS_LIMIT = 0.5
QUESTIONS = [  # about clang
    "main",
    "_ZN4llvm11raw_ostream5writeEPKcm",
    "clang::Sema::ActOnIfStmt",
    "push_back",
    "llvm::X86*",
    "*Sema*Template*",
    "memcpy",
    "SemaStmt.cpp.o",
    "libLLVMSupport.a",
    "libc.so.6",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("link", type=Path, help="linker arguments, one a line, without -o")
    parser.add_argument("--linker", default="ld.ligate", choices=["ld.ligate", "ld64.ligate"])
    parser.add_argument("--ask", action="append", metavar="NAME", help="instead of the questions about clang")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    if not COMPILED or options.runs < 1:
        parser.error("--runs must be at least 1" if COMPILED else "the kernels are not compiled")

    folder = Path(sys.executable).parent
    linker = str(folder / options.linker)
    with tempfile.TemporaryDirectory(dir=options.link.parent) as temporary:
        record = os.path.join(temporary, "record")
        plain, recording = time_linkers(options.link, [[linker], [linker, "-explain", record]], options.runs)
        show("link", plain)
        show("link with a record", recording)
        ratio = recording.wall / plain.wall
        print(f"the record adds {ratio - 1:.0%}, and has {os.path.getsize(record) / 1e6:.0f} MB")
        slowest = 0.0
        for name in options.ask or QUESTIONS:
            cost = median(
                [quietly([str(folder / "ligate"), "why", record, name]) for _ in range(options.runs)]
            )
            show(f"why {name}", cost)
            slowest = max(slowest, cost.wall)
    return int(ratio > LINK_RATIO_LIMIT or slowest > ANSWER_SECONDS_LIMIT)


def quietly(command: list[str]) -> Cost:
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        return measure(command)
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def show(name: str, cost: Cost) -> None:
    figures = f"{cost.wall * 1e3:6.0f} ms wall {cost.cpu * 1e3:6.0f} ms cpu {cost.mebibytes:6.0f} MiB"
    print(f"{name:40} {figures}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
