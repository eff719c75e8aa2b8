"""Replay edits to real projects under `ligate run --incremental`.

python -m bench.incremental.replay FOLDER [--projects c c++ rust] [--edits N]

After each edit the project is built, its tests must pass, and gdb must place the edited line, and those of
earlier edits, in their functions. An edit counts as patched only if every link that it caused was a patch.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bench.incremental.projects import PROJECTS, Project
from bench.links.workshop import Workshop
from bench.packages.sources import fetch

LIGATE = str(Path(sys.executable).with_name("ligate"))
LEAST_RATE = 0.8
LINES_CHECKED = 4
GDB_LINE = re.compile(r'^Line (\d+) of "[^"]*" starts at address \w+ <(.*)', re.MULTILINE)


@dataclass(frozen=True)
class Site:
    path: Path
    name: str
    start: int  # the line where the function's definition starts, from 0
    brace: int


@dataclass
class Edit:
    site: Site
    number: int
    outside: str
    inside: str


class Replay:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder, self.random = project, folder, Random(0)
        self.edits: list[Edit] = []
        for name, contents in project.files.items():
            (folder / name).write_text(contents)
        self.run(project.configure)
        self.run(project.build)
        self.originals = {
            path: path.read_text().splitlines() for path in sorted(folder.glob(project.sources))
        }
        sites = [site for path in self.originals for site in self._sites_in(path)]
        said = self.gdb([command for site in sites for command in self._ask(site, site.brace + 1)])
        self.sites = [
            site for site, text in zip(sites, said.split("@@")[1:], strict=True) if _lies_in(site, text)
        ]

    def run(self, command: str) -> str:
        words = [LIGATE, "run", "--incremental", "sh", "-c", command]
        done = subprocess.run(
            words, cwd=self.folder, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            sys.exit(f"{command} failed in {self.folder}:\n{done.stdout[-1500:]}{done.stderr[-3000:]}")
        return done.stdout

    def gdb(self, commands: list[str]) -> str:
        program = next(self.folder.glob(self.project.debugged))
        (script := self.folder / "commands.gdb").write_text(
            "".join(f"python run({each!r})\n" for each in commands)
        )
        lenient = "python exec('def run(c):\\n try: gdb.execute(c)\\n except gdb.error as e: print(e)')"
        words = ["gdb", "-batch", "-nx", "-iex", "set auto-load off", "-ex", lenient, "-x", str(script)]
        return subprocess.run(
            [*words, program],
            cwd=program.parent,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        ).stdout

    def _sites_in(self, path: Path) -> list[Site]:
        text = path.read_text()
        return [
            Site(path, found[1], text.count("\n", 0, found.start()), text.count("\n", 0, found.end()))
            for found in re.finditer(self.project.function, text, re.MULTILINE)
        ]

    def _place(self, site: Site, line: int) -> str:
        return f"{site.path.relative_to(self.folder)}:{line}"

    def _ask(self, site: Site, line: int) -> list[str]:
        return ["echo @@\\n", f"info line {self._place(site, line)}"]

    def edit(self, number: int) -> str:
        """Work stays in one file for a while. Some edits change or take back an earlier one."""
        random, edits = self.random, self.edits
        roll = random.random()
        if edits and roll < 0.15:
            self._write(edits.pop(random.randrange(len(edits))).site.path)
            return "take an edit back"
        if edits and roll < 0.25:
            changed = random.choice(edits)
            changed.number, changed.outside = number, "// To do: explain.\n" + changed.outside
            self._write(changed.site.path)
            return "rename and change constants"
        near = [site for site in self.sites if edits and site.path == edits[-1].site.path]
        site = random.choice(near if near and random.random() < 0.5 else self.sites)
        kind, text = random.choice([(kind, text) for kind, own in self.project.edits.items() for text in own])
        outside, _, inside = text.partition("@")
        edits.append(Edit(site, number, outside, inside))
        self._write(site.path)
        return kind

    def _write(self, path: Path) -> None:
        lines = list(self.originals[path])
        for edit in self.edits:
            if edit.site.path == path:
                outside, inside = (
                    re.sub(r"(?<![A-Z])N(?![A-Za-z])", str(edit.number), each)
                    for each in (edit.outside, edit.inside)
                )
                first = 0 if self.project.includes_first else edit.site.start
                lines[first] = f"{outside}\n{lines[first]}" if outside else lines[first]
                lines[edit.site.brace] += f"\n    {inside} /* edit {edit.number} */"
        path.write_text("\n".join([*lines, ""]))

    def check_lines(self) -> bool:
        """Return whether the program also stopped at the latest edit."""
        edits = [*self.random.sample(self.edits, min(len(self.edits), LINES_CHECKED)), *self.edits[-1:]]
        places = []
        for edit in edits:
            text = edit.site.path.read_text()
            places.append((edit.site, text.count("\n", 0, text.index(f"/* edit {edit.number} */")) + 1))
        if not places:
            return False
        commands = [command for place in places for command in self._ask(*place)]
        commands += [
            "echo @@\\n",
            f"break {self._place(*places[-1])}",
            f"run {self.project.arguments}",
            "bt 1",
        ]
        *answers, stop = self.gdb(["handle SIGSTOP SIGCONT nostop noprint", *commands]).split("@@")[1:]
        for (site, line), answer in zip(places, answers, strict=True):
            if not _lies_in(site, answer, line):
                sys.exit(f"gdb misplaces {self._place(site, line)}, which is in {site.name}:{answer}")
        frame = re.search(r"Breakpoint 1(?:\.\d+)?, (?s:.*)^#0 .*", stop, re.MULTILINE)
        if frame and not frame[0].endswith(f"{site.path.name}:{line}"):
            sys.exit(f"gdb stops at {frame[0]}, and not at {self._place(site, line)}")
        return bool(frame)


def _lies_in(site: Site, answer: str, line: int = 0) -> bool:
    """A line may also hold a function that the edit defines there."""
    found = GDB_LINE.findall(answer)
    return any(site.name in name for _, name in found) and all(
        int(own) == (line or int(own)) for own, _ in found
    )


def _source(package: str, work: Path) -> Path:
    if package.startswith("librust-"):  # a crate's binary package holds its source
        return next(Workshop(work, package).debian(package, "amd64").glob("usr/share/cargo/registry/*"))
    return fetch(package, work)


def replay_package(name: str, work: Path, count: int) -> bool:
    project, folder = PROJECTS[name], work / "replays" / name
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(_source(project.package, work), folder, symlinks=True)
    return replay(name, project, folder, count) >= LEAST_RATE * count


def replay(name: str, project: Project, folder: Path, count: int) -> int:
    """Return how many edits patched."""
    session = Replay(project, folder)
    reasons: Counter[str] = Counter()
    links = stops = 0
    for number in range(1, count + 1):
        kind = session.edit(number)
        outcomes = re.findall(r"^incremental: (.*)", session.run(project.build), re.MULTILINE)
        if not outcomes:
            sys.exit(f"{name}: edit {number} caused no link")
        session.run(project.test)
        stops += session.check_lines()
        links += len(outcomes)
        reasons[next((f"{kind}: {each}" for each in outcomes if each != "patched"), "patched")] += 1
    patched = reasons.pop("patched", 0)
    print(f"{name} ({project.package}): {patched} of {count} edits patched, in {links} links")
    print(f"       the tests passed after each, and gdb stopped at {stops} of them")
    for reason, times in reasons.most_common():
        print(f"{times:6} {reason}")
    return patched


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--edits", type=int, default=50)
    options = parser.parse_args()
    work = options.folder.resolve()
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")
    return 0 if all([replay_package(name, work, options.edits) for name in options.projects]) else 1  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
