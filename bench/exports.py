"""Apply `ligate exports --write` to Xerces-C, run its tests, and measure it beside -fvisibility=hidden.

Xerces-C exports everything on Linux. Its samples and tests are the clients. Its headers mark the public
classes for Windows, and the build with hidden visibility gives that mark a meaning.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import ligate
from bench.packages.sources import fetch
from bench.timing import measure

LIGATE = str(Path(sys.executable).with_name("ligate"))
FLAGS = "-O2 -ffunction-sections -fdata-sections"
HIDDEN = "-fvisibility=hidden -fvisibility-inlines-hidden"
BASELINE = "Launch with only the C++ runtime"
MARK = '__attribute__((visibility("default")))'


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout


def configure(source: Path, out: Path, compiling: str = "", linking: str = "") -> None:
    run(
        *("cmake", "-G", "Ninja", "-S", source, "-B", out, "-DCMAKE_BUILD_TYPE=None"),
        *("-Dnetwork=OFF", "-Dtranscoder=gnuiconv", f"-DCMAKE_CXX_FLAGS={FLAGS} {compiling}"),
        f"-DCMAKE_SHARED_LINKER_FLAGS=-B{run(LIGATE, 'ld-dir').strip()} -Wl,--gc-sections {linking}",
    )


def build(out: Path, jobs: int, *targets: str) -> Path:
    run("ninja", "-C", out, f"-j{jobs}", *targets)
    return next(out.glob("src/libxerces-c-*.so"))


def build_hidden(source: Path, out: Path, jobs: int) -> Path:
    if not (out / "build.ninja").exists():
        configure(source, out, HIDDEN)
        header = out / "src/xercesc/util/Xerces_autoconf_config.hpp"
        text = re.sub(r"(#define XERCES_PLATFORM_(EX|IM)PORT).*", rf"\1 {MARK}", header.read_text())
        header.write_text(text.replace("/* #undef XERCES_DLL_EXPORT */", "#define XERCES_DLL_EXPORT 1"))
    return build(out, jobs, "xerces-c")


def verdicts(out: Path) -> dict[str, bool]:
    log = subprocess.run(["ctest", "--timeout", "600"], cwd=out, capture_output=True, text=True, check=False)
    lines = re.findall(r"Test +#\d+: (\S+) \.* *(\S+)", log.stdout)
    return {name: verdict == "Passed" for name, verdict in lines}


def build_variants(work: Path, jobs: int) -> tuple[dict[str, Path], dict[str, dict[str, bool]]]:
    """Each variant's stripped library, and the tests' verdicts with it."""
    source, out, script = fetch("xerces-c", work), work / "xerces-c/plain", work / "xerces-c/used.map"
    libraries: dict[str, Path] = {}
    results: dict[str, dict[str, bool]] = {}

    def keep(name: str, library: Path) -> None:
        libraries[name] = work / f"xerces-c/variant{len(libraries)}" / library.name
        libraries[name].parent.mkdir(exist_ok=True)
        run("strip", library, "-o", libraries[name])
        results[name] = verdicts(out)

    configure(source, out)
    library = build(out, jobs)
    hidden = build_hidden(source, work / "xerces-c/hidden", jobs)
    keep("Everything exported", library)
    files = sorted([*out.glob("samples/*"), *out.glob("tests/*")])
    clients = [each for each in files if each.is_file() and each.read_bytes().startswith(b"\x7fELF")]
    report = run(LIGATE, "exports", library, "--used-by", *clients, "--write", script)
    print(f"{source.name}, {len(clients)} clients", *report.splitlines()[-8:], sep="\n")
    configure(source, out, linking=f"-Wl,--version-script={script}")
    keep("`exports --write`", build(out, jobs))
    shutil.copyfile(hidden, library)
    keep("`-fvisibility=hidden`", library)
    library.unlink()  # so that the next run links it again
    return libraries, results


def time_launches(work: Path, libraries: dict[str, Path], runs: int) -> dict[str, float]:
    """The median CPU time of a program that only loads the library. The variants take turns."""
    source = work / "xerces-c/empty.c"
    source.write_text("int main(void) { return 0; }\n")
    programs = {name: library.with_name("empty") for name, library in libraries.items()}
    for name, each in libraries.items():
        run("gcc", source, "-Wl,--no-as-needed", each, f"-Wl,-rpath,{each.parent}", "-o", programs[name])
    programs[BASELINE] = work / "xerces-c/empty"
    run("g++", "-xc", source, "-Wl,--no-as-needed", "-o", programs[BASELINE])
    rounds = [{name: measure([str(each)]).cpu for name, each in programs.items()} for _ in range(runs)]
    return {name: statistics.median(each[name] for each in rounds) for name in programs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the sources and the builds")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    work = options.work.resolve()
    libraries, results = build_variants(work, options.jobs)
    times = time_launches(work, libraries, options.runs)
    print("\n| Build | Exports | Bytes, stripped | Lookups | Launch | Tests passed |")
    print("| --- " * 6 + "|")
    for name, library in libraries.items():
        cost = json.loads(run(LIGATE, "audit", "--json", library))["images"][0]
        print(
            f"| {name} | {len(ligate.open(library).exports):,} | {library.stat().st_size:,} "
            f"| {cost['lookups']:,} | {1000 * times[name]:.2f} ms "
            f"| {sum(results[name].values())} of {len(results[name])} |"
        )
    print(f"\n{BASELINE}: {1000 * times[BASELINE]:.2f} ms")
    before, after, hidden = results.values()
    return 0 if any(before.values()) and before == after == hidden else 1


if __name__ == "__main__":
    sys.exit(main())
