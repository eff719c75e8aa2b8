"""The two kinds of check, and how one is run over the corpus."""

import difflib
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice, zip_longest
from pathlib import Path

from bench.tool_conformance.corpus import File

LIGATE = str(Path(sys.executable).with_name("ligate"))
ENVIRONMENT = os.environ | {"LC_ALL": "C"}
BATCH_SIZE = 16
SHOWN_LINES = 12
TIMEOUT_SECONDS = 600

Failure = tuple[File, str]


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(
        command, capture_output=True, env=ENVIRONMENT, timeout=TIMEOUT_SECONDS, check=False
    ).stdout


def difference(expected: bytes, found: bytes) -> str:
    """The first lines that differ, or nothing."""
    if expected == found:
        return ""
    theirs, ours = (text.decode(errors="backslashreplace").split("\n") for text in (expected, found))
    same = next(at for at, pair in enumerate(zip_longest(theirs, ours)) if pair[0] != pair[1])
    lines = difflib.unified_diff(
        theirs[same:][:200], ours[same:][:200], "original", "ligate", n=0, lineterm=""
    )
    return "\n".join(islice(lines, SHOWN_LINES))


@dataclass(frozen=True)
class Check:
    """`examine` says what is wrong with a file, or nothing. Its second argument is the WORKLOADS folder."""

    name: str
    applies: Callable[[File], bool]
    examine: Callable[[File, Path], str]

    def run(self, files: list[File], workloads: Path, pool: ThreadPoolExecutor) -> list[Failure]:
        faults = pool.map(lambda file: self.examine(file, workloads), files)
        return [(file, fault) for file, fault in zip(files, faults, strict=True) if fault]


@dataclass(frozen=True)
class Comparison:
    """`ligate TOOL FLAGS` must print what `ORIGINAL FLAGS` does. Binutils get the prefix of the machine."""

    tool: str
    flags: str
    original: str
    format: str
    wanted: Callable[[File], bool] = lambda _: True

    @property
    def name(self) -> str:
        return f"{self.tool} {self.flags} ({self.format})"

    def applies(self, file: File) -> bool:
        return file.format == self.format and self.wanted(file)

    def run(self, files: list[File], _workloads: Path, pool: ThreadPoolExecutor) -> list[Failure]:
        """Several files go to one command, which saves time and checks what stands between them."""
        batches = []
        for _, group in groupby(files, lambda file: file.machine):
            first, *rest = group
            batches += [[first], *(rest[at : at + BATCH_SIZE] for at in range(0, len(rest), BATCH_SIZE))]
        return [failure for failures in pool.map(self._failures, batches) for failure in failures]

    def _failures(self, batch: list[File]) -> list[Failure]:
        prefix = "" if self.original.startswith("llvm") else batch[0].binutils_prefix
        arguments = [*self.flags.split(), *(str(file.path) for file in batch)]
        expected = output_of(prefix + self.original, *arguments)
        fault = difference(expected, output_of(LIGATE, self.tool, *arguments))
        if not fault:
            return []
        alone = [each for file in batch for each in self._failures([file])] if len(batch) > 1 else []
        return alone or [(batch[0], fault)]


@dataclass(frozen=True)
class Scenario:
    """A check that makes its own files. `play` gets the WORKLOADS folder and an empty one, and may raise."""

    name: str
    play: Callable[[Path, Path], None]
