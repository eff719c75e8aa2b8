"""Apply random edits to random programs. After each, a patched output must behave as a full link does.

python -m bench.incremental.sequences [--steps N] [--first SEED] [--length N] [--keep FOLDER]
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

import ligate.elf.incremental.session
import ligate.elf.liveness  # noqa: F401
from bench.incremental.model import Model
from ligate.core.errors import Diagnostics, LinkError
from ligate.elf import command

# By seed, in turn. "library" is a shared object with all the modules; "client" links to one with some.
KINDS = (
    "pie",
    "library",
    "no-pie",
    "aarch64 pie",
    "client",
    "pie",
    "static",
    "aarch64 library",
    "static-pie",
)
KIND_FLAGS = {
    "pie": ("-fPIE", "-pie"),
    "client": ("-fPIE", "-pie"),
    "no-pie": ("-fno-pic", "-no-pie"),
    "static": ("-fno-pic", "-static"),
    "static-pie": ("-fPIE", "-static-pie"),
    "library": ("-fPIC", "-shared"),
}
START = 'extern "C" int run(); int main() { return run(); }'
LINES_EVERY = 10


class Difference(Exception):
    pass


def link(arguments: list[str], folder: Path) -> tuple[int, str]:
    """In a child of this process, which saves starting Python."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        status = 2
        try:
            os.chdir(folder)
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            command.run(arguments, Diagnostics("ld"))
            status = 0
        except LinkError as error:
            print(error)
            status = 1
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            sys.stdout.flush()
            os._exit(status)
    os.close(writer)
    with open(reader) as stream:
        text = stream.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), text


@dataclass
class Setup:
    kind: str
    compiler: list[str]
    emulator: list[str]
    compile_flags: list[str]
    link_flags: list[str]
    throws: bool


def choose_setup(seed: int, random: Random) -> Setup:
    *machine, kind = KINDS[seed % len(KINDS)].split()
    compiler = ["aarch64-linux-gnu-g++"] if machine else ["clang++-19"] if random.random() < 0.2 else ["g++"]
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] if machine else []
    compile_flags = [KIND_FLAGS[kind][0], "-w", random.choice(["-O0", "-O0", "-O1"])]
    compile_flags += [random.choice(["-g", "-g", "-gdwarf-4", "-g3", "-g0"])]
    link_flags = [KIND_FLAGS[kind][1], "-Wl,--build-id", random.choice(["-Wl,-z,now", "-Wl,-z,lazy"])]
    link_flags += ["-Wl,--gc-sections"] * (random.random() < 0.6) + ["-rdynamic"] * (random.random() < 0.15)
    link_flags += [random.choice(["-Wl,--as-needed", "-Wl,--no-as-needed"])]
    compile_flags += ["-ffunction-sections", "-fdata-sections"] * (random.random() < 0.6)
    compile_flags += ["-fno-plt"] * (random.random() < 0.15) + ["-fvisibility-inlines-hidden"] * (seed % 2)
    throws = "static" not in kind and not machine and random.random() < 0.6
    compile_flags += ["-fno-exceptions", "-fasynchronous-unwind-tables"] * (not throws)
    if kind == "static-pie" and "-rdynamic" in link_flags:
        link_flags.remove("-rdynamic")
    return Setup(kind, compiler, emulator, compile_flags, link_flags, throws)


class Sequence:
    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.folder = Random(seed), folder
        self.setup = setup = choose_setup(seed, self.random)
        self.model = Model(self.random, setup.throws)
        self.sources: dict[int, tuple[str, list[str]]] = {}
        self.names: dict[int, str] = {}  # of each module's object
        self.renames = self.random.random() < 0.3
        for each in ("patched", "full"):
            (folder / each).mkdir(parents=True)
        (folder / "start.cc").write_text(START)
        self.tool(*setup.compiler, "-c", setup.compile_flags[0], "start.cc")
        self.arguments = self._linker_arguments(setup.link_flags)
        self.library_arguments = self._linker_arguments(["-shared"])
        self.client_arguments = self._linker_arguments(["-pie", "-Wl,--allow-shlib-undefined"])

    def tool(self, *words: str) -> str:
        return subprocess.run(words, cwd=self.folder, check=True, text=True, capture_output=True).stdout

    def _linker_arguments(self, flags: list[str]) -> list[str]:
        words = [*self.setup.compiler, "-###", "-fno-lto", *flags, "start.o"]
        said = subprocess.run(words, cwd=self.folder, check=True, text=True, capture_output=True).stderr
        line = next(line for line in said.splitlines() if re.match(r' \S*(collect2|/ld)"? ', line))
        return [word for word in shlex.split(line)[1:] if self.setup.throws or word != "-lstdc++"]

    def build(self) -> dict[str, list[str]]:
        """Compile what has changed. Return the objects by place."""
        places: dict[str, list[str]] = {"loose": [], "liba": [], "libb": []}
        for number, module in self.model.modules.items():
            flags = self.setup.compile_flags + ["-fPIC"] * (
                self.setup.kind == "client" and module.place == "libb"
            )
            source = self.model.source(number), flags
            if self.sources.get(number) != source:
                self.sources[number] = source
                (self.folder / f"m{number}.cc").write_text(source[0])
                self.names[number] = f"m{number}/m.o"  # so that an archive repeats one name
                (self.folder / f"m{number}").mkdir(exist_ok=True)
                self.tool(*self.setup.compiler, "-c", *flags, f"m{number}.cc", "-o", self.names[number])
            if self.renames and module.place == "loose":  # as rustc does
                name = f"m{number}/{self.random.randrange(10**6)}.o"
                os.rename(self.folder / self.names[number], self.folder / name)
                self.names[number] = name
            places[module.place].append(self.names[number])
        return places

    def inputs(self) -> list[str]:
        places = self.build()
        inputs = ["start.o"] * (self.setup.kind != "library") + places["loose"]
        for name in ("liba", "libb"):
            if name == "libb" and self.setup.kind == "client":
                self.link(self.library_arguments, [*places[name], "-soname=libb.so"], "libb.so")
                inputs.append("libb.so")
            else:
                (self.folder / f"{name}.a").unlink(missing_ok=True)
                self.tool("ar", "qcDS", f"{name}.a", *places[name])
                inputs.append(f"{name}.a")
        return inputs

    def link(self, arguments: list[str], inputs: list[str], output: str) -> tuple[int, str]:
        at = arguments.index("start.o")
        return link([*arguments[:at], *inputs, *arguments[at + 1 :], "-o", output], self.folder)

    def behaviour(self, way: str) -> tuple[int, str]:
        program = f"{way}/out"
        if self.setup.kind == "library":
            program = "client"
            if not (self.folder / program).exists():
                self.link(self.client_arguments, ["start.o", "-Lfull", "-l:out"], program)
        environment = {"LD_LIBRARY_PATH": f"{way}:.", "PATH": os.environ["PATH"]}
        done = subprocess.run(
            [*self.setup.emulator, f"./{program}"],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return done.returncode, done.stdout

    def lines(self, way: str) -> dict[str, str]:
        """Where the debug information says that each function is."""
        listed = [line.split() for line in self.tool("nm", "--defined-only", f"{way}/out").splitlines()]
        functions = [each for each in listed if re.fullmatch(r"_Z\d+(f|inline|weak)\d+.*", each[-1])]
        if len({name for _, _, name in functions}) != len(functions):
            raise Difference(f"{way}/out lists a function twice")
        places = self.tool("addr2line", "-e", f"{way}/out", "0", *[address for address, _, _ in functions])
        return {name: place for (_, _, name), place in zip(functions, places.splitlines()[1:], strict=True)}

    def step(self, compares_lines: bool) -> str:
        """Link both ways and compare. Return what the incremental link did."""
        inputs = self.inputs()
        status, said = self.link(self.arguments, [*inputs, "--incremental", "--verbose"], "patched/out")
        expected, complaint = self.link(self.arguments, inputs, "full/out")
        if status != expected or status > 1:
            raise Difference(f"the links end with {status} and {expected}:\n{said[-2000:]}\n{complaint}")
        if status:
            return "both links fail"
        if (patched := self.behaviour("patched")) != (full := self.behaviour("full")):
            raise Difference(f"the programs differ:\n{patched}\n{full}")
        if (
            compares_lines
            and not (full_lines := self.lines("full")).items() <= (own := self.lines("patched")).items()
        ):
            raise Difference(
                f"the lines differ: {[(each, own.get(each[0])) for each in full_lines.items() - own.items()]}"
            )
        outcome = said.partition("incremental: ")[2].splitlines()[0]
        return outcome if full[0] == 0 else "both programs fail"


def run_sequence(seed: int, length: int, folder: Path, outcomes: Counter[str]) -> bool:
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    sequence, edits = Sequence(seed, folder), ["start"]
    try:
        sequence.step(False)
        for step in range(1, length + 1):
            edits = [sequence.model.edit() for _ in range(sequence.random.choice([1, 1, 1, 1, 2, 3]))]
            outcomes[re.sub(r"\w+\d+(\(.*\))? ", "NAME ", sequence.step(step % LINES_EVERY == 0))] += 1
            edits.append(f"step {step}")
    except Difference as difference:
        print(f"seed {seed}, after {edits}, {sequence.setup}\n{str(difference)[:3000]}", flush=True)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--length", type=int, default=50, help="the steps in one sequence")
    parser.add_argument("--first", type=int, default=0, help="the first sequence's seed")
    parser.add_argument("--keep", type=Path, help="keep the files of sequences that differ here")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    differences = 0
    for seed in range(options.first, options.first + -(-options.steps // options.length)):
        with tempfile.TemporaryDirectory(prefix="ligate-edits-") as folder:
            if not run_sequence(seed, options.length, Path(folder), outcomes):
                differences += 1
                if options.keep:
                    shutil.copytree(folder, options.keep / str(seed), dirs_exist_ok=True)
        print(f"seed {seed}: {outcomes['patched']} patched of {outcomes.total()} so far", file=sys.stderr)
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")
    print(f"{outcomes.total()} steps, {differences} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
