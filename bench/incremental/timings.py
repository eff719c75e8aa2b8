"""Time a relink after an edit against mold's link, and the first link against an ordinary one.

python -m bench.incremental.timings WORKLOADS [--links clang debug] [--runs N]

The edit adds a function, a string, a call to a new import and a template instance to the program's own
object, and the next run takes them out again. The object is loose, or the last member of the link's largest
archive, which is then written anew. A third edit changes one string in that archive's largest member.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench.timing import measure

PROGRAMS = Path(__file__).parents[1] / "programs"
LIGATE = str(Path(sys.executable).with_name("ld.ligate"))
SOURCES = {"clang": "clang.cpp", "debug": "words.cpp"}
ADDITION = """
#include <stdio.h>
#include <unistd.h>
template <class T> __attribute__((noinline)) T doubled(T x) { return x + x; }
void announce(int number) { if (getsid(0) < 0) printf("no session: %d\\n", doubled(number)); }
"""


def compile_versions(link: str, folder: Path) -> list[Path]:
    original = (PROGRAMS / SOURCES[link]).read_text()
    head, main, body = original.partition("int main(")
    edited = head + ADDITION + main + body.replace("{\n", "{\n  announce(1);\n", 1)
    flags = ["-g"]
    if link == "clang":
        flags = [
            "-std=c++17",
            "-I" + subprocess.check_output(["llvm-config-19", "--includedir"], text=True).strip(),
        ]
    objects = [folder / f"version{number}.o" for number in range(2)]
    for source, path in zip((original, edited), objects, strict=True):
        if not path.exists():
            subprocess.run(
                ["g++", *flags, "-xc++", "-", "-c", "-o", path], input=source, text=True, check=True
            )
    return objects


class Workload:
    def __init__(self, workloads: Path, link: str) -> None:
        self.folder = workloads / "incremental" / link
        self.folder.mkdir(parents=True, exist_ok=True)
        self.arguments = (workloads / f"{link}.args").read_text().splitlines()
        self.versions = compile_versions(link, self.folder)
        self.own = next(word for word in self.arguments if word.endswith(SOURCES[link].replace(".cpp", ".o")))
        self.archive = max((word for word in self.arguments if word.endswith(".a")), key=os.path.getsize)
        self.output = str(self.folder / "out")

    def command(self, linker: str, replacements: dict[str, Path | None]) -> list[str]:
        words = [replacements.get(word, word) for word in self.arguments]
        return [linker, *[str(word) for word in words if word], "-o", self.output]

    def edit_loose(self, version: int) -> dict[str, Path | None]:
        return {self.own: Path(shutil.copy(self.versions[version], self.folder / "own.o"))}

    def edit_in_archive(self, version: int) -> dict[str, Path | None]:
        self.edit_loose(version)
        copy = Path(shutil.copy(self.archive, self.folder / "edited.a"))
        subprocess.run(["ar", "qS", copy, self.folder / "own.o"], check=True)
        return {self.own: None, self.archive: copy}

    def edit_member(self, version: int) -> dict[str, Path | None]:
        contents = Path(self.archive).read_bytes()
        listing = subprocess.check_output(["ar", "tvO", self.archive], text=True).splitlines()
        size, start = max((int(line.split()[2]), int(line.split()[-1], 16)) for line in listing)
        at = contents.index(b"basic_string", start, start + size)
        (copy := self.folder / "edited.a").write_bytes(
            contents[:at] + b"bB"[version:][:1] + contents[at + 1 :]
        )
        return {self.archive: copy}

    def relinks(self, edit: Callable[[int], dict[str, Path | None]], runs: int) -> float:
        measure([*self.command(LIGATE, edit(0)), "--incremental"])
        times = []
        for run in range(1, runs + 1):
            command = [*self.command(LIGATE, edit(run % 2)), "--incremental"]
            before = os.stat(self.output).st_ino
            times.append(measure(command).wall)
            if os.stat(self.output).st_ino != before:
                sys.exit(f"{edit.__name__}: the output was not patched in place")
        return statistics.median(times)

    def full_links(self, mold: str, runs: int) -> list[float]:
        """mold's, an ordinary one, and a first incremental one. Each replaces the one before."""
        commands = [
            self.command(mold, {}),
            self.command(LIGATE, {}),
            [*self.command(LIGATE, {}), "--incremental"],
        ]
        times: list[list[float]] = [[] for _ in commands]
        for _ in range(runs + 1):
            shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
            for own, command in zip(times, commands, strict=True):
                own.append(measure(command).wall)
        return [statistics.median(each[1:]) for each in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--links", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--runs", type=int, default=6)
    options = parser.parse_args()
    workloads = options.workloads.resolve()
    os.environ["XDG_CACHE_HOME"] = str(workloads / "incremental/cache")
    for link in options.links:
        workload = Workload(workloads, link)
        mold, ordinary, first = workload.full_links(str(workloads / "bin/mold"), (options.runs + 1) // 2)
        print(f"{link}: mold {mold * 1e3:.0f} ms, ordinary link {ordinary * 1e3:.0f} ms")
        print(
            f"  {'first link':18}{first * 1e3:7.0f} ms  {first / ordinary:.2f} of the ordinary one",
            flush=True,
        )
        for edit in (workload.edit_loose, workload.edit_in_archive, workload.edit_member):
            time = workload.relinks(edit, options.runs)
            print(
                f"  {edit.__name__.replace('_', ' '):18}{time * 1e3:7.0f} ms  {time / mold:.3f} of mold's",
                flush=True,
            )
        os.unlink(workload.output)


if __name__ == "__main__":
    main()
