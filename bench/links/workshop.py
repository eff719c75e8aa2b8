"""What the recipes share: a folder to work in, compilers' link commands, and renamed copies of objects."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.packages.sources import unpack_binary

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "bench/programs"

Word = str | Path
Arguments = list[str]


def install(*packages: str) -> None:
    subprocess.run([ROOT / "scripts/install-packages", *packages], check=True)


@dataclass(frozen=True)
class Workshop:
    """Where the inputs of one link are made."""

    workloads: Path
    name: str

    @property
    def folder(self) -> Path:
        folder = self.workloads / "inputs" / self.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def run(self, *command: Word, text: str = "") -> str:
        """Run a command in the folder, with `text` as its input, and return what it prints."""
        done = subprocess.run(
            command, cwd=self.folder, input=text, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"{self.name}: {command[0]} failed\n{done.stderr[-2000:]}")
        return done.stdout

    def write(self, name: str, contents: str | bytes) -> Path:
        path = self.folder / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def compile(self, name: str, *command: Word, text: str = "") -> Path:
        self.run(*command, "-c", "-o", name, text=text)
        return self.folder / name

    def link_command(self, compiler: str, *words: Word) -> Arguments:
        """The arguments that a compiler gives its linker. Inputs need absolute paths."""
        recorder = f"-B{self.workloads}/recorder"
        return self.run(compiler, *words, recorder, "-fno-use-linker-plugin").splitlines()

    def copies(self, original: Path, token: str, numbers: Iterable[int]) -> list[Path]:
        """Copies of an object or archive, each with its number written over the end of every `token`.

        Nothing moves, so symbols, section names and debug strings are all renamed at the cost of a copy.
        """
        contents = original.read_bytes()
        return [
            self.write(f"{number}-{original.name}", contents.replace(token.encode(), numbered(token, number)))
            for number in numbers
        ]

    def debian(self, package: str, architecture: str) -> Path:
        """A folder with the files of a Debian package, which is not installed."""
        work = self.workloads / "debian"
        folder = work / f"{package}-{architecture}"
        if not folder.exists():
            partial = work / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            unpack_binary(package, architecture, work, partial)
            partial.rename(folder)
        return folder

    def arguments_of(self, link: str) -> Arguments:
        return (self.workloads / f"{link}.args").read_text().splitlines()


def numbered(token: str, number: int) -> bytes:
    return f"{token[:-3]}{number:03}".encode()
