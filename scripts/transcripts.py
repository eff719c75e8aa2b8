"""Run the commands that a page shows, and write their output into it.

python scripts/transcripts.py docs/errors.md docs/guide.md

A block of C or C++ that starts with `// NAME` is a file. In a `console` block, a line that starts with `$ `
is a command, and the lines after it are its output. All of a page's commands run in one new folder.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(r"^```(c|cpp|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DRIVER_LINE = re.compile(r"^collect2: error: .*\n", re.MULTILINE)
LLD_FOLDER = "/usr/lib/llvm-19/bin"  # where -fuse-ld=lld finds Debian's lld-19


@dataclass
class Step:
    command: str
    span: tuple[int, int]  # of its output, in the page
    output: str
    status: int


def run_page(text: str, folder: Path) -> Iterator[Step]:
    path = os.pathsep.join([str(Path(sys.executable).parent), LLD_FOLDER, os.environ["PATH"]])
    for block in BLOCK.finditer(text):
        if name := re.match(r"// (\S+)\n", block[2]):
            (folder / name[1]).write_text(block[2])
        for shown in COMMAND.finditer(text, *block.span(2)) if block[1] == "console" else ():
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", shown[1]],
                cwd=folder,
                env={**os.environ, "PATH": path, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            output = DRIVER_LINE.sub("", result.stdout).replace(f"{folder}/", "")
            output = "".join(f"{line.rstrip()}\n" for line in output.strip("\n").splitlines())
            yield Step(shown[1], shown.span(2), output, result.returncode)


def refresh(page: Path) -> None:
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        steps = list(run_page(text, Path(folder).resolve()))
    for step in reversed(steps):
        text = text[: step.span[0]] + step.output + text[step.span[1] :]
    page.write_text(text)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        refresh(Path(argument))
